"""Finds the pairs of ops that may touch a byte of shared memory with no barrier between them.

It carries the accesses since the last barrier to a fixed point, and takes any two ops to be run by
different threads. Asynchronous work is checked where it starts, and counts as an access made at the
wait that retires it. A TMA load does not, since every thread waits for that itself.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mosaic_opt.dialects.triton.scratch import number_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg
from mosaic_opt.passes.triton.allocation import Allocation, Frame, reading_encodings
from mosaic_opt.passes.triton.views import Bytes, byte_range

_READS, _WRITES = False, True
_PLAIN = {
    "ttg.local_load": {"src": _READS},
    "ttg.local_store": {"dst": _WRITES},
    "ttng.init_barrier": {"alloc": _WRITES},
    "ttng.inval_barrier": {"alloc": _WRITES},
    # These are atomic among themselves, so they conflict only with the two above.
    "ttng.arrive_barrier": {"alloc": _READS},
    "ttng.barrier_expect": {"alloc": _READS},
    "ttng.wait_barrier": {"alloc": _READS},
    "ttng.async_tma_copy_global_to_local": {"barrier": _READS},
}
_ASYNCHRONOUS = {
    "ttg.async_copy_global_to_local": {"dst": _WRITES},
    "ttng.async_tma_copy_global_to_local": {"dst": _WRITES},
    "ttng.async_tma_copy_local_to_global": {"src": _READS},
    "ttng.async_tma_reduce": {"src": _READS},
    "ttng.warp_group_dot": {"a": _READS, "b": _READS},
}
"""Both say what an op does to each of its operands."""
_ORDERS_SHARED_MEMORY = 1
"""The bit of a `ttg.barrier` for `local`."""


class Access(NamedTuple):
    """What one op does to some bytes."""

    op: ir.OpView
    writes: bool
    bytes: Bytes


class Hazard(NamedTuple):
    """Two accesses that need a barrier between them."""

    earlier: Access
    later: Access


class _Effects(NamedTuple):
    """What an op does, in this order."""

    checked: list[Access]
    is_barrier: bool
    left: frozenset[Access]


def is_barrier(op: ir.OpView) -> bool:
    if isinstance(op, ttg.BarrierOp):
        return bool((number_of(op, "addrSpace") or 0) & _ORDERS_SHARED_MEMORY)
    return op.operation.name in ("gpu.barrier", "ttg.local_barrier")


class HazardAnalysis:
    """Answers for one module, as it is or with more barriers."""

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation
        self._starts: dict[ir.Value, int] = {}
        """The first byte of each buffer, in the calls that are being followed."""
        self._effects: dict[tuple[ir.OpView, tuple[ir.OpView, ...]], _Effects] = {}
        self._found: dict[Hazard, None] = {}
        self._added: Collection[ir.OpView] = ()
        self.ops = [op for frame in allocation.frames.values() for op in frame.graph.ops]

    def find(self, with_barriers_ahead_of: Collection[ir.OpView] = ()) -> list[Hazard]:
        """Returns the hazards, in the order of their later ops and then of their earlier ones."""
        self._found, self._added = {}, with_barriers_ahead_of
        called = {op.callee.value for op in self.ops if isinstance(op, tt.CallOp)}
        for name, frame in self._allocation.frames.items():
            if name not in called:
                self._follow(frame, 0, (), frozenset())
        places = {op: number for number, op in enumerate(self.ops)}
        return sorted(
            self._found,
            key=lambda x: (
                places[x.later.op],
                places[x.earlier.op],
                x.earlier.writes,
                x.later.writes,
            ),
        )

    def _follow(
        self, frame: Frame, start: int, calls: tuple[ir.OpView, ...], pending: frozenset[Access]
    ) -> frozenset[Access]:
        """Goes through a function whose frame begins at `start`. Returns what it leaves pending."""
        for op, region in frame.regions.items():
            if isinstance(op, ttg.LocalAllocOp):
                self._starts[op.result] = start + region.offset

        def transfer(op: ir.OpView, facts: frozenset[Access]) -> frozenset[Access]:
            facts = frozenset() if op in self._added else facts
            if isinstance(op, tt.CallOp) and op in frame.regions:
                callee = self._allocation.frames[op.callee.value]
                return self._follow(callee, start + frame.regions[op].offset, (*calls, op), facts)
            if (op, calls) not in self._effects:
                with reading_encodings(op):
                    self._effects[op, calls] = self._find_effects(frame, start, op)
            effects = self._effects[op, calls]
            for later in effects.checked:
                for earlier in facts:
                    if (earlier.writes or later.writes) and earlier.bytes & later.bytes:
                        self._found[Hazard(earlier, later)] = None
            return effects.left if effects.is_barrier else facts | effects.left

        before = zip(frame.graph.ops, frame.graph.propagate(pending, transfer), strict=True)
        return frozenset().union(
            *(facts or () for op, facts in before if isinstance(op, tt.ReturnOp))
        )

    def _find_effects(self, frame: Frame, start: int, op: ir.OpView) -> _Effects:
        region = frame.regions.get(op)
        if region and region.scratch:
            own = byte_range(start + region.offset, region.size)
            write, read = Access(op, _WRITES, own), Access(op, _READS, own)
            has_barrier = region.scratch.has_barrier
            return _Effects(
                [write], has_barrier, frozenset([read] if has_barrier else [write, read])
            )
        plain = list(self._accesses(op, _PLAIN))
        if isinstance(op, ttg.LocalAllocOp) and op.src is not None:
            plain.append(Access(op, _WRITES, self._bytes(op.result)))
        retired = [
            x for own in frame.flight.retired_by(op) for x in self._accesses(own, _ASYNCHRONOUS)
        ]
        checked = [*plain, *self._accesses(op, _ASYNCHRONOUS)]
        return _Effects(checked, is_barrier(op), frozenset([*plain, *retired]))

    def _accesses(self, op: ir.OpView, table: dict[str, dict[str, bool]]) -> Iterator[Access]:
        for name, writes in table.get(op.operation.name, {}).items():
            if isinstance((operand := getattr(op, name)).type, ttg.MemDescType):
                yield Access(op, writes, self._bytes(operand))

    def _bytes(self, view: ir.Value) -> Bytes:
        """A buffer of a function that is not being followed cannot be the one that is meant."""
        found = 0
        for buffer, own in self._allocation.views.bytes_of(view).items():
            found |= own << self._starts[buffer] if buffer in self._starts else 0
        return found
