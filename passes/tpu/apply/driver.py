"""Lowers one function, in two halves, so that a report can read the recorded ops between them."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import erase_dead_ops, named_ops
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply import rules  # noqa: F401  # Importing them registers them.
from mosaic_opt.passes.tpu.apply.lowering import RULES, Lowering
from mosaic_opt.passes.tpu.apply.views import expose_tilings
from mosaic_opt.passes.tpu.layout_table import LayoutTable


def lowered_op_names() -> set[str]:
    """Returns the names of the ops that have a lowering rule."""
    return set(RULES)


def apply_layouts(
    function: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
) -> None:
    """Rewrites a function's ops on vectors into ops on vregs.

    `mxu` has the rows and columns of the matrix unit. At most `scratch_sublanes` sublanes of the
    internal scratch memory are used.
    """
    finish_lowering(function, record_lowering(function, target, mxu, scratch_sublanes))


def record_lowering(
    function: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
) -> Lowering:
    """Records the vreg ops. The function is not valid IR again until `finish_lowering` has run."""
    _check_structured(function)
    first = function.regions[0].blocks[0].operations[0].operation
    ctx = Lowering(first, LayoutTable(), target, mxu, scratch_sublanes)
    ctx.lower_function(function)
    return ctx


def finish_lowering(function: ir.Operation, ctx: Lowering) -> None:
    """Replaces the old ops by the recorded ones, and gives the remaining views their tilings."""
    ctx.commit()
    erase_dead_ops(function)
    expose_tilings(function)


def _check_structured(function: ir.Operation) -> None:
    """Refuses a region of several blocks, which only these two kinds of op can have."""
    for op in (function, *named_ops(function, ["scf.execute_region"])):
        if any(len(region.blocks) > 1 for region in op.regions):
            raise OpError(
                op, "a TensorCore has only structured control flow; use scf.if and scf.for"
            )
