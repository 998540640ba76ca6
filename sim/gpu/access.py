"""A warp's loads and stores: from the address in each lane to the bytes of some memory."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.targets import LANES, RESERVED_SHARED_BYTES
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment
from mosaic_opt.sim.gpu.machine import Block
from mosaic_opt.sim.gpu.mbarrier import MBarrier
from mosaic_opt.sim.gpu.memory import BUFFER_SHIFT, LOCAL_WINDOW, RANK_SHIFT, SHARED_WINDOW, Memory
from mosaic_opt.sim.gpu.races import GpuAccess, Viewpoint
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.values import TRACKED_WIDTH, Value, place

MBARRIER_BYTES = 8
_HALF_WINDOW = 1 << (BUFFER_SHIFT - 1)
"""An address belongs to the nearest buffer, so that one just before a buffer is named by it."""


class Space(IntEnum):
    """An address space, by NVVM's number for it."""

    GENERIC = 0
    GLOBAL = 1
    SHARED = 3
    LOCAL = 5
    CLUSTER = 7


class Region(NamedTuple):
    """The memory that an address is in, and the address of its first byte."""

    memory: Memory
    base: int
    block: Block | None = None
    """Its owner, if it is shared memory."""


class Part(NamedTuple):
    """The share of an access that goes to one memory."""

    region: Region
    lanes: Array
    starts: Array
    """The pieces of each of those lanes: (lanes, pieces)."""
    piece: int


def find_region(warp: Warp, address: int, space: Space) -> Region:
    window = (address + _HALF_WINDOW) >> BUFFER_SHIFT << BUFFER_SHIFT
    if space == Space.SHARED:
        return Region(warp.block.shared, warp.block.shared_address, warp.block)
    if space == Space.CLUSTER or window == SHARED_WINDOW:
        rank, blocks = (address - window) >> RANK_SHIFT, warp.cluster.blocks
        if not 0 <= rank < len(blocks):
            problem = f"it names block {rank} of a cluster of {len(blocks)}"
            raise Fault(f"is out of bounds of its cluster: {problem}", kind=Kind.BOUNDS)
        return Region(blocks[rank].shared, window + blocks[rank].shared_address, blocks[rank])
    if window == LOCAL_WINDOW:
        return Region(warp.local, window)
    if (memory := warp.machine.buffers.get(window >> BUFFER_SHIFT)) is None:
        raise Fault(f"is out of bounds: {address:#x} is in no buffer", kind=Kind.BOUNDS)
    return Region(memory, window)


def out_of_bounds(name: str, size: int, first: int, count: int) -> Fault:
    span = f"bytes {first:,} to {first + count - 1:,} of {size:,}"
    return Fault(f"is out of bounds of {name}: it uses {span}", kind=Kind.BOUNDS)


def require_alignment(offset: int, alignment: int, what: str) -> None:
    if offset % alignment:
        raise Fault(f"uses {what} at byte {offset:,}, which must be a multiple of {alignment}")


def locate_one(
    warp: Warp, address: int, space: Space, size: int, alignment: int
) -> tuple[Region, int]:
    """Returns the memory and the offset of the bytes at one address."""
    region = find_region(warp, address, space)
    offset = address - region.base
    if not 0 <= offset <= region.memory.size - size:
        raise out_of_bounds(region.memory.name, region.memory.size, offset, size)
    require_alignment(offset, alignment, region.memory.name)
    return region, offset


def locate(warp: Warp, address: Value, space: Space, size: int, alignment: int) -> Iterator[Part]:
    """Yields the parts of an access by the active lanes. Those out of bounds are reported."""
    lanes = warp.active.numbers
    addresses = warp.defined(address, "an address").astype(np.int64)
    if not warp.active.is_all:
        addresses = addresses[lanes]
    while lanes.size:
        region = find_region(warp, int(addresses[0]), space)
        is_local = region.base == LOCAL_WINDOW
        limit = warp.machine.local_bytes if is_local else region.memory.size
        offsets = addresses - region.base
        inside = offsets.view(np.uint64) <= max(limit - size, 0)
        if limit < size or not inside[0]:
            warp.machine.report(out_of_bounds(region.memory.name, limit, int(offsets[0]), size))
            lanes, addresses = lanes[1:], addresses[1:]
            continue
        own, rest = lanes, lanes[:0]
        if not inside.all():
            own, offsets, rest, addresses = (
                lanes[inside], offsets[inside], lanes[~inside], addresses[~inside],
            )  # fmt: skip
        combined = int(np.bitwise_or.reduce(offsets))
        if combined % alignment:
            require_alignment(
                int(offsets[offsets % alignment != 0][0]), alignment, region.memory.name
            )
        combined |= size | CHUNK
        piece = combined & -combined
        starts = (offsets + own * limit if is_local else offsets)[:, np.newaxis]
        yield Part(
            region, own, starts + np.arange(0, size, piece) if piece < size else starts, piece
        )
        lanes = rest


def generic_access(warp: Warp, region: Region, *, writes: bool, **details: Any) -> GpuAccess:
    """Returns a load or a store that goes through the generic proxy."""
    needs_fence = region.block is not None and (writes or warp.machine.options.strict_ordering)
    return warp.access(writes=writes, needs_proxy_fence=needs_fence, **details)


