"""Semaphores, copies, and the identity of the core."""

from collections.abc import Callable, Sequence
from typing import Any

from mosaic_opt.dialects.tpu.attributes import CoreType, issuer
from mosaic_opt.sim.elements import I32, Type
from mosaic_opt.sim.errors import Fault, expect, spell_shape
from mosaic_opt.sim.machine import Blocking, Copy, Core, Semaphore, Wait
from mosaic_opt.sim.ops.access import added
from mosaic_opt.sim.program import Compute, Op, runs
from mosaic_opt.sim.values import Value
from mosaic_opt.sim.views import View

_ONE_CORE = "and only one core at a time is simulated"


@runs("tpu.device_id", "tpu.core_id", "tpu.subcore_id")
def identity(op: Op) -> Compute:
    field = op.name.removeprefix("tpu.")
    return lambda core: Value(I32.bits(getattr(core, field)))


def _local_check(op: Op, semaphores: Sequence[Type]) -> Callable[..., None]:
    """Refuses a device id, core id and subcore id that are not the issuer's own."""
    own = issuer(op.source)
    owners = [each.space.owner for each in semaphores if each.space]
    target = CoreType.of(op.source.attributes.get("core_type")) or next(iter(owners), None) or own

    def check(core: Core, *ids: Sequence[Value]) -> None:
        expect(target == own, f"reaches a core of the type {target}, {_ONE_CORE}")
        for name, given in zip(("device", "core", "subcore"), ids, strict=True):
            for number in op.integers(given, f"a {name}'s id"):
                expect(
                    number == getattr(core, f"{name}_id"), f"reaches {name} {number}, {_ONE_CORE}"
                )

    return check


@runs("tpu.sem_signal")
def signal(op: Op) -> Compute:
    split, check = op.splitter(), _local_check(op, op.operands[:1])

    def compute(core: Core, *operands: Any) -> None:
        (semaphore,), (amount,), *ids = split(operands)
        check(core, *ids)
        core.signal(Semaphore.of(semaphore), op.integer(amount, "an amount"), op.site)

    return compute


@runs("tpu.sem_wait")
def wait(op: Op) -> Compute:
    def compute(semaphore: View, amount: Value) -> Blocking[None]:
        yield Wait(Semaphore.of(semaphore), op.integer(amount, "an amount"), op.site)

    return compute


@runs("tpu.sem_read")
def read(op: Op) -> Compute:
    def compute(core: Core, view: View) -> Value:
        semaphore = Semaphore.of(view)
        while core.finish_copy(semaphore):  # Or a loop that polls would never end.
            pass
        return Value(I32.bits(semaphore.count))

    return compute


@runs("tpu.barrier")
def barrier(op: Op) -> Compute:
    return lambda core, _id: expect(
        core.subcore_count == 1, f"waits for other subcores, {_ONE_CORE}"
    )


def _start(
    op: Op, core: Core, transfer: Callable[[], None], semaphores: Sequence[View], size: int
) -> None:
    if semaphores:
        core.copies.append(
            Copy(transfer, [Semaphore.of(each) for each in semaphores], size, op.site)
        )
    else:  # Nothing can tell when it ends.
        transfer()


@runs("tpu.enqueue_dma")
def enqueue_dma(op: Op) -> Compute:
    split = op.splitter()
    check = _local_check(op, split(op.operands)[3])

    def compute(core: Core, *operands: Any) -> None:
        (source,), sent, (target,), received, *ids = split(operands)
        check(core, *ids)
        if source.shape != target.shape:
            raise Fault(
                f"copies {spell_shape(source.shape)} elements to {spell_shape(target.shape)}"
            )
        source.check_all()
        target.check_all()
        _start(op, core, lambda: target.copy_from(source), [*sent, *received], source.byte_count)

    return compute


@runs("tpu.wait_dma")
def wait_dma(op: Op) -> Compute:
    split, for_target = op.splitter(), op.attribute("wait_target")

    def compute(*operands: Any) -> Blocking[None]:
        (source,), sent, (target,), received, *_ = split(operands)
        for semaphore in received if for_target else sent:
            yield Wait(
                Semaphore.of(semaphore), (target if for_target else source).byte_count, op.site
            )

    return compute


def _is_near(type: Type) -> bool:
    return bool(
        type.space and type.space.name == "vmem" and type.space.owner != CoreType.TENSOR_CORE
    )


@runs("tpu.wait_dma2", "tpu.wait_indirect_dma")
def wait_by_size(op: Op) -> Compute:
    scatters = op.name == "tpu.wait_indirect_dma" and _is_near(op.operands[1])

    def compute(semaphore: View, source: View, target: View, *_ids: Value) -> Blocking[None]:
        yield Wait(Semaphore.of(semaphore), (source if scatters else target).byte_count, op.site)

    return compute


@runs("tpu.enqueue_indirect_dma")
def enqueue_indirect_dma(op: Op) -> Compute:
    scatters, adds = _is_near(op.operands[0]), op.attribute("add", False)
    axis = len(op.operands[2].shape) - 1

    def compute(
        core: Core, source: View, target: View, offsets: Any, semaphore: View, *skip: Value
    ) -> None:
        listed = offsets.read_all() if isinstance(offsets, View) else offsets
        skipped = op.integers(skip, "an offset filter")

        def row(view: View, number: int) -> View:
            start = [number if dim == axis else 0 for dim in range(len(view.shape))]
            part = view.slice(start, (*[1] * (axis + 1), *view.shape[axis + 1 :]))
            part.check_all()
            return part

        pairs = [
            (row(source, near), row(target, far))
            if scatters
            else (row(source, far), row(target, near))
            for near, far in enumerate(
                I32.signed(op.poison.require(listed, "an offset")).ravel().tolist()
            )
            if far not in skipped
        ]

        def transfer() -> None:
            for read, written in pairs:
                value = read.read_all()
                value = added(written.element, written.read_all(), value) if adds else value
                written.write((0,) * len(value.shape), value)

        _start(op, core, transfer, [semaphore], (source if scatters else target).byte_count)

    return compute
