"""Barriers of every kind, fences, and the sharing of registers."""

from collections.abc import Iterator

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu.targets import LANES, MAX_THREADS
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import MBARRIER_BYTES, Space
from mosaic_opt.sim.gpu.barriers import Round, Until
from mosaic_opt.sim.gpu.clocks import Row
from mosaic_opt.sim.gpu.lanes import uniform
from mosaic_opt.sim.gpu.machine import MAX_REGISTERS
from mosaic_opt.sim.gpu.mbarrier import MAX_COUNT, MBarrier, PhaseWait
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, SCOPES, Execute, Instruction
from mosaic_opt.sim.gpu.races import Viewpoint
from mosaic_opt.sim.gpu.warp import Poll, Warp
from mosaic_opt.sim.values import Value

_NAMED_BARRIERS = 16
_MIN_REGISTERS = 24


# Named barriers, and the cluster's.


def _arrive(warp: Warp, number: Value, threads: Value | None) -> Round:
    if warp.machine.plan.threads % LANES == 0:
        warp.require_all_lanes()
    name = warp.number_in(number, "a barrier's number")
    expect(name < _NAMED_BARRIERS, f"uses barrier {name}, but a block has {_NAMED_BARRIERS}")
    count = None if threads is None else warp.number_in(threads, "a count of threads")
    if count is not None and (count % LANES or not 0 < count <= MAX_THREADS):
        message = f"has an arrival count of {count} threads, which must be a multiple of {LANES}"
        raise Fault(f"{message} up to {MAX_THREADS}", kind=Kind.SEMAPHORE)
    return warp.block.named_barrier(name).arrive(warp, count)


@INSTRUCTIONS.add("bar.sync", "bar.cta.sync", "barrier.sync", "barrier.cta.sync", operands="s?s")
def meet(instruction: Instruction) -> Execute:
    instruction.ignore("aligned")

    def execute(warp: Warp, number: Value, threads: Value | None = None) -> Blocking[None]:
        yield _arrive(warp, number, threads)

    return execute


@INSTRUCTIONS.add("bar.arrive", "barrier.arrive", operands="ss")
def arrive_and_go_on(instruction: Instruction) -> Execute:
    instruction.ignore("aligned")
    return _arrive


@INSTRUCTIONS.add("bar.red", "barrier.red", operands="dss?s")
def meet_and_vote(instruction: Instruction) -> Execute:
    count_votes = {"or": any, "and": all, "popc": sum}[instruction.match("or|and|popc")[0]]
    instruction.ignore("aligned", "pred", "u32")

    def execute(warp: Warp, number: Value, *rest: Value) -> Blocking[Value]:
        *threads, predicate = rest
        votes = warp.defined(predicate, "a vote") != 0
        round = _arrive(warp, number, next(iter(threads), None))
        round.votes += votes.tolist()
        yield round
        return uniform(int(count_votes(round.votes)), 32)  # type: ignore[operator]

    return execute


@INSTRUCTIONS.add("barrier.cluster.arrive")
def arrive_in_cluster(instruction: Instruction) -> Execute:
    is_relaxed = instruction.flag("relaxed")
    instruction.ignore("aligned", "release")

    def execute(warp: Warp) -> None:
        if warp.cluster_round is not None:
            message = "arrives on the cluster's barrier again, with no wait in between"
            raise Fault(message, kind=Kind.SEMAPHORE)
        warp.cluster_round = warp.cluster.barrier.arrive(warp, None, is_relaxed=is_relaxed)

    return execute


@INSTRUCTIONS.add("barrier.cluster.wait")
def wait_in_cluster(instruction: Instruction) -> Execute:
    instruction.ignore("aligned", "acquire")

    def execute(warp: Warp) -> Blocking[None]:
        round, warp.cluster_round = warp.cluster_round, None
        if round is None:
            message = "is in a deadlock: it waits on the cluster's barrier, but has not arrived"
            raise Fault(message, kind=Kind.DEADLOCK)
        yield round

    return execute


# mbarriers.


def _by_address(warp: Warp, address: Value) -> Iterator[tuple[int, Array]]:
    """Yields each address that the active lanes have, with those lanes."""
    lanes = warp.active.numbers
    addresses = warp.defined(address, "an mbarrier's address")[lanes]
    for distinct in dict.fromkeys(addresses.tolist()):
        yield distinct, lanes[addresses == distinct]


