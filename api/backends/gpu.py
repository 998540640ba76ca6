"""Mosaic GPU as a backend. As in `tpu.py`, all that is large is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mosaic_opt.core.backend import Retargeted
from mosaic_opt.core.diagnostics import MosaicError, locating_errors
from mosaic_opt.core.ir import is_for_a_gpu
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import copy_kernel
from mosaic_opt.core.signature import Operand, Signature
from mosaic_opt.layout.gpu.targets import TARGETS, Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.gpu import passes  # noqa: F401  # It registers the passes.
from mosaic_opt.passes.gpu.pipelines import for_single_threads
from mosaic_opt.serde.gpu.wire import WIRE_FORMAT

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.code import CodeOptions
    from mosaic_opt.core.launch import Launch, RunOptions
    from mosaic_opt.core.report import ExplainOptions, ProfileOptions, Report
    from mosaic_opt.core.sections import Picture
    from mosaic_opt.reports.profile import ProfileJson
    from mosaic_opt.serde.framework.releases import Release, ReleaseTable


class GpuBackend:
    """The `Backend` of kernels that a host function launches on an NVIDIA GPU."""

    name = "gpu"
    wire = WIRE_FORMAT
    targets: Mapping[str, Target] = TARGETS

    @property
    def releases(self) -> ReleaseTable:
        from mosaic_opt.serde.gpu.features import RELEASES

        return RELEASES

    def owns(self, module: ir.Operation) -> bool:
        return self.wire.envelope.version_attribute in module.attributes or is_for_a_gpu(module)

    def signature(self, kernel: Kernel) -> Signature[Operand]:
        from mosaic_opt.dialects.gpu.convention import HostFunction

        with locating_errors(kernel.module, kernel.source_name):
            return HostFunction(kernel.module).signature(kernel.call)

    def spans_devices(self, kernel: Kernel) -> bool:
        """The simulator refuses a kernel that does, so each device runs by itself."""
        return False

    def with_sizes_of(
        self, kernel: Kernel, operands: Mapping[str, ArrayLike], devices: int | None = None
    ) -> Kernel:
        """A GPU's kernel has no symbolic sizes."""
        return kernel

    def lower(self, kernel: Kernel, target: str) -> Kernel:
        return for_single_threads(kernel)

    def compile(self, kernel: Kernel, target: str) -> Kernel | None:
        message = "JAX takes no compiled Mosaic GPU kernel; give --emit=ptx, cubin or launcher"
        raise MosaicError.at(kernel.source_name, message)

    def retarget(self, kernel: Kernel, release: Release, version: int) -> Retargeted:
        """Downgrades, and undoes the changes that had no version."""
        from mosaic_opt.dialects.gpu.host_calls import pass_type_codes
        from mosaic_opt.serde.gpu import older_forms

        kernel = copy_kernel(for_single_threads(kernel))
        with locating_errors(kernel.module, kernel.source_name):
            pass_type_codes(kernel.module)
        kernel = self.wire.serialize(kernel, version, released_only=True)
        with locating_errors(kernel.module, kernel.source_name):
            older_forms.fit(kernel.module, release)
        return Retargeted(kernel, release, older_forms.write(kernel.module, release))

    def find_lost_precision(self, before: Kernel, after: Kernel) -> list[str]:
        """Each instruction states its precision, and is simulated at that."""
        return []

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        from mosaic_opt.sim.gpu.simulation import Simulation

        return Simulation(for_single_threads(kernel), options)

    def launch_on_chip(self, kernel: Kernel, options: RunOptions) -> Launch:
        from mosaic_opt.runtime.gpu.device_run import DeviceRun

        return DeviceRun(for_single_threads(kernel), options)

    def generate_code(self, kernel: Kernel, options: CodeOptions) -> Mapping[str, bytes]:
        from mosaic_opt.runtime.gpu.compiled import generate_files

        return generate_files(for_single_threads(kernel), options)

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        from mosaic_opt.reports.gpu.explanation import explain

        return explain(kernel, options)

    def profile(
        self, kernel: Kernel, targets: Sequence[str], options: ProfileOptions
    ) -> Mapping[str, ProfileJson]:
        from mosaic_opt.reports.gpu.profile import profile

        return profile(kernel, targets, options)

    def draw_layout(self, layout: str, shape: str, max_panels: int) -> Picture | None:
        if not layout.lstrip().startswith("#mosaic_gpu."):
            return None
        from mosaic_opt.reports.gpu.layouts import draw_from_text

        return draw_from_text(layout, shape, max_panels)
