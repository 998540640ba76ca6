"""Loads. Their result is a map of memory, so the moves that follow fold into them."""

from mosaic_opt.core.ir import shape_of
from mosaic_opt.passes.tpu.accesses import LOADS, Load
from mosaic_opt.passes.tpu.apply.lowering import Lowering, lowers
from mosaic_opt.passes.tpu.apply.memory import AccessedMemory
from mosaic_opt.passes.tpu.apply.shifts import dynamic_slice
from mosaic_opt.passes.tpu.apply.vectors import Vector


@lowers(*LOADS)
def lower_load(op: Load, ctx: Lowering) -> Vector:
    """Ignores the op's mask, if it has one, since that only makes elements undefined."""
    memory = AccessedMemory(ctx, op, op.result)
    loaded = memory.contents()
    for dim, start in memory.starts_in_cover.items():
        count, step = memory.access.shape[dim], memory.access.steps[dim]
        loaded = dynamic_slice(loaded, dim, start, size=(count - 1) * step + 1)
        loaded = loaded.take(dim, tuple(i * step for i in range(count)))
    return loaded.reshape(shape_of(op.result))
