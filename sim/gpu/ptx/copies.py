"""Asynchronous copies that need no descriptor, the waits for copies, and work stealing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.sim.concurrency.races import ATOMIC
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import Region, Space
from mosaic_opt.sim.gpu.lanes import from_bytes, to_bytes
from mosaic_opt.sim.gpu.machine import Block
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.ptx.instruction import (
    INSTRUCTIONS,
    SCOPES,
    Execute,
    Instruction,
    PtxType,
    as_list,
)
from mosaic_opt.sim.gpu.ptx.loads import REDUCTIONS, Combine, pack_bytes, reduction, update_in_turn
from mosaic_opt.sim.gpu.queues import Groups, Job
from mosaic_opt.sim.gpu.races import Viewpoint
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value

ON_ITS_BARRIER = "on its mbarrier"
ON_ITS_GROUP = "for its group, as plgpu.wait_smem_to_gmem does"
COMPLETES_BYTES = "mbarrier::complete_tx::bytes"


class Pieces(NamedTuple):
    """One side of a copy."""

    memory: Memory
    starts: Array


class Reduction(NamedTuple):
    """How a copy combines its elements, of some width, with those that are there."""

    combine: Combine
    width: int


def start_copy(
    warp: Warp,
    source: Pieces | Value,
    target: Pieces,
    piece: int,
    *,
    awaited_by: str,
    is_generic: bool = False,
    inside: Array | None = None,
    reduction: Reduction | None = None,
) -> Job:
    """Starts a copy from memory, or of some bytes. The caller says who waits for it.

    With `inside`, the source has only those of the target's pieces, and the others get zeros.
    """
    view, moment = Viewpoint(warp.known, is_async=not is_generic), warp.moment()
    is_global = target.memory in warp.machine.buffers.values()

    if profile := warp.machine.options.profile:
        for side in source, target:
            if isinstance(side, Pieces) and side.memory in warp.machine.buffers.values():
                memory = side.memory.name, side.memory.size
                profile.note_global(warp.site, memory, side.starts, piece, writes=side is target)

    def fetch() -> Value:
        if isinstance(source, Value):
            return source
        data = source.memory.read(source.starts, piece)
        return data if inside is None else data.move(lambda found: _among_zeros(found, inside))

    def land() -> None:
        data = fetch()
        if reduction:
            data = _combine(target, piece, data, reduction)
        else:
            target.memory.write(target.starts, piece, data)
        if is_global:
            access.note_global_store(warp, target.memory, data, moment)

    write = warp.access(
        writes=True,
        ends_now=False,
        awaited_by=awaited_by,
        needs_proxy_fence=is_generic,
        group=ATOMIC if reduction else None,
    )
    accesses = [write]
    if isinstance(source, Pieces):
        read = warp.access(writes=False, ends_now=False, awaited_by=awaited_by)
        read.may_outlive_block = is_global and not warp.machine.options.strict_ordering
        source.memory.note(source.starts, piece, read, view)
        accesses.append(read)
    job = write.settle = Job(land, accesses)
    target.memory.note(target.starts, piece, write, view, fetch)
    warp.effects += 1
    warp.scheduler.note_choice()
    warp.scheduler.start_transfer(job)
    return job


def _among_zeros(found: Array, inside: Array) -> Array:
    whole = np.zeros((*inside.shape, found.shape[-1]), found.dtype)
    whole[inside] = found
    return whole


def _combine(target: Pieces, piece: int, data: Value, reduction: Reduction) -> Value:
    """Combines bytes with those in memory, and returns what is then there."""
    combine, width = reduction
    new, starts = from_bytes(data.reshape((-1, piece)), width), target.starts.reshape(-1, 1)

    def update(old: Value, rows: Array) -> Value:
        return to_bytes(combine(from_bytes(old, width), new[rows]), width)

    update_in_turn(target.memory, starts, piece, update, np.arange(len(starts)))
    return target.memory.read(starts, piece)


def read_reduction(instruction: Instruction) -> Reduction:
    name, type = instruction.choice(*REDUCTIONS), instruction.type()
    instruction.ignore("noftz")
    combine = reduction(name, type) if name else None
    if combine is None:
        raise instruction.unknown()
    return Reduction(combine, type.element.width)


def receivers(warp: Warp, region: Region, mask: int | None) -> Sequence[Block]:
    """Returns the blocks that a copy goes to: those of a multicast mask, or else its address's."""
    blocks = warp.cluster.blocks
    expect(region.block, f"must copy into shared memory, and not into {region.memory.name}")
    if mask is None:
        return [region.block] if region.block else []
    mask &= 0xFFFF
    expect(0 < mask < 1 << len(blocks), f"has the mask {mask:#x}, for a cluster of {len(blocks)}")
    return [block for block in blocks if mask >> block.rank & 1]


