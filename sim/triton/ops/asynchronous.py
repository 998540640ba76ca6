"""Copies and dots that run until a wait retires them, and mbarriers.

Each does its work at once, and keeps its memory until that wait. Any access in between is reported,
so no result depends on when the hardware would do it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.dialects.triton.encodings import pointee_bytes, tensor_of
from mosaic_opt.layout.triton.linear import SEVERAL
from mosaic_opt.mlir.dialects import ttg, ttng
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.triton.ops.atomics import apply_atomically, block_update
from mosaic_opt.sim.triton.ops.memory import block_finder, find_parts, padding
from mosaic_opt.sim.triton.ops.numbers import multiplier
from mosaic_opt.sim.triton.ops.shared import threads_of
from mosaic_opt.sim.triton.program import Copy, Mbarrier, Program
from mosaic_opt.sim.triton.shared_memory import Buffer, Job
from mosaic_opt.sim.triton.types import Descriptor, read_element
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_TOKEN = "token"
_LEADER = 0
"""The one thread that works on an mbarrier, and that starts TMA's copies."""


def _start(op: Op, buffer: Buffer, threads: Any, *, writes: bool, wait: str) -> Job:
    return buffer.memory.start(Job(buffer, threads, writes, op.site, wait))


@RULES.add("ttg.async_copy_global_to_local")
def copy(op: Op[ttg.AsyncCopyGlobalToLocalOp]) -> Compute:
    view, size, threads = op.view, pointee_bytes(op.view.src), threads_of(op.view.src)
    zeros = Value(np.zeros(op.operands[0].shape, f"u{size}"))

    def compute(frame: Frame[Program], pointers: Value, buffer: Buffer, mask: Value | None) -> str:
        program = frame.agent
        parts = find_parts(op, program, pointers, mask, size)
        job = _start(op, buffer, threads, writes=True, wait="ttg.async_wait")
        buffer.memory.write(buffer, program.load(parts, size, zeros))
        program.copy_groups[-1].append(Copy(job, [part for part in parts if part.array.history]))
        return _TOKEN

    return op.bind(compute, view.src, view.dst, view.mask)


@RULES.add("ttg.async_commit_group")
def commit(op: Op) -> Compute:
    def compute(frame: Frame[Program], *tokens: object) -> str:
        frame.agent.copy_groups.append([])
        return _TOKEN

    return compute


@RULES.add("ttg.async_wait")
def wait_for_copies(op: Op[ttg.AsyncWaitOp]) -> Compute:
    latest = op.view.num.value

    def compute(frame: Frame[Program], *tokens: object) -> str:
        groups = frame.agent.copy_groups
        while len(groups) > latest + 1:
            for job, _ in groups.pop(0):
                job.buffer.memory.retire(job)
        return _TOKEN

    return compute


@RULES.add("ttng.warp_group_dot")
def dot(op: Op[ttng.WarpGroupDotOp]) -> Compute:
    multiply, is_async = multiplier(op), op.view.isAsync.value

    def compute(
        frame: Frame[Program], a: Any, b: Buffer, c: Value, adds: Value | None = None
    ) -> Value:
        buffers = [side for side in (a, b) if isinstance(side, Buffer)]
        jobs = [
            _start(op, x, SEVERAL, writes=False, wait="ttng.warp_group_dot_wait") for x in buffers
        ]
        sides = [x.memory.read(x) if isinstance(x, Buffer) else x for x in (a, b)]
        frame.agent.dots.append(jobs)
        if not is_async:
            _retire_dots(frame.agent, 0)
        if adds is not None and not op.mask(adds, "its flag"):
            c = Value(np.zeros_like(c.bits))
        return multiply(sides[0], sides[1], c)

    return compute


def _retire_dots(program: Program, latest: int) -> None:
    while len(program.dots) > latest:
        for job in program.dots.pop(0):
            job.buffer.memory.retire(job)


@RULES.add("ttng.warp_group_dot_wait")
def wait_for_dots(op: Op[ttng.WarpGroupDotWaitOp]) -> Compute:
    latest = op.view.pendings.value

    def compute(frame: Frame[Program], *operands: Any) -> list[Any]:
        _retire_dots(frame.agent, latest)
        return list(operands)

    return compute


def _key(buffer: Buffer) -> Any:
    return buffer.memory, int(buffer.units.flat[0])


def _mbarrier(program: Program, buffer: Buffer) -> Mbarrier:
    if (barrier := program.mbarriers.get(_key(buffer))) is None:
        raise Fault("uses an mbarrier that is not initialized", kind=Kind.SEMAPHORE)
    return barrier


