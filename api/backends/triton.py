"""Triton as a backend. As in `tpu.py`, all that is large is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from mosaic_opt.core.diagnostics import MosaicError, locating_errors
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.signature import Operand, Signature
from mosaic_opt.layout.triton.cards import CARDS, Card
from mosaic_opt.mlir import ir
from mosaic_opt.passes.triton import passes  # noqa: F401  # It registers the passes.
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.hosts.host import Host, InputFile

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.code import CodeOptions
    from mosaic_opt.core.launch import Launch, RunOptions
    from mosaic_opt.core.report import ExplainOptions, ProfileOptions, Report
    from mosaic_opt.core.sections import Picture
    from mosaic_opt.reports.profile import ProfileJson
    from mosaic_opt.serde.framework.releases import Release

_NO_VERSIONS = "Triton IR has no serialized form, and no wire versions; write it with --emit=text"
_NO_COMPILER = "only Triton compiles its IR for a GPU"


class TritonBackend:
    """The `Backend` of TTIR and TTGIR, which are stored as plain text."""

    name = "triton"
    targets: Mapping[str, Card] = CARDS

    @property
    def wire(self) -> NoReturn:
        raise MosaicError.at("<triton>", _NO_VERSIONS)

    @property
    def releases(self) -> NoReturn:
        raise MosaicError.at("<triton>", _NO_VERSIONS)

    def owns(self, module: ir.Operation) -> bool:
        if not module.context.is_registered_operation("tt.func"):  # Any of its ops loads it.
            return False
        return any(op.name == "tt.func" for op in nested_ops(module))

    def signature(self, kernel: Kernel) -> Signature[Operand]:
        from mosaic_opt.dialects.triton.convention import KernelFunction

        with locating_errors(kernel.module, kernel.source_name):
            signature = KernelFunction(kernel.module).signature()
        return replace(signature, grid=tuple(kernel.config.get("grid", signature.grid)))

    def spans_devices(self, kernel: Kernel) -> bool:
        return False

    def with_sizes_of(
        self, kernel: Kernel, operands: Mapping[str, ArrayLike], devices: int | None = None
    ) -> Kernel:
        """Its sizes are plain arguments."""
        return kernel

    def lower(self, kernel: Kernel, target: str) -> Kernel:
        return kernel

    def compile(self, kernel: Kernel, target: str) -> NoReturn:
        raise MosaicError.at(kernel.source_name, _NO_COMPILER)

    def retarget(self, kernel: Kernel, release: Release, version: int) -> NoReturn:
        raise MosaicError.at(kernel.source_name, _NO_VERSIONS)

    def find_lost_precision(self, before: Kernel, after: Kernel) -> list[str]:
        """A dot states its precision, and is simulated at that."""
        return []

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        from mosaic_opt.sim.triton.simulation import Simulation

        return Simulation(kernel, options)

    def launch_on_chip(self, kernel: Kernel, options: RunOptions) -> NoReturn:
        raise MosaicError.at(kernel.source_name, _NO_COMPILER)

    def generate_code(self, kernel: Kernel, options: CodeOptions) -> NoReturn:
        raise MosaicError.at(kernel.source_name, _NO_COMPILER)

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        from mosaic_opt.reports.triton.explanation import explain

        return explain(kernel, options)

    def profile(
        self, kernel: Kernel, targets: Sequence[str], options: ProfileOptions
    ) -> Mapping[str, ProfileJson]:
        from mosaic_opt.reports.triton.profile import profile

        return profile(kernel, targets, options)

    def draw_layout(self, layout: str, shape: str, max_panels: int) -> Picture | None:
        if not layout.lstrip().startswith("#ttg."):
            return None
        from mosaic_opt.reports.triton.layouts import draw_from_text

        return draw_from_text(layout, shape, max_panels)


def open_folder(path: str, file: InputFile) -> Host:
    from mosaic_opt.serde.triton.hosts import TritonFiles

    return TritonFiles.in_folder(Path(path), file)


def with_triton_kernels(host: Host, path: str | None) -> Host:
    """Returns a host that knows more of a file's Triton kernels, if it has any.

    Their text needs none. But it may be too old, have settings beside it, or be inside a call.
    """
    data = host.file.data
    is_called = not host.positions and b"__gpu$xla.gpu.triton" in data
    if not is_called and (b"tt.func" not in data or data.startswith(MAGIC)):
        return host
    from mosaic_opt.serde.triton import hosts

    if is_called:
        program = hosts.PallasProgram(host.file, host.form)
        return program if program.positions else host
    hosts.refuse_older_release(host.file)
    if (
        path
        and path.endswith((".ttir", ".ttgir"))
        and host.is_whole_mlir
        and len(host.positions) == 1
    ):
        return hosts.TritonFiles(host.file, host.form, [Path(path)])
    return host