# Copies by single threads.


@INSTRUCTIONS.add("cp.async", operands="aas?s")
def copy(instruction: Instruction) -> Execute:
    """A last operand of 0 has it read nothing, and write zeros."""
    instruction.require(instruction.space() == Space.SHARED and instruction.space() == Space.GLOBAL)
    instruction.ignore("ca", "cg")

    def execute(warp: Warp, target: Value, source: Value, size: Value, *used: Value) -> None:
        count, outer = warp.number_in(size, "a size"), warp.active
        expect(count in (4, 8, CHUNK), f"copies {count} bytes, which must be 4, 8 or {CHUNK}")
        lengths = warp.defined(used[0], "a size") if used else np.full(LANES, count)
        expect(np.isin(lengths[outer.numbers], (0, count)).all(), "copies part of its bytes")
        for region, lanes, starts, piece in list(
            access.locate(warp, target, Space.SHARED, count, count)
        ):
            places = np.zeros((LANES, 1), np.int64)
            places[lanes] = starts
            warp.active = outer.where(np.isin(np.arange(LANES), lanes) & (lengths != 0))
            sources = [
                (Pieces(part.region.memory, part.starts), part.lanes)
                for part in access.locate(warp, source, Space.GLOBAL, count, count)
            ]
            if (empty := lanes[lengths[lanes] == 0]).size:
                sources.append((Value(np.zeros((empty.size, count), np.uint8)), empty))  # type: ignore[arg-type]
            for data, own in sources:
                side = Pieces(region.memory, places[own])
                job = start_copy(
                    warp, data, side, piece, awaited_by="for its group", is_generic=True
                )
                warp.copies.add(job)
        warp.active = outer

    return execute


@INSTRUCTIONS.add("cp.async.mbarrier.arrive", operands="a")
def arrive_after_copies(instruction: Instruction) -> Execute:
    space, is_counted = instruction.space(), instruction.flag("noinc")
    instruction.ignore("b64")

    def execute(warp: Warp, address: Value) -> None:
        barrier = access.find_mbarrier(
            warp, warp.number_in(address, "an mbarrier's address"), space
        )
        jobs, count = warp.copies.unfinished, warp.active.numbers.size

        def land() -> None:
            for job in jobs:
                job()

        if not is_counted:
            barrier.expect_arrivals(count)
        together = Job(land, [own for job in jobs for own in job.accesses])
        barrier.arrive(warp, count, warp.release(is_relaxed=True), together)

    return execute


@INSTRUCTIONS.add("st.async", "red.async", operands="ava")
def store_to_peer(instruction: Instruction) -> Execute:
    """Each lane's bytes complete on a barrier of the block that they go to."""
    stated = next(filter(None, map(PtxType.named, instruction.modifiers)), None)
    combining = read_reduction(instruction) if instruction.opcode == "red.async" else None
    type = stated if combining else instruction.type()
    instruction.require(type and instruction.flag(COMPLETES_BYTES))
    instruction.require(instruction.number(r"v([24])", default=1) == instruction.length(1))
    instruction.ignore(*SCOPES, "weak", "relaxed")
    space = instruction.space()

    def execute(warp: Warp, address: Value, values: Value | list[Value], barrier: Value) -> None:
        data = pack_bytes(as_list(values), type.width)  # type: ignore[union-attr]
        size = data.shape[1]
        for region, lanes, starts, piece in access.locate(warp, address, space, size, size):
            number = warp.number_in(barrier, "an mbarrier's address", lanes[0])
            own = access.find_region(warp, number, space).block
            expect(own is region.block, "must have its mbarrier in the block that it stores to")
            job = start_copy(
                warp,
                data[lanes],
                Pieces(region.memory, starts),
                piece,
                awaited_by=ON_ITS_BARRIER,
                is_generic=True,
                reduction=combining,
            )
            access.find_mbarrier(warp, number, space).complete_bytes(warp, size * lanes.size, job)

    return execute


# Bulk copies of plain bytes.


