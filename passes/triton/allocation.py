"""Offsets in shared memory. Two buffers may share bytes unless some op has both live.

A buffer is live from its `local_alloc` to the last use of any view of it, and while work on it is
in flight. An op's scratch, and a callee's whole frame, are live at that op alone.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import functions
from mosaic_opt.dialects.triton.encodings import EncodingError, buffer_bytes, tensor_of
from mosaic_opt.dialects.triton.flow import Graph
from mosaic_opt.dialects.triton.scratch import OFFSET, TOTAL, Scratch, number_of, scratch_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg, ttng
from mosaic_opt.passes.rewrite import integer_attribute
from mosaic_opt.passes.triton.flight import Flight
from mosaic_opt.passes.triton.views import Views

_BUFFER_ALIGNMENT = 16
_SCRATCH_ALIGNMENT = 128
_SWIZZLE_ALIGNMENT = 1024
"""The pattern of the widest swizzle of a tensor core repeats after this many bytes."""
_MAX_BYTES = 1 << 26


@dataclass(kw_only=True)
class Region:
    """The bytes of one buffer, or of one op's scratch."""

    op: ir.OpView
    size: int
    alignment: int
    live: int
    """A bit for each op of its function at which it is live."""
    scratch: Scratch | None = None
    offset: int = 0


class Frame:
    """One function, with its regions by their ops."""

    def __init__(self, function: ir.Operation) -> None:
        self.graph = Graph(function)
        self.flight = Flight(self.graph)
        self.regions: dict[ir.OpView, Region] = {}

    @property
    def size(self) -> int:
        return max((region.offset + region.size for region in self.regions.values()), default=0)

    @property
    def least_size(self) -> int:
        """No choice of offsets needs fewer bytes than the buffers that are live together."""
        buffers = [x for x in self.regions.values() if isinstance(x.op, ttg.LocalAllocOp)]
        starts = (self.graph.numbers[buffer.op] for buffer in buffers)
        return max((sum(x.size for x in buffers if x.live >> at & 1) for at in starts), default=0)


@contextmanager
def reading_encodings(op: ir.OpView) -> Iterator[None]:
    try:
        yield
    except EncodingError as error:
        raise OpError(op, f"'{op.operation.name}' {error}") from None


def shared_operands(op: ir.OpView) -> list[ir.Value]:
    return [operand for operand in op.operands if isinstance(operand.type, ttg.MemDescType)]


