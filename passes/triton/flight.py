"""Which asynchronous ops may be in flight at each op of a function, and which each wait retires.

A fact is an op with its *age*: how many groups of its queue have been closed since it began. A wait
that leaves the latest n retires those of an age above n. A dot or a TMA store is a group by itself.
"""

from mosaic_opt.dialects.triton.flow import Graph
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg, ttng

_TMA_STORES = ttng.AsyncTMACopyLocalToGlobalOp, ttng.AsyncTMAReduceOp
_MAX_AGE = 64
"""Ages stop here, so that a loop with no wait has a fixed point."""

Facts = frozenset[tuple[ir.OpView, int]]


def _queue_of(op: ir.OpView) -> str | None:
    if isinstance(op, ttg.AsyncCopyGlobalToLocalOp | ttg.AsyncCommitGroupOp | ttg.AsyncWaitOp):
        return "copies"
    if isinstance(op, ttng.WarpGroupDotOp | ttng.WarpGroupDotWaitOp):
        return "dots"
    return "stores" if isinstance(op, (*_TMA_STORES, ttng.TMAStoreWaitOp)) else None


def _groups_left(op: ir.OpView) -> int | None:
    """Returns how many groups a wait leaves in flight. A dot that is not async leaves none."""
    if isinstance(op, ttg.AsyncWaitOp):
        return int(op.num.value)
    if isinstance(op, ttng.WarpGroupDotWaitOp | ttng.TMAStoreWaitOp):
        return int(op.pendings.value)
    return 0 if isinstance(op, ttng.WarpGroupDotOp) and not op.isAsync.value else None


class Flight:
    """The facts of one function. A call is taken to retire nothing."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        waits = [left for op in graph.ops if (left := _groups_left(op)) is not None]
        self._oldest = min(max(waits, default=0), _MAX_AGE) + 1
        self._before = graph.propagate(frozenset(), self._transfer)

    def _begin(self, op: ir.OpView, facts: Facts) -> Facts:
        is_group = isinstance(op, (*_TMA_STORES, ttng.WarpGroupDotOp))
        if is_group or isinstance(op, ttg.AsyncCopyGlobalToLocalOp):
            facts |= {(op, 0)}
        if not is_group and not isinstance(op, ttg.AsyncCommitGroupOp):
            return facts
        queue = _queue_of(op)
        return frozenset(
            (own, min(age + (_queue_of(own) == queue), self._oldest)) for own, age in facts
        )

    def _retired(self, op: ir.OpView, facts: Facts) -> Facts:
        if (left := _groups_left(op)) is None:
            return frozenset()
        queue, left = _queue_of(op), min(left, _MAX_AGE)
        return frozenset(fact for fact in facts if _queue_of(fact[0]) == queue and fact[1] > left)

    def _transfer(self, op: ir.OpView, facts: Facts) -> Facts:
        facts = self._begin(op, facts)
        is_sure = (_groups_left(op) or 0) <= _MAX_AGE
        return facts - self._retired(op, facts) if is_sure else facts

    def in_flight_at(self, op: ir.OpView) -> set[ir.OpView]:
        return {own for own, _ in self._before[self._graph.numbers[op]] or ()}

    def retired_by(self, op: ir.OpView) -> set[ir.OpView]:
        facts = self._begin(op, self._before[self._graph.numbers[op]] or frozenset())
        return {own for own, _ in self._retired(op, facts)}
