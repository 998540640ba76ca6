"""Running textual pass pipelines on a kernel."""

import dataclasses

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.registry import raise_pending_interrupt
from mosaic_opt.mlir.passmanager import PassManager


def copy_kernel(kernel: Kernel) -> Kernel:
    """Returns the same kernel with a module of its own, which may be edited."""
    return dataclasses.replace(kernel, module=kernel.module.clone(ip=False).operation)


def run_pipeline(kernel: Kernel, pipeline: str) -> Kernel:
    """Returns what the passes make of a copy of the kernel.

    The pipeline is written as for `--pass-pipeline`; the outer `builtin.module(...)` is optional.
    """
    copy = copy_kernel(kernel)
    run_in_place(copy, pipeline)
    return copy


def run_in_place(kernel: Kernel, pipeline: str) -> None:
    """Runs the passes on the kernel's own module, which a failure may leave half changed."""
    context = kernel.module.context
    if not pipeline.lstrip().startswith("builtin.module("):
        pipeline = f"builtin.module({pipeline})"
    with raising_errors(context, kernel.source_name):
        try:
            passes = PassManager.parse(pipeline, context)
        except ValueError as error:
            raise MosaicError.at("<pipeline>", " ".join(str(error).split())) from None
        try:
            passes.run(kernel.module)
        finally:
            raise_pending_interrupt(context)
