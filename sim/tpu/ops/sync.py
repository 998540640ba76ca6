"""Semaphores, copies, and the identity of the core."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mosaic_opt.dialects.tpu.attributes import CoreType, issuer
from mosaic_opt.sim.concurrency.races import ATOMIC, Access
from mosaic_opt.sim.elements import I32, Type
from mosaic_opt.sim.errors import Fault, expect, spell_shape
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.copies import Copy, End
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.ops.access import added
from mosaic_opt.sim.tpu.semaphores import Blocking, Semaphore, Wait
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.values import Value

Reach = Callable[..., View]


@runs("tpu.device_id", "tpu.core_id", "tpu.subcore_id")
def identity(op: Op) -> Compute:
    field = op.name.removeprefix("tpu.").removesuffix("_id")
    return lambda core: Value(I32.bits(getattr(core.id, field)))


def _owner(*types: Type) -> CoreType | None:
    return next((each.space.owner for each in types if each.space and each.space.owner), None)


def _missing(core: Core, id: CoreId) -> Fault:
    settings = core.machine.settings
    if not 0 <= id.device < (count := settings.devices or 1):
        there = "there is only device 0" if count == 1 else f"the devices are 0 to {count - 1}"
        return Fault(f"reaches device {id.device}, which does not exist: {there}; see --devices")
    alike = [each for each in core.machine.cores if each[:2] == id[:2]]
    there = f"the last that does is {max(alike).spell()}" if alike else "none of its type does"
    chip = f" on {settings.target.name}" if settings.target else ""
    remedy = "; see --target" * (not chip)
    name = id.spell(settings.devices)
    problem = f"does not exist{chip} or does not run the kernel"
    return Fault(f"reaches {name}, which {problem}: {there}{remedy}")


def _reach(op: Op, type: CoreType | None) -> Reach:
    """Finds a view on the core of this type that a device's, core's and subcore's ids name.

    An absent id is the issuer's own, or 0 if it has none of that kind.
    """
    own = issuer(op.source)
    type = type or own
    is_akin = (type == CoreType.TENSOR_CORE) == (own == CoreType.TENSOR_CORE)

    def reach(core: Core, view: View, *ids: Sequence[Value]) -> View:
        if type == own and not any(ids):
            return view
        numbers = [core.id.device, core.id.core * is_akin, core.id.subcore * (type == own)]
        for position, given in enumerate(ids):
            numbers[position] = op.integer(given[0], "an id") if given else numbers[position]
        id = CoreId(numbers[0], type, numbers[1], numbers[2] * (type == CoreType.VECTOR_SUBCORE))
        if id not in core.machine.cores:
            raise _missing(core, id)
        return core.machine.counterpart(view, id)

    return reach


def _target_type(op: Op, semaphores: Sequence[Type]) -> CoreType | None:
    return CoreType.of(op.source.attributes.get("core_type")) or _owner(*semaphores)


@runs("tpu.sem_signal")
def signal(op: Op) -> Compute:
    split, reach = op.splitter(), _reach(op, _target_type(op, op.operands[:1]))

    def compute(core: Core, *operands: Any) -> None:
        (view,), (amount,), *ids = split(operands)
        semaphore = core.machine.semaphore(reach(core, view, *ids))
        core.signal([(semaphore, op.integer(amount, "an amount"), ())])

    return compute


@runs("tpu.sem_wait")
def wait(op: Op) -> Compute:
    def compute(core: Core, view: View, amount: Value) -> Blocking[None]:
        yield Wait(core.machine.semaphore(view), op.integer(amount, "an amount"))

    return compute


@runs("tpu.sem_read")
def read(op: Op) -> Compute:
    def compute(core: Core, view: View) -> Blocking[list[Value]]:
        yield Wait(semaphore := core.machine.semaphore(view), None)
        return [Value(I32.bits(semaphore.count))]

    return compute


@runs("tpu.barrier")
def barrier(op: Op) -> Compute:
    """Each subcore signals all, and waits for all."""

    def compute(core: Core, id: Value) -> Blocking[None]:
        number, semaphores = op.integer(id, "a barrier's id"), list[Semaphore]()
        while peer := core.machine.cores.get(core.id._replace(subcore=len(semaphores))):
            if number not in peer.barriers:
                peer.barriers[number] = Semaphore(f"barrier {number}", ("barrier", number))
            semaphores.append(peer.barriers[number])
        core.signal([(each, 1, ()) for each in semaphores])
        yield Wait(core.barriers[number], len(semaphores))

    return compute


def _end(core: Core, semaphore: View, moved: View) -> End:
    """A DMA semaphore counts bytes, and a plain one copies."""
    amount = moved.byte_count if "dma" in semaphore.element.name else 1
    return core.machine.semaphore(semaphore), amount


@runs("tpu.enqueue_dma")
def enqueue_dma(op: Op) -> Compute:
    split, is_ordered = op.splitter(), op.attribute("strict_ordering", False)
    sources, _, targets, semaphores, *_ = split(op.operands)
    receiver = _target_type(op, semaphores)
    to_source, to_semaphore = _reach(op, _owner(*sources)), _reach(op, receiver)
    to_target = _reach(op, _owner(*targets) or receiver)

    def compute(core: Core, *operands: Any) -> None:
        (source,), sent, (target,), received, *ids = split(operands)
        source, target = to_source(core, source), to_target(core, target, *ids)
        if source.shape != target.shape:
            raise Fault(
                f"copies {spell_shape(source.shape)} elements to {spell_shape(target.shape)}"
            )
        source.check_all()
        target.check_all()
        Copy(
            [(source, target)],
            _end(core, sent[0], source) if sent else None,
            _end(core, to_semaphore(core, received[0], *ids), source) if received else None,
        ).start(core, is_ordered=is_ordered)

    return compute


@runs("tpu.wait_dma")
def wait_dma(op: Op) -> Compute:
    split, for_target = op.splitter(), op.attribute("wait_target")

    def compute(core: Core, *operands: Any) -> Blocking[None]:
        (source,), sent, (target,), received, *_ = split(operands)
        for semaphore in received if for_target else sent:
            yield Wait(*_end(core, semaphore, target if for_target else source))

    return compute


def _is_near(type: Type) -> bool:
    return bool(
        type.space and type.space.name == "vmem" and type.space.owner != CoreType.TENSOR_CORE
    )


@runs("tpu.wait_dma2", "tpu.wait_indirect_dma")
def wait_by_size(op: Op) -> Compute:
    scatters = op.name == "tpu.wait_indirect_dma" and _is_near(op.operands[1])

    def compute(
        core: Core, semaphore: View, source: View, target: View, *_: Value
    ) -> Blocking[None]:
        yield Wait(*_end(core, semaphore, source if scatters else target))

    return compute


def _sum(target: View, value: Value) -> Value:
    return added(target.element, target.read_all(), value)


@runs("tpu.enqueue_indirect_dma")
def enqueue_indirect_dma(op: Op) -> Compute:
    scatters, adds = _is_near(op.operands[0]), op.attribute("add", False)
    axis, reach = len(op.operands[2].shape) - 1, _reach(op, _owner(op.operands[scatters]))

    def compute(
        core: Core, source: View, target: View, offsets: Any, semaphore: View, *skip: Value
    ) -> None:
        in_memory = [offsets] if isinstance(offsets, View) else []
        listed = op.poison.require(offsets.read_all() if in_memory else offsets, "an offset")
        skipped = op.integers(skip, "an offset filter")
        near, far = (source, reach(core, target)) if scatters else (target, reach(core, source))
        numbers = I32.signed(listed).ravel().astype(np.int64)
        pairs, left = [], np.flatnonzero(~np.isin(numbers, skipped))
        while left.size:  # Rows that add to the same one go in turns.
            turn = (
                np.unique(numbers[left], return_index=True)[1] if adds and scatters else slice(None)
            )
            ends = near.rows(axis, left[turn]), far.rows(axis, numbers[left[turn]])
            pairs.append(ends if scatters else ends[::-1])
            left = np.delete(left, turn)
        Copy(pairs, None, _end(core, semaphore, near), _sum if adds else None).start(
            core, in_memory
        )

    return compute


@runs("memref.atomic_rmw", "tpu.fetch_and_add_sync")
def fetch_and_update(op: Op) -> Compute:
    kind = str(op.source.attributes.get("kind", "add"))
    is_remote = op.name == "tpu.fetch_and_add_sync"
    expect(is_remote or kind in ("0 : i64", "1 : i64"), "can be simulated only with addf and addi")
    reach = _reach(op, CoreType.VECTOR_SUBCORE)

    def compute(core: Core, *operands: Any) -> Value:
        if is_remote:
            view, *index, amount, subcore = operands
            view = reach(core, view, (), (), [subcore])
        else:
            amount, view, *index = operands
        cell: View = view.slice(op.integers(index), (1,) * len(index))
        cell.announce(Access(core.moment(), True, [core.now()], ATOMIC))
        with core.machine.unwatched:
            old = cell.read_all()
            cell.write_all(_sum(cell, amount))
        return old.reshape(())

    return compute