def count(warp: Warp, part: Part, size: int, *, writes: bool) -> None:
    """Tells a profile of an access. One of over 16 bytes takes several instructions."""
    (region, lanes, starts, piece), profile = part, warp.machine.options.profile
    if not profile or region.base == LOCAL_WINDOW:
        return
    width, is_shared = math.gcd(size, CHUNK), region.block is not None
    for first in range(0, size, width):
        profile.note_instruction(warp.site, lanes, starts[:, 0] + first, width, is_shared=is_shared)
        profile.counts[warp.site]["store" if writes else "load"] += 1
    if not is_shared:
        memory = region.memory.name, region.memory.size
        profile.note_global(warp.site, memory, starts, piece, writes=writes)


def load(warp: Warp, address: Value, space: Space, size: int, alignment: int) -> Value:
    """Returns the bytes that each lane reads: (lanes, size)."""
    result = None
    for part in locate(warp, address, space, size, alignment):
        count(warp, part, size, writes=False)
        region, lanes, starts, piece = part
        memory = region.memory
        if memory.history and memory.keeps_reads:
            memory.note(
                starts, piece, generic_access(warp, region, writes=False), Viewpoint(warp.known)
            )
        data = memory.read(starts, piece).reshape((-1, size))
        if lanes.size == LANES:
            return data
        result = place(data, lanes, result or _unread(warp, size))
    return result or _unread(warp, size)


def _unread(warp: Warp, size: int) -> Value:
    """Returns what a load starts from. An active lane keeps it only if it is out of bounds."""
    origin = Origin("a load that is out of bounds", warp.site)
    zeros = Value(np.zeros((LANES, size), np.uint8))
    return warp.machine.poison.keep(~warp.active.mask[:, np.newaxis], zeros, 8, origin)


def store(warp: Warp, address: Value, space: Space, data: Value, alignment: int) -> None:
    """Stores each lane's bytes, which have the shape (lanes, size)."""
    for part in locate(warp, address, space, data.shape[1], alignment):
        count(warp, part, data.shape[1], writes=True)
        region, lanes, starts, piece = part
        memory, own = region.memory, data if lanes.size == LANES else data[lanes]
        if region.base == LOCAL_WINDOW:
            warp.effects += memory.read(starts, piece).bits.tobytes() != own.bits.tobytes()
            memory.write(starts, piece, own)
            continue
        warp.effects += 1
        access = generic_access(warp, region, writes=True)
        memory.note(starts, piece, access, Viewpoint(warp.known), lambda own=own: own)  # type: ignore[misc]
        memory.write(starts, piece, own)
        if region.block is None:
            note_global_store(warp, memory, own)
        if lanes.size > 1:
            _check_lanes_agree(warp, memory, memory.read(starts, piece).reshape(own.shape), own)


def note_global_store(
    warp: Warp, memory: Memory, data: Value | None, moment: Moment | None = None
) -> None:
    """Remembers the stores that a message about a buffer may have to name."""
    where = moment or warp.moment()
    warp.machine.first_writes.setdefault(memory, where)
    if data is not None and data.shadow is not None:
        for origin in np.unique(data.shadow >> TRACKED_WIDTH).tolist():
            warp.machine.undefined_stores[origin] = where


def _check_lanes_agree(warp: Warp, memory: Memory, stored: Value, data: Value) -> None:
    if stored.bits.tobytes() == data.bits.tobytes():
        return
    if ((stored.bits != data.bits) & (data.full_shadow() == 0)).any():
        message = f"writes {memory.name} in a data race among its own lanes"
        note = "two of them store different values at one address"
        warp.report_race(Fault(message, [(None, note)], kind=Kind.RACE))


def find_mbarrier(warp: Warp, address: int, space: Space) -> MBarrier:
    """Returns the mbarrier at an address, and checks that the warp may use it by now."""
    region, offset = locate_one(warp, address, space, MBARRIER_BYTES, MBARRIER_BYTES)
    if region.block is None:
        raise Fault(f"must have its mbarrier in shared memory, and not in {region.memory.name}")
    return mbarrier_of(warp, region.block, offset)


def mbarrier_of(warp: Warp, block: Block, offset: int) -> MBarrier:
    barrier = block.mbarriers.get(offset)
    if barrier is None:
        message = f"uses an mbarrier at byte {offset:,} of {block.shared.name}, which is undefined"
        remedy = "nothing has initialized it, or no barrier lies between that and this"
        raise Fault(message, [(None, remedy)], kind=Kind.SEMAPHORE)
    barrier.check_initialized_for(warp)
    if block is not warp.block:  # The other block must not have exited.
        access = warp.access(writes=False)
        view = Viewpoint(warp.known, ends_life=True)
        block.shared.note(np.array([offset]), MBARRIER_BYTES, access, view)
    return barrier


def shared_offset(address: int) -> int:
    """Returns the offset of a shared address in its own block's dynamic memory."""
    return address % (1 << RANK_SHIFT) - RESERVED_SHARED_BYTES