def _each_barrier(warp: Warp, address: Value, space: Space) -> Iterator[tuple[MBarrier, Array]]:
    for distinct, lanes in _by_address(warp, address):
        yield access.find_mbarrier(warp, distinct, space), lanes


def _total(warp: Warp, amount: Value, lanes: Array, role: str) -> int:
    return int(warp.defined(amount, role)[lanes].astype(np.uint32).sum(dtype=np.int64))


def _barrier_space(instruction: Instruction) -> Space:
    instruction.ignore(*SCOPES, "b64")
    return instruction.space()


@INSTRUCTIONS.add("mbarrier.init", operands="as")
def initialize(instruction: Instruction) -> Execute:
    space, origin = _barrier_space(instruction), instruction.op.origin("the mbarrier")

    def execute(warp: Warp, address: Value, count: Value) -> None:
        for distinct, lanes in _by_address(warp, address):
            region, offset = access.locate_one(
                warp, distinct, space, MBARRIER_BYTES, MBARRIER_BYTES
            )
            expect(region.block is warp.block, "must have its mbarrier in its own shared memory")
            arrivals = warp.number_in(count, "an arrival count", lanes[0])
            if arrivals > MAX_COUNT:
                message = f"has an arrival count of {arrivals:,}, and the most is {MAX_COUNT:,}"
                raise Fault(message, kind=Kind.SEMAPHORE)
            _retire(warp, offset)
            starts = np.array([offset])
            own = warp.access(writes=True, has_data=False, event="initializes an mbarrier in")
            region.memory.note(starts, MBARRIER_BYTES, own, Viewpoint(warp.known))
            opaque = warp.machine.poison.fill((1, MBARRIER_BYTES), 8, origin)
            region.memory.write(starts, MBARRIER_BYTES, opaque)
            name = f"the mbarrier at byte {offset:,} of {warp.block.name}"
            warp.block.mbarriers[offset] = MBarrier(warp, name, offset, arrivals)
            warp.unpublished_barriers.append(warp.block.mbarriers[offset])

    return execute


def _retire(warp: Warp, offset: int) -> None:
    old = warp.block.mbarriers.pop(offset, None)
    if old and (fault := old.find_wrong_bytes()):
        warp.machine.report(fault)


@INSTRUCTIONS.add("mbarrier.inval", operands="a")
def invalidate(instruction: Instruction) -> Execute:
    space = _barrier_space(instruction)

    def execute(warp: Warp, address: Value) -> None:
        for distinct, _ in _by_address(warp, address):
            access.find_mbarrier(warp, distinct, space)
            _retire(warp, access.shared_offset(distinct))

    return execute


@INSTRUCTIONS.add("mbarrier.arrive", operands="da?s")
def arrive(instruction: Instruction) -> Execute:
    """Each lane arrives. The result, for a later `test_wait`, is the number of the phase."""
    space, expects = _barrier_space(instruction), instruction.flag("expect_tx")
    is_relaxed, must_not_complete = instruction.flag("relaxed"), instruction.flag("noComplete")
    instruction.ignore("release")
    instruction.require(len(instruction.statement.operands) == 3 or not expects)

    def execute(warp: Warp, address: Value, amount: Value | None = None) -> Value:
        barriers = list(_each_barrier(warp, address, space))  # The clock must cover these accesses.
        clock, phases = warp.release(is_relaxed=is_relaxed), np.zeros(LANES, np.uint64)
        for barrier, lanes in barriers:
            count, phases[lanes] = lanes.size, barrier.phase
            if amount is not None and expects:
                barrier.expect(warp, _total(warp, amount, lanes, "a count of bytes"))
            elif amount is not None:
                count = _total(warp, amount, lanes, "an arrival count")
            barrier.arrive(warp, count, clock)
            if must_not_complete and barrier.phase != phases[lanes[0]]:
                message = f"completes a phase of {barrier.name} with an arrival that must not"
                raise Fault(message, kind=Kind.SEMAPHORE)
        return Value(phases)

    return execute


@INSTRUCTIONS.add("mbarrier.expect_tx", "mbarrier.complete_tx", operands="as")
def count_bytes(instruction: Instruction) -> Execute:
    space, expects = _barrier_space(instruction), instruction.opcode.endswith("expect_tx")
    instruction.ignore("relaxed")

    def execute(warp: Warp, address: Value, amount: Value) -> None:
        for barrier, lanes in _each_barrier(warp, address, space):
            total = _total(warp, amount, lanes, "a count of bytes")
            if expects:
                barrier.expect(warp, total)
            else:
                barrier.complete_bytes(warp, total, job=None)

    return execute


