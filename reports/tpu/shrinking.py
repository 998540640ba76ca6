"""Which buffer to shrink and by how much, and which are mostly padding."""

import math
from collections.abc import Iterator, Sequence

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.reports.tpu.memory import FITS, MIB, Buffer
from mosaic_opt.reports.tpu.subject import Record, advice

_WASTEFUL, _NOTICEABLE = 4, 64 << 10
_SMEM_RESERVE = 4096


def size(count: float) -> str:
    for unit, scale in ("GiB", 1 << 30), ("MiB", MIB), ("KiB", 1 << 10):
        if count >= scale:
            return f"{count / scale:.3f}".rstrip("0").rstrip(".") + f" {unit}"
    return f"{count:.0f} B"


def dims(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _grid_dims(found: Sequence[Buffer], buffer: Buffer) -> tuple[frozenset[int], ...]:
    """Scratch with the shape of a window, as an accumulator has, is taken to follow that."""
    rank = len(buffer.shape)
    alike = (
        each.operand.grid_dims[-rank:]
        for each in reversed(found)
        if each.operand.moves and each.shape[-rank:] == buffer.shape
    )
    own = buffer.operand.grid_dims or (frozenset(),) * rank
    return next(alike, own) if buffer.operand.role == "scratch" else own


def _tied(found: Sequence[Buffer], buffer: Buffer, dim: int) -> list[tuple[Buffer, int]]:
    """The dimensions that the same grid index steps through: one block size, in effect."""
    steps = _grid_dims(found, buffer)[dim]
    return [
        (other, i)
        for other in found
        for i, own in enumerate(_grid_dims(found, other))
        if own and own == steps and other.shape[i] == buffer.shape[dim]
    ]


def _step(buffer: Buffer, dim: int) -> int:
    """What Pallas wants a block's size to be a multiple of."""
    return {1: LANES, 2: SUBLANES}.get(len(buffer.shape) - dim, 1)


def _ways(found: Sequence[Buffer], buffer: Buffer, excess: int) -> Iterator[tuple[float, str]]:
    """Each with how much of the block it keeps. One that changes the grid counts for less."""
    for dim, length in enumerate(buffer.shape):
        ties, weight = _tied(found, buffer, dim), 1.0
        if not ties:
            ties, weight = [(buffer, dim)], 0.2
        each_row = sum(other.total / other.padded[i] for other, i in ties)
        most = length - math.ceil(excess / each_row) if each_row else 0
        holder, axis = max(ties, key=lambda tie: _step(*tie))
        step, obstacle = _step(holder, axis), ""
        if most >= step:
            most -= most % step
        elif most > 0 and _step(buffer, dim) == 1 and step == SUBLANES:
            obstacle = (
                f"; {holder.operand.name} ({dims(holder.shape)}) holds it at a multiple of "
                f"{SUBLANES}, so first give that array a dimension of size 1 before its last"
            )
        else:
            continue
        others = [other.operand.name for other, _ in ties if other is not buffer]
        together = f", and with it {', '.join(others)}" * bool(others)
        way = f"shrink dimension {dim} of {buffer.operand.name} from {length} to {most} or less"
        yield weight * most / length, way + together + obstacle


def to_fit(found: Sequence[Buffer], memory: Record) -> Iterator[Record]:
    for space in ("vmem", "smem"):
        totals, own = memory[space], [each for each in found if each.operand.space == space]
        if totals["verdict"] == FITS or not own:
            continue
        spills = memory["spills"]["likely_bytes"] if space == "vmem" and memory["spills"] else 0
        needed = totals["total_bytes"] + spills + _SMEM_RESERVE * (space == "smem")
        largest, excess = max(own, key=lambda each: each.total), needed - totals["limit_bytes"]
        # Spills shrink with the blocks, so the buffers need give up only their share.
        ways = _ways(
            own, largest, math.ceil(excess * totals["total_bytes"] / needed) if spills else excess
        )
        remedies = [
            max(ways, default=(0, f"shrink several buffers, {largest.operand.name} first"))[1]
        ]
        if space == "smem":
            remedies.append("or keep it in HBM, and copy in the part that a step needs")
        elif needed <= totals["capacity_bytes"]:
            mib = min(math.ceil((needed + spills / 2) / MIB), totals["capacity_bytes"] // MIB)
            remedies.append(f"or set vmem_limit_bytes to {mib} MiB")
        message = (
            f"{space.upper()} {totals['verdict']}: {size(totals['total_bytes'])} of buffers"
            f"{f' and about {size(spills)} of spills' * bool(spills)}, "
            f"against {size(totals['limit_bytes'])}"
        )
        yield advice("too_large", largest.operand.location, message, "; ".join(remedies))


def padding(found: Sequence[Buffer]) -> Iterator[Record]:
    for each in found:
        logical, padded = each.bytes_of(each.shape), each.bytes_of(each.padded)
        if logical and padded >= _WASTEFUL * logical and each.total >= _NOTICEABLE:
            yield advice(
                "padding",
                each.operand.location,
                f"{each.operand.name} is padded {padded / logical:.4g}-fold, "
                f"from {dims(each.shape)} to {dims(each.padded)}",
                "reshape or transpose the array so that its longest dimensions come last",
            )
