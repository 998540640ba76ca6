"""Ops that move the elements of logical vectors, or make them from positions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import I1, Array
from mosaic_opt.sim.errors import Fault, expect, spell_shape
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.values import Value, arrange, choose, derived, placed, regroup


@runs("tpu.assume_layout", "tpu.relayout", "arith.bitcast")
def unchanged(op: Op) -> Compute:
    source, result = op.operands[0], op.result
    expect(
        (source.shape, source.element.width) == (result.shape, result.element.width),
        "must keep its type",
    )
    return lambda value: value


@runs("tpu.reshape", "vector.shape_cast")
def reshape(op: Op) -> Compute:
    return lambda value: value.reshape(op.result.shape)


@runs("vector.broadcast")
def broadcast(op: Op) -> Compute:
    return lambda value: value.broadcast(op.result.shape)


@runs("tpu.transpose", "vector.transpose")
def transpose(op: Op) -> Compute:
    permutation = op.attribute("permutation")
    return lambda value: value.move(lambda array: np.transpose(array, permutation))


@runs("tpu.concatenate", "tpu.repeat")
def concatenate(op: Op) -> Compute:
    axis, times = op.attribute("dimension"), op.attribute("times", 1)
    return lambda *values: arrange(lambda *arrays: np.concatenate(arrays * times, axis), *values)


@runs("tpu.bitcast", "vector.bitcast")
def bitcast(op: Op) -> Compute:
    widths = op.operands[0].element.width, op.result.element.width
    expect(max(widths) % min(widths) == 0, "needs widths of which one divides the other")
    return lambda value: regroup(value, *widths, axis=-2 if op.name == "tpu.bitcast" else -1)


def positions(shape: Sequence[int], dims: Sequence[int]) -> Array:
    """Each element's row-major position over `dims`, in an array that broadcasts to `shape`."""
    grids, position = np.indices(shape, sparse=True), np.zeros((), np.int64)
    for dim in dims:
        position = position * shape[dim] + grids[dim]
    return position


@runs("tpu.iota", "vector.step")
def iota(op: Op) -> Compute:
    shape = op.result.shape
    position = positions(shape, op.attribute("dimensions", range(len(shape))))
    value = Value(op.result.element.bits(position)).broadcast(shape)
    return lambda: value


@runs("tpu.dynamic_rotate", "tpu.rotate")
def rotate(op: Op) -> Compute:
    shape, axis, fixed = op.result.shape, op.attribute("dimension"), op.attribute("amount")
    stride = op.attribute("stride", 0)
    taken = positions(shape, [axis]) - stride * positions(
        shape, [op.attribute("stride_dimension", axis)]
    )

    def compute(value: Value, *dynamic: Value) -> Value:
        amount = int(dynamic[0].bits.view(np.int32)) if dynamic else fixed
        if stride:
            index = np.broadcast_to((taken - amount) % shape[axis], shape)
            rolled = value.move(lambda array: np.take_along_axis(array, index, axis))
        else:
            rolled = value.move(lambda array: np.roll(array, amount, axis))
        if dynamic and dynamic[0].shadow is not None:
            return derived(rolled.bits, op.result.element.width, rolled, *dynamic)
        return rolled

    return compute


@runs("tpu.gather")
def gather(op: Op) -> Compute:
    indices, axis, shape = op.attribute("indices"), op.attribute("dimension"), op.operands[0].shape
    expect(0 <= axis < len(shape), f"has no dimension {axis}")
    expect(all(0 <= i < shape[axis] for i in indices), f"has an index outside [0, {shape[axis]})")
    expected = (*shape[:axis], len(indices), *shape[axis + 1 :])
    expect(op.result.shape == expected, f"must have a result of shape {spell_shape(expected)}")
    return lambda value: value.move(lambda array: np.take(array, indices, axis))


