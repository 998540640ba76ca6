"""Semaphores, barriers, atomic updates, and the identity of the core."""

from collections.abc import Sequence

from mosaic_opt.dialects.tpu.attributes import CoreType, owner
from mosaic_opt.mlir.dialects import arith, memref, tpu
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.concurrency.races import ATOMIC, Access, announce
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.tpu.core import Core, Increment
from mosaic_opt.sim.tpu.ops.addressing import Addressing
from mosaic_opt.sim.tpu.semaphores import SemaphorePoll
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value, add

RULES = RuleSet()


@RULES.add("tpu.device_id")
def device_id(op: Op) -> Compute:
    return lambda frame: Value(I32.bits(frame.agent.id.device))


@RULES.add("tpu.core_id")
def core_id(op: Op) -> Compute:
    return lambda frame: Value(I32.bits(frame.agent.id.core))


@RULES.add("tpu.subcore_id")
def subcore_id(op: Op) -> Compute:
    return lambda frame: Value(I32.bits(frame.agent.id.subcore))


@RULES.add("tpu.sem_signal")
def signal(op: Op[tpu.SemaphoreSignalOp]) -> Compute:
    stated_type = CoreType.of(op.source.attributes.get("core_type"))
    receiver = Addressing(op, stated_type or owner(op.view.semaphore.type))

    def compute(frame: Frame[Core], view: TpuView, amount: Value, *ids: Value | None) -> None:
        core = frame.agent
        semaphore = core.machine.memories.semaphore(receiver.find(core, view, *ids))
        core.signal([Increment(semaphore, op.integer(amount, "an amount"))])

    view = op.view
    return op.bind(
        compute, view.semaphore, view.amount, view.device_id, view.core_id, view.subcore_id
    )


@RULES.add("tpu.sem_wait")
def wait(op: Op) -> Compute:
    def compute(frame: Frame[Core], view: TpuView, amount: Value) -> Blocking[None]:
        core = frame.agent
        yield core.wait_for(core.machine.memories.semaphore(view), op.integer(amount, "an amount"))

    return compute


@RULES.add("tpu.sem_read")
def read(op: Op) -> Compute:
    def compute(frame: Frame[Core], view: TpuView) -> Blocking[Value]:
        machine = frame.agent.machine
        semaphore = machine.memories.semaphore(view)
        yield SemaphorePoll(machine.scheduler, semaphore)
        return Value(I32.bits(semaphore.count))

    return compute


@RULES.add("tpu.barrier")
def barrier(op: Op) -> Compute:
    """Each subcore of a SparseCore signals all of them, and waits for all of them."""

    def compute(frame: Frame[Core], barrier_id: Value) -> Blocking[None]:
        core, number = frame.agent, op.integer(barrier_id, "a barrier's id")
        machine = core.machine
        arrivals: list[Increment] = []
        while (peer := core.id._replace(subcore=len(arrivals))) in machine.topology:
            arrivals.append(Increment(machine.barrier(peer, number), 1))
        core.signal(arrivals)
        yield core.wait_for(machine.barrier(core.id, number), len(arrivals))

    return compute


@RULES.add("memref.atomic_rmw")
def atomic_rmw(op: Op[memref.AtomicRMWOp]) -> Compute:
    adds = op.view.kind.value in (arith.AtomicRMWKind.addf, arith.AtomicRMWKind.addi)
    expect(adds, "can be simulated only with addf and addi")

    def compute(frame: Frame[Core], amount: Value, view: TpuView, *index: Value) -> Value:
        return _fetch_and_add(frame.agent, view, op.integers(index), amount)

    return compute


@RULES.add("tpu.fetch_and_add_sync")
def fetch_and_add(op: Op[tpu.FetchAndAddSyncOp]) -> Compute:
    """The memory is that of another vector subcore of the same SparseCore."""
    holder = Addressing(op, CoreType.VECTOR_SUBCORE)

    def compute(
        frame: Frame[Core], view: TpuView, index: Sequence[Value], amount: Value, subcore: Value
    ) -> Value:
        remote = holder.find(frame.agent, view, subcore_id=subcore)
        return _fetch_and_add(frame.agent, remote, op.integers(index), amount)

    return op.bind(compute, op.view.base, op.view.indices, op.view.value, op.view.core_id)


def _fetch_and_add(core: Core, view: TpuView, index: Sequence[int], amount: Value) -> Value:
    """Adds to one element, and returns what it held. That races only with plain accesses."""
    element = view.slice(index, (1,) * len(index))
    announce(element, Access.now(core, writes=True, group=ATOMIC))
    with core.machine.scheduler.unwatched():
        old = element.read_all()
        element.write_all(add(element.element, old, amount))
    return old.reshape(())
