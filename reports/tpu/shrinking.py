"""Advice on memory: which buffer to shrink and by how much, and which are mostly padding.

A block size is seldom one buffer's alone. In a matmul, `in0` (m, k) and `out0` (m, n) both step
through their rows by grid dimension 0, so halving m halves both. Such dimensions are *tied*, and
the advice counts what all of them give up.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mosaic_opt.core.locations import nearest_location
from mosaic_opt.core.sections import Verdict
from mosaic_opt.core.signature import Role
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.reports.formatting import KIB, MIB, format_bytes, format_shape
from mosaic_opt.reports.tpu.buffers import Buffer
from mosaic_opt.reports.tpu.memory import VMEM_RESERVE, usage_by_space
from mosaic_opt.reports.tpu.schema import AdviceJson, MemoryJson, make_advice
from mosaic_opt.reports.tpu.subject import GridDims, Subject

# Padding gets advice if it makes a buffer this many times larger, and at least this large.
_WASTEFUL_GROWTH = 4
_NOTICEABLE_BYTES = 64 * KIB

_RESERVE = 4 * KIB
"""What a remedy leaves free for libtpu's own use, in SMEM or on a SparseCore."""
_SPILL_MARGIN = 0.5
"""How much more than the estimated spills a suggested limit has room for."""
_UNTIED_PREFERENCE = 0.2
"""The weight of shrinking a dimension that no grid index steps through, which changes the grid."""


class _Axis(NamedTuple):
    """One dimension of one buffer."""

    buffer: Buffer
    dim: int

    @property
    def size(self) -> int:
        return self.buffer.shape[self.dim]

    @property
    def granule(self) -> int:
        """The number that Pallas wants a block's size in this dimension to be a multiple of."""
        from_end = len(self.buffer.shape) - self.dim
        return {1: LANES, 2: SUBLANES}.get(from_end, 1)

    @property
    def bytes_per_index(self) -> float:
        """The bytes that the buffer gives up for each unit by which this dimension shrinks."""
        return self.buffer.total_bytes / self.buffer.padded_shape[self.dim]


class _Remedy(NamedTuple):
    """One way to fit. The best has the highest score, as it keeps the most of its block."""

    score: float
    text: str


def advise_on_limit(subject: Subject, memory: MemoryJson, target: Target) -> AdviceJson | None:
    """Returns an item if the kernel or its caller asks for more VMEM than the chip has."""
    vmem = memory["vmem"]
    capacity, limit = vmem["capacity_bytes"], vmem["kernel_limit_bytes"] or 0
    if limit > capacity:
        demand, remedy = f"vmem_limit_bytes is {format_bytes(limit)}", "lower the limit"
    elif vmem["placed_bytes"] > capacity:
        demand = f"the operands placed in VMEM take {format_bytes(vmem['placed_bytes'])}"
        remedy = "leave some in HBM"
    else:
        return None
    message = f"{demand}, which is above {target.name}'s capacity of {format_bytes(capacity)}"
    location = nearest_location(subject.function)
    return make_advice("limit_above_capacity", location, message=message, remedy=remedy)