def _awaited(warp: Warp, address: Value, space: Space, phase: Value) -> tuple[MBarrier, int]:
    """Returns a barrier of the warp's own block, and the parity that it waits for."""
    number = warp.number_in(address, "an mbarrier's address")
    barrier = access.find_mbarrier(warp, number, space)
    if barrier is not warp.block.mbarriers.get(access.shared_offset(number)):
        message = f"waits on {barrier.name}, but must wait only on those of its own block"
        raise Fault(message, kind=Kind.SEMAPHORE)
    return barrier, warp.number_in(phase, "a parity") & 1


@INSTRUCTIONS.add("mbarrier.wait.parity", operands="as")
def wait(instruction: Instruction) -> Execute:
    space = _barrier_space(instruction)

    def execute(warp: Warp, address: Value, parity: Value) -> Blocking[None]:
        yield PhaseWait(*_awaited(warp, address, space, parity))

    return execute


@INSTRUCTIONS.add("mbarrier.test_wait", "mbarrier.try_wait", operands="das?s")
def test(instruction: Instruction) -> Execute:
    """The other warps go first, so that a test has a fair chance to pass."""
    space, is_relaxed = _barrier_space(instruction), instruction.flag("relaxed")
    instruction.ignore("parity", "acquire")

    def execute(warp: Warp, address: Value, phase: Value, *timeout: Value) -> Blocking[Value]:
        barrier, parity = _awaited(warp, address, space, phase)
        yield Until(warp.machine.changes, lambda: True, "polls", lets_others_go=True)
        if has_passed := barrier.has_passed(parity):
            barrier.acquire(warp, is_relaxed=is_relaxed)
        else:
            warp.poll = Poll(f"phase {barrier.phase} of {barrier.name}", is_global=False)
        return uniform(has_passed, 1)

    return execute


# Fences.


@INSTRUCTIONS.add("fence", "membar")
def fence(instruction: Instruction) -> Execute:
    """It gives the atomics before it, or after it, their order."""
    order = instruction.choice("acquire", "release", "acq_rel", "sc")
    instruction.ignore(*SCOPES, "gl")

    def execute(warp: Warp) -> None:
        if order != "release" and warp.acquirable:
            warp.known.learn(warp.acquirable)
        if order != "acquire":
            warp.releasable = warp.release()

    return execute


@INSTRUCTIONS.add("fence.mbarrier_init.release.cluster")
def publish_barriers(instruction: Instruction) -> Execute:
    def execute(warp: Warp) -> None:
        while warp.unpublished_barriers:
            warp.unpublished_barriers.pop().is_published = True

    return execute


@INSTRUCTIONS.add("fence.proxy.async", "fence.proxy.async::generic")
def proxy_fence(instruction: Instruction) -> Execute:
    """Only shared memory needs one here, so a fence for global memory alone does nothing."""
    is_for_shared = instruction.space() != Space.GLOBAL
    instruction.ignore("sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    instruction.ignore("acquire", "release", "cluster")
    return lambda warp: warp.known.fence(Row.PROXY, warp.number) if is_for_shared else None


# Registers.


@INSTRUCTIONS.add("setmaxnreg", operands="s")
def set_registers(instruction: Instruction) -> Execute:
    """Asking for more waits until other warps of the block have given up enough."""
    increases = instruction.match("inc|dec")[0] == "inc"
    instruction.ignore("sync", "aligned", "u32")

    def execute(warp: Warp, amount: Value) -> Blocking[None]:
        warp.require_all_lanes()
        count, block = warp.number_in(amount, "a count of registers"), warp.block
        rule = f"which must be a multiple of 8 from {_MIN_REGISTERS} to {MAX_REGISTERS}"
        is_valid = count % 8 == 0 and _MIN_REGISTERS <= count <= MAX_REGISTERS
        expect(is_valid, f"asks for {count} registers, {rule}")
        needed = count - warp.registers
        if increases and needed > 0:
            description = f"waits for {needed} more registers a thread, which no warp gives up"
            yield Until(block.registers_freed, lambda: block.free_registers >= needed, description)
        elif needed > 0:
            return
        block.free_registers -= needed
        warp.registers = count
        if needed < 0:
            warp.scheduler.notify(block.registers_freed)

    return execute