@INSTRUCTIONS.add("cp.async.bulk", "cp.reduce.async.bulk", operands="aas?as")
def copy_bytes(instruction: Instruction) -> Execute:
    spaces = instruction.space(), instruction.space()
    combining = read_reduction(instruction) if "reduce" in instruction.opcode else None
    has_barrier = instruction.flag(COMPLETES_BYTES)
    has_mask = instruction.flag("multicast::cluster")
    instruction.require(has_barrier != instruction.flag("bulk_group"))
    instruction.require(len(instruction.statement.operands) == 3 + has_barrier + has_mask)

    def start(
        warp: Warp, to: int, at: int, size: int, barrier: int | None = None, mask: int | None = None
    ) -> None:
        expect(size % CHUNK == 0, f"copies {size} bytes, which must be a multiple of {CHUNK}")
        if not size:  # JAX does this for a block that lies wholly outside its array.
            return
        target, first_written = access.locate_one(warp, to, spaces[0], size, CHUNK)
        source, first_read = access.locate_one(warp, at, spaces[1], size, CHUNK)
        offsets = np.arange(0, size, CHUNK)

        def copy_to(memory: Memory, awaited_by: str) -> Job:
            read = Pieces(source.memory, first_read + offsets)
            written = Pieces(memory, first_written + offsets)
            return start_copy(
                warp, read, written, CHUNK, awaited_by=awaited_by, reduction=combining
            )

        if barrier is None:
            warp.bulk_copies.add(copy_to(target.memory, ON_ITS_GROUP))
            return
        for block in receivers(warp, target, mask):
            own = access.mbarrier_of(warp, block, access.shared_offset(barrier))
            own.complete_bytes(warp, size, copy_to(block.shared, ON_ITS_BARRIER))

    def execute(warp: Warp, *operands: Value) -> None:
        for lane in warp.active.numbers:
            start(warp, *(warp.number_in(operand, "an operand", lane) for operand in operands))

    return execute


# Groups.

_QUEUES: dict[str, Callable[[Warp], Groups]] = {
    "cp.async": lambda warp: warp.copies,
    "cp.async.bulk": lambda warp: warp.bulk_copies,
}


@INSTRUCTIONS.add(*(f"{name}.commit_group" for name in _QUEUES))
def commit(instruction: Instruction) -> Execute:
    queue_of = _QUEUES[instruction.opcode.rpartition(".")[0]]
    return lambda warp: queue_of(warp).commit()


@INSTRUCTIONS.add(*(f"{name}.wait_group" for name in _QUEUES), operands="s")
def wait(instruction: Instruction) -> Execute:
    """With `.read`, it proves only that the sources have been read."""
    queue_of, only_reads = _QUEUES[instruction.opcode.rpartition(".")[0]], instruction.flag("read")

    def execute(warp: Warp, newest: Value) -> None:
        count = warp.number_in(newest, "a count of groups")
        queue_of(warp).wait(count, warp.now(), only_reads=only_reads)

    return execute


@INSTRUCTIONS.add("cp.async.wait_all")
def wait_for_all(instruction: Instruction) -> Execute:
    def execute(warp: Warp) -> None:
        warp.copies.commit()
        warp.copies.wait(0, warp.now())

    return execute


# Work stealing. The answer is opaque to the kernel. Ours is four words: x, y, z, and a flag.


@INSTRUCTIONS.add("clusterlaunchcontrol.try_cancel.async", operands="aa")
def try_cancel(instruction: Instruction) -> Execute:
    space, is_for_all = instruction.space(), instruction.flag("multicast::cluster::all")
    instruction.ignore(COMPLETES_BYTES, "b128")

    def execute(warp: Warp, address: Value, barrier: Value) -> None:
        machine, cluster = warp.machine, warp.cluster
        for lane in warp.active.numbers:
            if warp.failed_cancel:
                notes = [warp.failed_cancel.note("saw that")]
                raise Fault("tries to cancel a cluster after it has seen an attempt fail", notes)
            number = warp.number_in(address, "an address", lane)
            _, offset = access.locate_one(warp, number, space, CHUNK, CHUNK)
            taken = machine.cancel_another()
            words = np.array([*taken, 1] if taken else [0] * 4, np.uint32)
            barrier_offset = access.shared_offset(warp.number_in(barrier, "an address", lane))
            for block in cluster.blocks if is_for_all else [warp.block]:
                answer = Value(words.view(np.uint8))
                place = Pieces(block.shared, np.array([offset]))
                job = start_copy(warp, answer, place, CHUNK, awaited_by=ON_ITS_BARRIER)
                access.mbarrier_of(warp, block, barrier_offset).complete_bytes(warp, CHUNK, job)

    return execute


@INSTRUCTIONS.add("clusterlaunchcontrol.query_cancel.is_canceled.pred.b128", operands="ds")
def was_cancelled(instruction: Instruction) -> Execute:
    def execute(warp: Warp, answer: Value) -> Value:
        flag = _words_of(answer)[:, 3]
        if flag.shadow is None and not flag.bits[warp.active.numbers].any():
            warp.failed_cancel = warp.moment()
        return flag

    return execute


@INSTRUCTIONS.add("clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128", operands="ds")
def cancelled_block(instruction: Instruction) -> Execute:
    instruction.require(instruction.length(0) == 4)
    return lambda warp, answer: [_words_of(answer)[:, word] for word in range(4)]


def _words_of(answer: Value) -> Value:
    expect(answer.shape == (LANES, CHUNK), "must have an answer that was loaded as a b128")
    return from_bytes(answer, 32)
