"""The seam between the commands and the kinds of kernel that they serve.

JAX calls Mosaic TPU, Mosaic GPU and Triton Pallas's *backends*, and so do we. The commands and the
public functions know a kernel's dialect, chips and simulator only through its `Backend`. The
implementations are in `api/backends`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from mosaic_opt.core.diagnostics import MosaicError

if TYPE_CHECKING:
    from mosaic_opt.core.kernel import Kernel
    from mosaic_opt.core.launch import Launch, RunOptions
    from mosaic_opt.core.report import ExplainOptions, Report
    from mosaic_opt.core.signature import Operand, Signature
    from mosaic_opt.mlir import ir


class Target(Protocol):
    """A chip that a backend compiles for and simulates."""

    @property
    def name(self) -> str: ...


class Backend(Protocol):
    """One kind of kernel. Its methods leave the kernel as it is, and raise `MosaicError`."""

    @property
    def name(self) -> str:
        """The name that messages use, such as `tpu`."""

    @property
    def targets(self) -> Mapping[str, Target]:
        """The chips, by the names that `--target` and `--compile` take."""

    def owns(self, module: ir.Operation) -> bool:
        """Says whether a module that came with no call is a kernel of this backend."""

    def signature(self, kernel: Kernel) -> Signature[Operand]:
        """Returns the kernel's grid and its named operands."""

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        """Readies the kernel for the simulator."""

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        """Works out whether the kernel fits, what it costs, and what to change."""


def check_target(backend: Backend, name: str | None) -> None:
    """Raises `MosaicError` if a target is named, and the backend has no such chip."""
    if name is not None and name not in backend.targets:
        message = f"there is no chip '{name}'; there are: {', '.join(backend.targets)}"
        raise MosaicError.at("<target>", message)