def advise_on_size(
    subject: Subject, buffers: Sequence[Buffer], memory: MemoryJson
) -> Iterator[AdviceJson]:
    """Yields an item for each memory that is over its limit."""
    for space, usage, spill_bytes in usage_by_space(memory):
        in_space = [buffer for buffer in buffers if buffer.counts_in(space)]
        if usage["verdict"] == Verdict.FITS or not in_space:
            continue
        needed = usage["total_bytes"] + spill_bytes
        is_scoped = space == "vmem" and not subject.is_on_sparse_core
        needed += VMEM_RESERVE if is_scoped else _RESERVE
        excess = needed - usage["limit_bytes"]
        if excess <= 0:  # The verdict is on the limit itself.
            continue
        if spill_bytes:  # Spills shrink with the blocks, so the buffers give up only their share.
            excess = math.ceil(excess * usage["total_bytes"] / needed)

        largest = max(in_space, key=lambda buffer: buffer.total_bytes)
        fallback = _Remedy(0, f"shrink several buffers, {largest.name} first")
        remedy = max(_ways_to_shrink(in_space, largest, excess), default=fallback).text
        capacity = memory["vmem"]["capacity_bytes"] - memory["vmem"]["placed_bytes"]
        if space == "smem":
            remedy += "; or keep it in HBM, and copy in the part that a step needs"
        elif is_scoped and needed <= capacity // MIB * MIB:
            mib = min(math.ceil((needed + spill_bytes * _SPILL_MARGIN) / MIB), capacity // MIB)
            remedy += f"; or set vmem_limit_bytes to {mib} MiB"

        demand = f"{format_bytes(usage['total_bytes'])} of buffers"
        if spill_bytes:
            demand += f" and about {format_bytes(spill_bytes)} of spills"
        limit = format_bytes(usage["limit_bytes"])
        if usage["total_bytes"] + spill_bytes <= usage["limit_bytes"]:
            limit += ", of which libtpu needs a little itself"
        elif subject.is_on_sparse_core:
            limit += " on each subcore"
        yield make_advice(
            "too_large",
            largest.memref.location,
            message=f"{space.upper()} {usage['verdict']}: {demand}, against {limit}",
            remedy=remedy,
        )


def _ways_to_shrink(buffers: Sequence[Buffer], buffer: Buffer, excess: int) -> Iterator[_Remedy]:
    """Yields a remedy for each dimension of `buffer` that can give up `excess` bytes."""
    for dim in range(len(buffer.shape)):
        axis = _Axis(buffer, dim)
        tied, weight = _tied_axes(buffers, axis), 1.0
        if not tied:
            tied, weight = [axis], _UNTIED_PREFERENCE
        bytes_per_index = sum(other.bytes_per_index for other in tied)
        new_size = axis.size - math.ceil(excess / bytes_per_index) if bytes_per_index else 0

        strictest, obstacle = max(tied, key=lambda other: other.granule), ""
        if new_size >= strictest.granule:
            new_size -= new_size % strictest.granule
        elif new_size > 0 and axis.granule == 1 and strictest.granule == SUBLANES:
            obstacle = (
                f"; {strictest.buffer.name} ({format_shape(strictest.buffer.shape)}) holds it at "
                f"a multiple of {SUBLANES}, so first give that array a dimension of size 1 "
                "before its last"
            )
        else:
            continue

        text = f"shrink dimension {dim} of {buffer.name} from {axis.size} to {new_size} or less"
        if others := [other.buffer.name for other in tied if other.buffer is not buffer]:
            text += f", and with it {', '.join(others)}"
        yield _Remedy(weight * new_size / axis.size, text + obstacle)


def _tied_axes(buffers: Sequence[Buffer], axis: _Axis) -> list[_Axis]:
    """Returns the axes of this size that the same grid indices step through, itself among them.

    The list is empty if no grid index steps through `axis`.
    """
    stepped_by = _grid_dims(buffers, axis.buffer)[axis.dim]
    if not stepped_by:
        return []
    return [
        _Axis(buffer, dim)
        for buffer in buffers
        for dim, grid_dims in enumerate(_grid_dims(buffers, buffer))
        if grid_dims == stepped_by and buffer.shape[dim] == axis.size
    ]


def _grid_dims(buffers: Sequence[Buffer], buffer: Buffer) -> GridDims:
    """Returns the grid dimensions that step through each dimension of a buffer.

    Scratch with the shape of a window, as an accumulator has, is taken to follow that window.
    """
    rank = len(buffer.shape)
    if buffer.memref.role == Role.SCRATCH:
        for other in reversed(buffers):
            if other.memref.moves and other.shape[-rank:] == buffer.shape:
                return other.memref.grid_dims[-rank:]
    return buffer.memref.grid_dims or (frozenset(),) * rank


def advise_on_padding(buffers: Sequence[Buffer]) -> Iterator[AdviceJson]:
    """Yields an item for each large buffer that is mostly padding."""
    for buffer in buffers:
        if not buffer.logical_bytes or buffer.total_bytes < _NOTICEABLE_BYTES:
            continue
        growth = buffer.padded_bytes / buffer.logical_bytes
        if growth >= _WASTEFUL_GROWTH:
            yield make_advice(
                "padding",
                buffer.memref.location,
                message=f"{buffer.name} is padded {growth:.4g}-fold, "
                f"from {format_shape(buffer.shape)} to {format_shape(buffer.padded_shape)}",
                remedy="reshape or transpose the array so that its longest dimensions come last",
            )
