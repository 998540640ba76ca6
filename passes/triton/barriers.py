"""Chooses where barriers go, and inserts them."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute
from mosaic_opt.passes.triton.allocation import Allocation
from mosaic_opt.passes.triton.hazards import HazardAnalysis

_LOCAL = 1


def _choose(analysis: HazardAnalysis, first: list[ir.OpView]) -> list[ir.OpView]:
    """Adds a barrier ahead of the first hazard until none is left, and then drops what it can."""
    places = list(first)
    while hazards := analysis.find(set(places)):
        places.append(hazards[0].later.op)
    for place in places[::-1]:
        if not analysis.find(set(places) - {place}):
            places.remove(place)
    return places


def insert_barriers(module: ir.Operation) -> None:
    """Tries both with and without one after each wait, which may serve several branches."""
    allocation = Allocation(module)
    analysis = HazardAnalysis(allocation)
    for op in analysis.ops:
        if op.operation.name.startswith(("ttng.tc_gen5", "ttng.tmem")):
            raise OpError(
                op, f"'{op.operation.name}' is only read and written, so its hazards are unknown"
            )
    neighbours = zip(analysis.ops, analysis.ops[1:], strict=False)
    after_waits = [after for op, after in neighbours if isinstance(op, ttg.AsyncWaitOp)]
    places = _choose(analysis, [])
    if after_waits and places:
        places = min(places, _choose(analysis, after_waits), key=len)
    if not allocation.is_stated:
        allocation.write()
    is_newer = "ttng.two-ctas" in module.attributes or any(
        isinstance(op, ttg.BarrierOp) for op in analysis.ops
    )
    for op in places:
        if is_newer:
            OpWriter(op).create("ttg.barrier", [], [], {"addrSpace": integer_attribute(_LOCAL, 32)})
        else:
            OpWriter(op).create("ttg.local_barrier", [], [], {})
