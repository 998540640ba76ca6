"""Lowers one function."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge
from mosaic_opt.passes.apply import compute, control, memory, movement  # noqa: F401  # The rules.
from mosaic_opt.passes.apply.lowering import Lowering
from mosaic_opt.passes.apply.views import expose_tilings
from mosaic_opt.passes.ir_views import is_vector


def apply_layouts(
    function: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
) -> None:
    for op in (function, *_bridge.nested_ops(function)):
        if any(len(region.blocks) > 1 for region in op.regions):
            raise OpError(
                op, "a TensorCore has only structured control flow; use scf.if and scf.for"
            )
    block = function.regions[0].blocks[0]
    lowering = Lowering(block.operations[0].operation, target, mxu, scratch_sublanes)
    with lowering.inside(block) as ops:
        for argument in filter(is_vector, block.arguments):
            lowering.vectors[argument] = lowering.unrolled(
                argument, lowering.argument_layout(argument)
            )
        lowering.lower(ops)
    for op in reversed(lowering.replaced):
        op.erase()
    for inner, count in lowering.stale_arguments:
        for _ in range(count):
            inner.erase_argument(0)
    expose_tilings(function)
