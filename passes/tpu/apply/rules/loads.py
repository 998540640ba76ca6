"""Loads. Their result is a map of memory, so the moves that follow fold into them."""

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.memory import Memory
from mosaic_opt.passes.tpu.apply.shifts import dynamic_slice
from mosaic_opt.passes.tpu.ir_views import shape_of


@lowers(*LOADS)
def load(op: ir.Operation, ctx: Lowering) -> Lowered:
    """A mask only makes positions undefined, so it can be ignored."""
    memory = Memory(ctx, op, op.result)
    vector = memory.vector()
    for dim, start in memory.inside.items():
        size, step = memory.access.shape[dim], memory.access.steps[dim]
        vector = dynamic_slice(vector, dim, start, (size - 1) * step + 1)
        vector = vector.taken(dim, tuple(i * step for i in range(size)))
    return vector.reshaped(shape_of(op.result))