class Allocation:
    """The frames of a module's functions. Working them out changes nothing."""

    def __init__(self, module: ir.Operation, *, keeps_offsets: bool = True) -> None:
        if "ttg.num-warps" not in module.attributes:
            raise OpError(module, "shared memory is only in TTGIR, whose module has ttg.num-warps")
        self.module, self.views = module, Views(module)
        self.is_stated = keeps_offsets and TOTAL in module.attributes
        self.frames: dict[str, Frame] = {}
        self._functions = functions(module)
        self._callers: list[str] = []
        for name in self._functions:
            self._frame(name)
        self.total = max((frame.size for frame in self.frames.values()), default=0)
        if self.is_stated:
            self.total = number_of(module, TOTAL) or 0

    def write(self) -> None:
        for frame in self.frames.values():
            for op, region in frame.regions.items():
                op.attributes[OFFSET] = integer_attribute(region.offset, 32)
        self.module.attributes[TOTAL] = integer_attribute(self.total, 32)

    def _frame(self, name: str) -> Frame:
        if name in self.frames:
            return self.frames[name]
        if name in self._callers:
            raise OpError(
                self._functions[name], "this function calls itself, so its frame has no size"
            )
        self._callers.append(name)
        frame = Frame(self._functions[name])
        users = self._find_users(frame)
        for op in frame.graph.ops:
            with reading_encodings(op):
                if region := self._region(frame, op, users):
                    frame.regions[op] = region
        if self.is_stated:
            _read_offsets(frame)
        else:
            _place(frame.regions.values())
        if frame.size > _MAX_BYTES:
            raise OpError(self._functions[name], "this function needs over 64 MiB of shared memory")
        self.frames[self._callers.pop()] = frame
        return frame

    def _region(
        self, frame: Frame, op: ir.OpView, users: dict[ir.Value, set[int]]
    ) -> Region | None:
        number = frame.graph.numbers[op]
        if isinstance(op, ttg.LocalAllocOp):
            is_swizzled = isinstance(tensor_of(op.result).encoding, ttg.NvmmaSharedAttr)
            least = _SWIZZLE_ALIGNMENT if is_swizzled else _BUFFER_ALIGNMENT
            alignment = max(least, number_of(op, "alignment") or 0)
            live = _live_ops(frame.graph, number, users.get(op.result, set()))
            return Region(op=op, size=buffer_bytes(op.result), alignment=alignment, live=live)
        if isinstance(op, tt.CallOp) and op.callee.value in self._functions:
            callee = self._frame(op.callee.value)
            alignment = max((x.alignment for x in callee.regions.values()), default=1)
            return Region(op=op, size=callee.size, alignment=alignment, live=1 << number)
        if isinstance(op, tt.ReturnOp) and shared_operands(op):
            raise OpError(op, "a function cannot return a buffer, since its frame ends with it")
        if (scratch := scratch_of(op)) is None or (self.is_stated and OFFSET not in op.attributes):
            return None
        return Region(
            op=op,
            size=scratch.size,
            alignment=_SCRATCH_ALIGNMENT,
            live=1 << number,
            scratch=scratch,
        )

    def _find_users(self, frame: Frame) -> dict[ir.Value, set[int]]:
        """Returns the ops that need each buffer. Waits on a TMA load's barrier need its buffer."""
        users: dict[ir.Value, set[int]] = {}
        loads = [op for op in frame.graph.ops if isinstance(op, ttng.AsyncTMACopyGlobalToLocalOp)]
        for number, op in enumerate(frame.graph.ops):
            with reading_encodings(op):
                views = [
                    x for own in (op, *frame.flight.in_flight_at(op)) for x in shared_operands(own)
                ]
                if isinstance(op, ttng.WaitBarrierOp):
                    own = self.views.bytes_of(op.alloc).keys()
                    views += [x.dst for x in loads if own & self.views.bytes_of(x.barrier).keys()]
                for buffer in {buffer for view in views for buffer in self.views.bytes_of(view)}:
                    users.setdefault(buffer, set()).add(number)
        return users


def _live_ops(graph: Graph, start: int, users: set[int]) -> int:
    """Walks back from the users to the allocation, over the ops that it can reach."""

    def reach(first: Iterable[int], edges: list[list[int]]) -> set[int]:
        seen, pending = {start}, list(first)
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                pending += edges[number]
        return seen

    live = reach(users, graph.predecessors) & reach(graph.successors[start], graph.successors)
    return sum(1 << number for number in live)


def _read_offsets(frame: Frame) -> None:
    for op, region in frame.regions.items():
        offset = number_of(op, OFFSET)
        if (offset is None and region.size) or (offset or 0) < 0:
            remedy = "run --ttg-allocate-shared-memory"
            raise OpError(
                op, f"'{op.operation.name}' needs an {OFFSET}, as its module has {TOTAL}; {remedy}"
            )
        region.offset = offset or 0


def _place(regions: Iterable[Region]) -> None:
    """Gives each the first gap that it fits into, from the largest down."""
    placed: list[Region] = []
    for region in sorted(regions, key=lambda region: -region.size):
        neighbours = (other for other in placed if other.live & region.live)
        for other in sorted(neighbours, key=lambda other: other.offset):
            if region.offset + region.size > other.offset:
                end = max(region.offset, other.offset + other.size)
                region.offset = -(-end // region.alignment) * region.alignment
        placed.append(region)
