"""Starting copies, and waiting for them."""

from collections.abc import Iterator, Sequence

import numpy as np

from mosaic_opt.dialects.tpu.attributes import CoreType, MemorySpace, owner
from mosaic_opt.dialects.tpu.convention import FAR_SPACES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.concurrency.agent import Blocking, Wait
from mosaic_opt.sim.elements import I32, Array
from mosaic_opt.sim.errors import Fault, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.copies import Copy
from mosaic_opt.sim.tpu.core import Core, Increment
from mosaic_opt.sim.tpu.ops.addressing import Addressing
from mosaic_opt.sim.tpu.tile_padding import check_for_copy
from mosaic_opt.sim.tpu.types import DMA_SEMAPHORE
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value

RULES = RuleSet()


def _increment(core: Core, semaphore: TpuView, moved: View) -> Increment:
    """Returns what a copy adds to a semaphore: its bytes to a DMA semaphore, and 1 to another."""
    amount = moved.byte_count if semaphore.element == DMA_SEMAPHORE else 1
    return Increment(core.machine.memories.semaphore(semaphore), amount)


def _count(core: Core, sides: Sequence[TpuView]) -> None:
    """Tells a profile of the sides of a copy that are in HBM."""
    if profile := core.machine.options.profile:
        far = (side for side in sides if side.space and side.space.name in FAR_SPACES)
        profile.counts[core.site]["bytes"] += sum(side.byte_count for side in far)


def _wait_for_copy(core: Core, semaphore: TpuView, moved: View) -> Wait:
    increment = _increment(core, semaphore, moved)
    return core.wait_for(increment.semaphore, increment.amount)


@RULES.add("tpu.enqueue_dma")
def enqueue_dma(op: Op[tpu.EnqueueDMAOp]) -> Compute:
    view = op.view
    receiver = CoreType.of(op.source.attributes.get("core_type"))
    if receiver is None and view.target_semaphore is not None:
        receiver = owner(view.target_semaphore.type)
    source_holder = Addressing(op, owner(view.source.type))
    target_holder = Addressing(op, owner(view.target.type) or receiver)
    semaphore_holder = Addressing(op, receiver)
    is_ordered = view.strict_ordering.value

    def compute(
        frame: Frame[Core],
        source: TpuView,
        source_semaphore: TpuView | None,
        target: TpuView,
        target_semaphore: TpuView | None,
        *ids: Value | None,
    ) -> None:
        core = frame.agent
        source, target = source_holder.find(core, source), target_holder.find(core, target, *ids)
        if source.shape != target.shape:
            shapes = f"{format_shape(source.shape)} elements to {format_shape(target.shape)}"
            raise Fault(f"copies {shapes}")
        source, target = check_for_copy(source, core.machine), check_for_copy(target, core.machine)
        sent = received = None
        if source_semaphore:
            sent = _increment(core, source_semaphore, source)
        if target_semaphore:
            received = _increment(core, semaphore_holder.find(core, target_semaphore, *ids), source)
        _count(core, [source, target])
        Copy([(source, target)], sent=sent, received=received).start(core, is_ordered=is_ordered)

    return op.bind(
        compute,
        *(view.source, view.source_semaphore, view.target, view.target_semaphore),
        *(view.device_id, view.core_id, view.subcore_id),
    )


@RULES.add("tpu.wait_dma")
def wait_dma(op: Op[tpu.WaitDMAOp]) -> Compute:
    """It waits for one end of a copy. An end with no semaphore needs no wait."""

    def compute(frame: Frame[Core], semaphore: TpuView | None, moved: TpuView) -> Blocking[None]:
        if semaphore:
            yield _wait_for_copy(frame.agent, semaphore, moved)

    if op.view.wait_target.value:
        return op.bind(compute, op.view.target_semaphore, op.view.target)
    return op.bind(compute, op.view.source_semaphore, op.view.source)


def _is_on_subcore(memref: ir.Value) -> bool:
    """Says whether this is the near end of an indirect copy. If its source is, it scatters."""
    space = MemorySpace.of(memref.type)
    return space is not None and space.name == "vmem" and space.owner != CoreType.TENSOR_CORE


@RULES.add("tpu.wait_dma2", "tpu.wait_indirect_dma")
def wait_by_size(op: Op[tpu.WaitDMA2Op | tpu.WaitIndirectDMAOp]) -> Compute:
    """It waits for the size of the target, or of the source if that is scattered."""
    view = op.view
    scatters = isinstance(view, tpu.WaitIndirectDMAOp) and _is_on_subcore(view.src)

    def compute(frame: Frame[Core], semaphore: TpuView, moved: TpuView) -> Blocking[None]:
        yield _wait_for_copy(frame.agent, semaphore, moved)

    return op.bind(compute, view.semaphore, view.src if scatters else view.dst)


@RULES.add("tpu.enqueue_indirect_dma")
def enqueue_indirect_dma(op: Op[tpu.EnqueueIndirectDMAOp]) -> Compute:
    """Row `i` of the near end goes with row `offsets[i]` of the far end, if not filtered."""
    view = op.view
    scatters, adds = _is_on_subcore(view.source), view.add.value
    near_end, far_end = (view.source, view.target) if scatters else (view.target, view.source)
    far_holder = Addressing(op, owner(far_end.type))
    axis = len(op.type(view.offsets).shape) - 1

    def compute(
        frame: Frame[Core],
        near: TpuView,
        far: TpuView,
        offsets: TpuView | Value,
        semaphore: TpuView,
        offset_filter: Value | None,
    ) -> None:
        core = frame.agent
        listed = offsets if isinstance(offsets, Value) else offsets.read_all()
        far_rows = I32.signed(op.poison.require(listed, "an offset")).ravel().astype(np.int64)
        near_rows = np.arange(far_rows.size)
        if offset_filter is not None:
            near_rows = near_rows[far_rows != op.integer(offset_filter, "an offset filter")]
        far = far_holder.find(core, far)
        pairs = []
        for batch in _batch_rows(near_rows, far_rows, needs_distinct=adds and scatters):
            near_part, far_part = near.take(axis, batch), far.take(axis, far_rows[batch])
            pairs.append((near_part, far_part) if scatters else (far_part, near_part))
        _count(core, [side for pair in pairs for side in pair])
        copy = Copy(pairs, received=_increment(core, semaphore, near), adds=adds)
        copy.start(core, offsets=[] if isinstance(offsets, Value) else [offsets])

    return op.bind(compute, near_end, far_end, view.offsets, view.semaphore, view.offset_filter)


def _batch_rows(near_rows: Array, far_rows: Array, *, needs_distinct: bool) -> Iterator[Array]:
    """Yields the near rows in batches. Rows that add to the same far row must go in turns.

    >>> batches = _batch_rows(np.arange(3), np.array([7, 7, 2]), needs_distinct=True)
    >>> [batch.tolist() for batch in batches]
    [[2, 0], [1]]
    """
    while near_rows.size:
        chosen = np.arange(near_rows.size)
        if needs_distinct:
            _, chosen = np.unique(far_rows[near_rows], return_index=True)
        yield near_rows[chosen]
        near_rows = np.delete(near_rows, chosen)
