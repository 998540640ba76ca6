"""Lowers one function."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import erase_dead_ops, nested_ops, vector_ops
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply import rules  # noqa: F401  # The rules.
from mosaic_opt.passes.tpu.apply.emission import emit
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.apply.views import expose_tilings
from mosaic_opt.passes.tpu.infer_layout.table import LayoutTable
from mosaic_opt.passes.tpu.ir_views import Kind, is_vector


def apply_layouts(
    function: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
) -> None:
    finish(function, recorded(function, target, mxu, scratch_sublanes))


def recorded(
    function: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
) -> Lowering:
    """The function is left with stray block arguments, until `finish` has run."""
    ops = nested_ops(function)
    for op in (function, *(each for each in ops if each.name == "scf.execute_region")):
        if any(len(region.blocks) > 1 for region in op.regions):
            raise OpError(
                op, "a TensorCore has only structured control flow; use scf.if and scf.for"
            )
    block = function.regions[0].blocks[0]
    ctx = Lowering(block.operations[0].operation, LayoutTable(), target, mxu, scratch_sublanes)
    for op in vector_ops(function):
        ctx.ops.setdefault(op.block, []).append(op)
    with ctx.inside(block):
        for argument in filter(is_vector, block.arguments):
            layout = ctx.layouts.of_argument(argument)
            ctx.vectors[argument] = ctx.unrolled(argument, Kind.of(argument), layout)
    return ctx


def finish(function: ir.Operation, ctx: Lowering) -> None:
    emit(ctx.builder)
    for value, node in ctx.scalars:
        value.replace_all_uses_with(node.value)
    for op in reversed(ctx.replaced):
        op.erase()
    for block, count in ctx.stale_arguments:
        for _ in range(count):
            block.erase_argument(0)
    erase_dead_ops(function)
    expose_tilings(function)