@RULES.add("ttng.init_barrier", "ttng.inval_barrier")
def initialize(op: Op) -> Compute:
    count = op.view.count.value if isinstance(op.view, ttng.InitBarrierOp) else None

    def compute(frame: Frame[Program], buffer: Buffer) -> None:
        buffer.memory.access(buffer, _LEADER, op.site, writes=True)
        if count is not None:
            frame.agent.mbarriers[_key(buffer)] = Mbarrier(count, count)
        else:
            frame.agent.mbarriers.pop(_key(buffer), None)

    return compute


@RULES.add("ttng.barrier_expect", "ttng.arrive_barrier")
def arrive(op: Op[Any]) -> Compute:
    expects = isinstance(op.view, ttng.BarrierExpectOp)
    arrivals, size = (1, op.view.size.value) if expects else (op.view.count.value, 0)

    def compute(frame: Frame[Program], buffer: Buffer, flag: Value | None = None) -> None:
        if flag is None or op.mask(flag, "its predicate"):
            _mbarrier(frame.agent, buffer).update(arrivals=arrivals, expected_bytes=size)

    return compute


@RULES.add("ttng.wait_barrier")
def wait_for_phase(op: Op[ttng.WaitBarrierOp]) -> Compute:
    """All the program's threads wait here, so none is left to end a phase that has not ended."""

    def compute(frame: Frame[Program], buffer: Buffer, parity: Value, flag: Value | None) -> None:
        if flag is not None and not op.mask(flag, "its predicate"):
            return
        barrier = _mbarrier(frame.agent, buffer)
        buffer.memory.access(buffer, SEVERAL, op.site, writes=False)
        if op.integer(parity, "a parity") % 2 == barrier.phase % 2:
            raise _deadlock(barrier)
        for job, _ in barrier.finished:
            job.buffer.memory.retire(job, is_seen_by_all=True)
        barrier.finished = []

    return op.bind(compute, op.view.alloc, op.view.phase, op.view.pred)


def _deadlock(barrier: Mbarrier) -> Fault:
    lack = f"{barrier.pending} of its {barrier.count} arrivals are missing"
    if not barrier.pending:
        difference = "fewer" if barrier.missing_bytes > 0 else "more"
        lack = f"its copies bring {abs(barrier.missing_bytes)} bytes {difference} than it expects"
    notes = [(copy.job.site, f"{copy.job.site} counts towards it") for copy in barrier.copies]
    message = f"waits for ever for phase {barrier.phase} of its mbarrier: {lack}"
    return Fault(message, notes, kind=Kind.DEADLOCK)


@RULES.add("ttng.async_tma_copy_global_to_local")
def load_by_tma(op: Op[ttng.AsyncTMACopyGlobalToLocalOp]) -> Compute:
    view, block = op.view, tensor_of(op.view.dst)
    element, find = read_element(block.element_type), block_finder(op, view.desc, block.shape)
    shape, size = block.shape, element.storage.itemsize

    def compute(
        frame: Frame[Program],
        descriptor: Descriptor,
        corner: Sequence[Value],
        at: Buffer,
        buffer: Buffer,
        flag: Value,
    ) -> None:
        if not op.mask(flag, "its predicate"):
            return
        program = frame.agent
        barrier, parts = _mbarrier(program, at), find(program, descriptor, corner)
        job = _start(op, buffer, SEVERAL, writes=True, wait="ttng.wait_barrier")
        value = program.load(parts, size, padding(descriptor, element, shape))
        buffer.memory.write(buffer, value)
        barrier.copies.append(Copy(job, [part for part in parts if part.array.history]))
        barrier.update(expected_bytes=-value.bits.size * size)

    return op.bind(compute, view.desc, view.coord, view.barrier, view.dst, view.pred)


@RULES.add("ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce")
def store_by_tma(op: Op[Any]) -> Compute:
    view = op.view
    find = block_finder(op, view.desc, tensor_of(view.src).shape)
    update = block_update(op) if isinstance(view, ttng.AsyncTMAReduceOp) else None

    def compute(
        frame: Frame[Program], descriptor: Descriptor, corner: Sequence[Value], buffer: Buffer
    ) -> None:
        program = frame.agent
        program.stores.append(
            _start(op, buffer, _LEADER, writes=False, wait="ttng.async_tma_store_wait")
        )
        parts, value = find(program, descriptor, corner), buffer.memory.read(buffer)
        if update:
            apply_atomically(program, parts, update, [value], value)
        else:
            program.store(parts, value.bits.itemsize, value)

    return op.bind(compute, view.desc, view.coord, view.src)


@RULES.add("ttng.async_tma_store_wait")
def wait_for_stores(op: Op[ttng.TMAStoreWaitOp]) -> Compute:
    latest = op.view.pendings.value

    def compute(frame: Frame[Program]) -> None:
        while len(frame.agent.stores) > latest:
            job = frame.agent.stores.pop(0)
            job.buffer.memory.retire(job)

    return compute
