"""Mosaic TPU as a backend. The simulator and the reports are imported on first use."""

from collections.abc import Mapping

from mosaic_opt.core.diagnostics import locating_errors
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Launch, RunOptions
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.dialects.tpu.convention import KernelFunction, Signature, find_kernel
from mosaic_opt.layout.tpu.targets import TARGETS, Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu import passes  # noqa: F401  # It registers the passes.
from mosaic_opt.serde.tpu import serde_pass  # noqa: F401  # It registers the pass.


class TpuBackend:
    """The `Backend` of kernels in the `tpu` dialect."""

    name = "tpu"
    targets: Mapping[str, Target] = TARGETS

    def owns(self, module: ir.Operation) -> bool:
        """A TPU kernel may have no `tpu` op at all, so this backend takes what no other does."""
        return True

    def signature(self, kernel: Kernel) -> Signature:
        with locating_errors(kernel.module, kernel.source_name):
            return KernelFunction.of(find_kernel(kernel.module)).signature()

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        from mosaic_opt.sim.tpu.simulation import Simulation

        return Simulation(kernel, options)

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        from mosaic_opt.reports.tpu.explanation import explain

        return explain(kernel, options)
