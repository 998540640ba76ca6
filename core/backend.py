"""The seam between the commands and the kinds of kernel that they serve.

JAX calls Mosaic TPU, Mosaic GPU and Triton Pallas's *backends*, and so do we. The commands and the
public functions know a kernel's dialect, chips and simulator only through its `Backend`. The
implementations are in `api/backends`. This module names types of the layers above it, but imports
none of them at run time.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mosaic_opt.core.diagnostics import MosaicError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.code import CodeOptions
    from mosaic_opt.core.kernel import Kernel
    from mosaic_opt.core.launch import Launch, RunOptions
    from mosaic_opt.core.report import ExplainOptions, ProfileOptions, Report
    from mosaic_opt.core.sections import Picture
    from mosaic_opt.core.signature import Operand, Signature
    from mosaic_opt.mlir import ir
    from mosaic_opt.reports.profile import ProfileJson
    from mosaic_opt.serde.framework.releases import Release, ReleaseTable
    from mosaic_opt.serde.framework.wire_format import WireFormat


class JaxDevice(NamedTuple):
    """What JAX's devices say of themselves on some chip."""

    platform: str
    compiler: str
    """The platform that JAX lowers for, which is `cuda` where the device's is `gpu`."""
    kind: str
    facts: Mapping[str, object]
    """Their other attributes, by name."""


class Target(Protocol):
    """A chip that a backend compiles for and simulates."""

    @property
    def name(self) -> str: ...

    @property
    def other_names(self) -> tuple[str, ...]:
        """What else `--target` takes for it."""

    @property
    def jax_device(self) -> JaxDevice: ...


class Retargeted(NamedTuple):
    """A kernel that has been serialized for one release of JAX."""

    kernel: Kernel
    release: Release
    bytecode: bytes
    """The module in the forms of bytecode that the release reads, which MLIR 22 may not write."""


class Backend(Protocol):
    """One kind of kernel. Its methods leave the kernel as it is, and raise `MosaicError`."""

    @property
    def name(self) -> str:
        """The name that messages use, such as `tpu`."""

    @property
    def wire(self) -> WireFormat:
        """How its kernels are stored: their calls, payload, envelope and versions."""

    @property
    def releases(self) -> ReleaseTable:
        """The releases of JAX that read its kernels, and what each of them knows."""

    @property
    def targets(self) -> Mapping[str, Target]:
        """The chips, by the names that `--target` and `--compile` take."""

    def owns(self, module: ir.Operation) -> bool:
        """Says whether a module that came with no call is a kernel of this backend."""

    def signature(self, kernel: Kernel) -> Signature[Operand]:
        """Returns the kernel's grid and its named operands."""

    def spans_devices(self, kernel: Kernel) -> bool:
        """Says whether the kernel talks to other devices, or asks which one it is on."""

    def with_sizes_of(
        self, kernel: Kernel, operands: Mapping[str, ArrayLike], devices: int | None = None
    ) -> Kernel:
        """Returns the kernel with the symbolic sizes that these operands settle."""

    def lower(self, kernel: Kernel, target: str) -> Kernel:
        """Lowers as much of the kernel as we can for one of `targets`, to be simulated."""

    def compile(self, kernel: Kernel, target: str) -> Kernel | None:
        """Lowers the kernel for one of `targets`, to take the original's place in its call.

        Returns None for a kernel that is to stay as it is, such as one that is lowered already.
        """

    def retarget(self, kernel: Kernel, release: Release, version: int) -> Retargeted:
        """Serializes the kernel with only what a release knows, at a wire version that it reads."""

    def find_lost_precision(self, before: Kernel, after: Kernel) -> list[str]:
        """Says where a changed kernel asks the chip for less precision than the original did."""

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        """Readies the kernel for the simulator."""

    def launch_on_chip(self, kernel: Kernel, options: RunOptions) -> Launch:
        """Readies the kernel for the chip in this machine."""

    def generate_code(self, kernel: Kernel, options: CodeOptions) -> Mapping[str, bytes]:
        """Compiles the kernel for use without JAX, and returns each file's contents by its name."""

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        """Works out whether the kernel fits, what it costs, and what to change."""

    def profile(
        self, kernel: Kernel, targets: Sequence[str], options: ProfileOptions
    ) -> Mapping[str, ProfileJson]:
        """Simulates one call, and says for each of some chips what it has executed."""

    def draw_layout(self, layout: str, shape: str, max_panels: int) -> Picture | None:
        """Draws a layout that is written in this backend's notation. Another's gives None."""


def resolve_target(targets: Iterable[Target], name: str) -> str:
    """Returns our name for a chip, given any of its names in any case. Raises `MosaicError`."""
    targets = list(targets)
    for target in targets:
        if name.lower() in (known.lower() for known in (target.name, *target.other_names)):
            return target.name
    listed = ", ".join(target.name for target in targets)
    raise MosaicError.at("<target>", f"there is no chip '{name}'; there are: {listed}")