@runs("tpu.dynamic_gather")
def dynamic_gather(op: Op) -> Compute:
    dims, (source, index_type) = op.attribute("dimensions"), op.operands
    sizes, width = [source.shape[dim] for dim in dims], op.result.element.width

    def compute(value: Value, indices: Value) -> Value:
        index = list(np.indices(op.result.shape, sparse=True))
        flat = index_type.element.signed(indices.bits).astype(np.int64) % math.prod(sizes)
        for dim, size in zip(dims[::-1], sizes[::-1], strict=True):
            flat, index[dim] = divmod(flat, size)
        picked = value[tuple(index)]
        if indices.shadow is None:
            return picked
        return choose(indices.shadow == 0, picked, derived(picked.bits, width, indices))

    return compute


@runs("vector.extract", "vector.insert")
def at_position(op: Op) -> Compute:
    static, is_insert = op.attribute("static_position"), op.name == "vector.insert"
    shape = op.operands[is_insert].shape

    def compute(*operands: Value) -> Value:
        dynamic = iter(op.integers(operands[1 + is_insert :]))
        where = tuple(next(dynamic) if ir.ShapedType.is_dynamic_size(i) else i for i in static)
        if not all(0 <= i < size for i, size in zip(where, shape, strict=False)):
            raise Fault(
                f"uses position {list(where)}, out of bounds of a {spell_shape(shape)} vector"
            )
        if is_insert:
            return placed(operands[0], where, operands[1])
        return operands[0][where].reshape(op.result.shape)

    return compute


@runs("vector.extract_strided_slice")
def extract_slice(op: Op) -> Compute:
    offsets, sizes = op.attribute("offsets"), op.attribute("sizes")
    where = tuple(slice(first, first + size) for first, size in zip(offsets, sizes, strict=True))
    return lambda value: value[where]


@runs("vector.insert_strided_slice")
def insert_slice(op: Op) -> Compute:
    offsets, shape = op.attribute("offsets"), op.operands[0].shape
    sizes = (1,) * (len(offsets) - len(shape)) + shape
    where = tuple(slice(first, first + size) for first, size in zip(offsets, sizes, strict=True))
    return lambda part, whole: placed(part, where, whole)


@runs("vector.from_elements")
def from_elements(op: Op) -> Compute:
    return lambda *values: arrange(
        lambda *arrays: np.stack(arrays).reshape(op.result.shape), *values
    )


@runs("vector.to_elements")
def to_elements(op: Op) -> Compute:
    def compute(value: Value) -> Any:
        elements = [value[index] for index in np.ndindex(value.shape)]
        return elements if len(elements) > 1 else elements[0]

    return compute


@runs("vector.shuffle")
def shuffle(op: Op) -> Compute:
    mask, origin = np.array(op.attribute("mask")), op.origin("a position of -1")
    defined = (mask >= 0).reshape(-1, *[1] * (len(op.result.shape) - 1))
    pick = lambda a, b: np.concatenate([np.atleast_1d(a), np.atleast_1d(b)])[mask]  # noqa: E731
    return lambda a, b: op.poison.keep(
        defined, arrange(pick, a, b), op.result.element.width, origin
    )


@runs("vector.interleave")
def interleave(op: Op) -> Compute:
    return lambda a, b: arrange(lambda *pair: np.stack(pair, -1).reshape(op.result.shape), a, b)


@runs("vector.deinterleave")
def deinterleave(op: Op) -> Compute:
    return lambda value: (value[..., 0::2], value[..., 1::2])


def box_mask(shape: tuple[int, ...], low: Sequence[int], high: Sequence[int]) -> Value:
    """True inside a box over the leading dimensions."""
    inside = np.ones(shape, np.bool_)
    for grid, first, end in zip(np.indices(shape, sparse=True), low, high, strict=False):
        inside &= (first <= grid) & (grid < end)
    return Value(I1.bits(inside))


@runs("vector.constant_mask", "vector.create_mask")
def prefix_mask(op: Op) -> Compute:
    shape, fixed = op.result.shape, op.attribute("mask_dim_sizes")

    def compute(*sizes: Value) -> Value:
        ends = fixed or op.integers(sizes, "the size of a mask")
        return box_mask(shape or (1,), [0] * len(ends), ends).reshape(shape)

    return compute
