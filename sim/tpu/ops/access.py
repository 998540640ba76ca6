"""Loads and stores. A position that a mask disables is neither accessed nor checked."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.sim.elements import I32, Array, Element, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.memory.placement import Index
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.ops.vreg import with_flags
from mosaic_opt.sim.values import Value, choose, derived, placed


def added(element: Element, a: Value, b: Value) -> Value:
    return derived(
        element.bits(element.number(a.bits) + element.number(b.bits)), element.width, a, b
    )


def _block_shape(memref: Type, vector: Type) -> tuple[int, ...]:
    """A vector of lower rank covers the minor dimensions."""
    expect(vector.element.width == memref.element.width, "needs elements as wide as the memref's")
    expect(len(vector.shape) <= len(memref.shape), "has a vector of higher rank than its memref")
    return (1,) * (len(memref.shape) - len(vector.shape)) + vector.shape


def _block_index(start: Sequence[int], shape: tuple[int, ...]) -> list[Array]:
    return [first + grid for first, grid in zip(start, np.indices(shape, sparse=True), strict=True)]


def _enabled(index: Index, mask: Array) -> list[Array]:
    return [np.broadcast_to(each, mask.shape)[mask] for each in index]


def _expanded(op: Op, found: Value, mask: Array, elsewhere: Value | None = None) -> Value:
    """Puts the elements that were read at the enabled positions."""
    origin = op.origin("a disabled position")
    return placed(
        found, mask, elsewhere or op.poison.fill(op.result.shape, op.result.element.width, origin)
    )


def _scatter(op: Op, core: Core, view: View, index: Index, value: Value) -> None:
    """Stores at distinct positions, or adds there."""
    if op.attribute("add"):
        value = added(view.element, view.gather(index), value)
    core.note_store(value)
    view.scatter(index, value)


@runs("vector.load", "memref.load", "tpu.strided_load", "tpu.vector_load", "vector.maskedload")
def load(op: Op) -> Compute:
    shape, steps = _block_shape(op.operands[0], op.result), op.attribute("strides", ())

    def compute(view: View, *operands: Value) -> Value:
        start, (*masks,) = op.integers(operands[: len(shape)]), operands[len(shape) :]
        if not masks:
            return view.read(start, shape, steps).reshape(op.result.shape)
        mask = np.broadcast_to(op.mask(masks[0]), op.result.shape)
        found = view.gather(_enabled(_block_index(start, shape), mask.reshape(shape)))
        return _expanded(op, found, mask, *masks[1:])

    return compute


@runs("vector.store", "memref.store", "tpu.strided_store", "tpu.vector_store")
def store(op: Op) -> Compute:
    shape, steps = _block_shape(op.operands[1], op.operands[0]), op.attribute("strides", ())
    adds = op.attribute("add", False)

    def compute(core: Core, value: Value, view: View, *operands: Value) -> None:
        start, value = op.integers(operands[: len(shape)]), value.reshape(shape)
        if masks := operands[len(shape) :]:
            _masked_store(op, core, view, start, value, masks[0].reshape(shape))
            return
        value = added(view.element, view.read(start, shape), value) if adds else value
        core.note_store(value)
        view.write(start, value, steps)

    return compute


def _uncertain(value: Value, mask: Value, width: int) -> tuple[Value, Array]:
    """What a store writes, and where. Under an undefined flag, memory becomes undefined."""
    if mask.shadow is None:
        return value, mask.bits.view(np.bool_)
    unknown = mask.shadow != 0
    return choose(unknown, derived(value.bits, width, mask), value), unknown | mask.bits.view(
        np.bool_
    )


def _masked_store(
    op: Op, core: Core, view: View, start: list[int], value: Value, mask: Value
) -> None:
    value, enabled = _uncertain(value, mask, view.element.width)
    _scatter(op, core, view, _enabled(_block_index(start, value.shape), enabled), value[enabled])


@runs("vector.maskedstore")
def masked_store(op: Op) -> Compute:
    shape = _block_shape(op.operands[0], op.operands[-1])

    def compute(core: Core, view: View, *operands: Value) -> None:
        *start, mask, value = operands
        _masked_store(op, core, view, op.integers(start), value.reshape(shape), mask.reshape(shape))

    return compute


def _sublanes(op: Op, memref: Type, vreg: Type) -> tuple[Array, Array]:
    """Which sublanes are enabled, and how many sublanes past the address each of those is."""
    enabled = np.array(op.attribute("sublane_mask"), np.bool_)
    expect(enabled.shape == vreg.shape[:1], "needs one flag for each sublane")
    expect(vreg.element.width == memref.element.width, "needs elements as wide as the memref's")
    steps = np.arange(len(enabled)) * op.attribute("sublane_stride", 1)
    return enabled, np.array(op.attribute("sublane_offsets", steps))[enabled]


@runs("tpu.load", "tpu.shuffled_load")
def load_vreg(op: Op) -> Compute:
    enabled, offsets = _sublanes(op, op.operands[0], op.result)
    expect(len(op.operands) - 1 == len(op.operands[0].shape), "needs an index for each dimension")

    def compute(view: View, *index: Value) -> Value:
        found = view.read_sublanes(op.integers(index), offsets, op.result.shape[1:])
        return found if len(offsets) == len(enabled) else _expanded(op, found, enabled)

    return compute


@runs("tpu.store", "tpu.shuffled_store")
def store_vreg(op: Op) -> Compute:
    vreg, memref = op.operands[:2]
    (enabled, offsets), rank = _sublanes(op, memref, vreg), len(memref.shape)
    words = vreg.shape if vreg.element.width >= 32 else vreg.shape[:-1]
    indices = op.attribute("operandSegmentSizes", [0, 0, rank])[2]
    expect(indices == rank, "needs an index for each dimension")
    adds = op.attribute("add", False)

    def compute(core: Core, value: Value, view: View, *operands: Value) -> None:
        where = np.ones(vreg.shape, np.bool_)
        for mask in operands[rank:]:
            flags = with_flags(op, mask, words, vreg.size // math.prod(words)).reshape(vreg.shape)
            value, where = _uncertain(value, flags, vreg.element.width)
        target = op.integers(operands[:rank]), offsets, vreg.shape[1:], where[enabled]
        value = value[enabled][where[enabled]]
        value = added(vreg.element, view.read_sublanes(*target), value) if adds else value
        core.note_store(value)
        view.write_sublanes(*target, value)

    return compute


def _indexed(
    op: Op, indices: Sequence[Value], masks: Sequence[Value], shape: tuple[int, ...]
) -> tuple[list[Array], Array]:
    mask = np.broadcast_to(op.mask(masks[0]) if masks else True, shape)
    return [I32.signed(op.poison.require(each[mask], "an index")) for each in indices], mask


@runs("tpu.vector_load_idx")
def load_indexed(op: Op) -> Compute:
    split = op.splitter()

    def compute(*operands: Any) -> Value:
        (view,), indices, masks = split(operands)
        index, mask = _indexed(op, indices, masks, op.result.shape)
        return _expanded(op, view.gather(index).broadcast((int(mask.sum()),)), mask)

    return compute


@runs("tpu.vector_store_idx")
def store_indexed(op: Op) -> Compute:
    split = op.splitter()

    def compute(core: Core, *operands: Any) -> None:
        (value,), (view,), indices, masks = split(operands)
        index, mask = _indexed(op, indices, masks, value.shape)
        value = value[mask]
        for lane in range(value.shape[0]):  # In order, since lanes may share an address.
            _scatter(op, core, view, [each[lane] for each in index], value[lane])

    return compute


def _compressed(op: Op, operands: Sequence[Value], vector: Type) -> tuple[list[Array], Array]:
    """Where the enabled elements are in memory, and which they are."""
    *start, flags = operands
    index, mask = op.integers(start), op.mask(flags)
    if op.name.endswith("_vreg"):
        mask = np.broadcast_to(mask.reshape(-1, *[1] * (len(vector.shape) - 1)), vector.shape)
        return [*index[:-1], index[-1] + np.arange(mask.sum())], mask
    axis = op.attribute("compress_dim", op.attribute("expand_dim"))
    grids = _block_index(index, vector.shape)
    grids[axis] = index[axis] + np.cumsum(mask, axis) - 1
    return _enabled(grids, mask), mask


@runs("tpu.vector_expand_load", "tpu.expand_load_vreg")
def expand_load(op: Op) -> Compute:
    def compute(view: View, *operands: Value) -> Value:
        index, mask = _compressed(op, operands, op.result)
        return _expanded(op, view.gather(index), mask)

    return compute


@runs("tpu.vector_compress_store", "tpu.compress_store_vreg")
def compress_store(op: Op) -> Compute:
    def compute(core: Core, value: Value, view: View, *operands: Value) -> None:
        index, mask = _compressed(op, operands, op.operands[0])
        _scatter(op, core, view, index, value[mask])

    return compute


@runs("memref.copy")
def copy(op: Op) -> Compute:
    return lambda source, target: target.copy_from(source)
