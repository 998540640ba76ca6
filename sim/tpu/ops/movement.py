"""Ops that move the elements of logical vectors, or make them from positions."""

import math
from collections.abc import Callable

import numpy as np

from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import expect, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops import vector
from mosaic_opt.sim.ops.common.elementwise import keep_bits
from mosaic_opt.sim.ops.common.positions import bitcast_along, iota, positions
from mosaic_opt.sim.values import Value, arrange, choose, derive

RULES = RuleSet()

RULES.add("tpu.reshape")(vector.reshape)
RULES.add("tpu.transpose")(vector.transpose)


@RULES.add("tpu.assume_layout", "tpu.relayout")
def change_layout(op: Op[tpu.AssumeLayoutOp | tpu.RelayoutOp]) -> Compute:
    """A logical vector is held in no layout, so nothing moves."""
    return keep_bits(op, op.view.input)


@RULES.add("tpu.concatenate")
def concatenate(op: Op[tpu.ConcatenateOp]) -> Compute:
    axis = op.view.dimension.value
    return lambda frame, *sources: arrange(lambda *arrays: np.concatenate(arrays, axis), *sources)


@RULES.add("tpu.repeat")
def repeat(op: Op[tpu.RepeatOp]) -> Compute:
    axis, times = op.view.dimension.value, op.view.times.value
    return lambda frame, source: arrange(
        lambda array: np.concatenate([array] * times, axis), source
    )


@RULES.add("tpu.bitcast")
def bitcast(op: Op[tpu.BitcastOp]) -> Compute:
    """Narrow elements pack along the rows, and not along the columns as in `vector.bitcast`."""
    return bitcast_along(-2, op.type(op.view.input), op.result)


@RULES.add("tpu.iota")
def count_along(op: Op[tpu.IotaOp]) -> Compute:
    dims = op.view.dimensions
    return iota(op.result, range(len(op.result.shape)) if dims is None else list(dims))


def _rotation(op: Op[tpu.RotateOp | tpu.DynamicRotateOp]) -> Callable[[Value, int], Value]:
    """Returns the function that rotates a value by an amount.

    With a stride, each step along the stride's dimension rotates by that much more.
    """
    shape, axis = op.result.shape, op.view.dimension.value
    stride, stride_dim = op.view.stride, op.view.stride_dimension
    if stride is None or stride_dim is None or stride.value == 0:
        return lambda value, amount: value.move(lambda array: np.roll(array, amount, axis))
    taken = positions(shape, [axis]) - stride.value * positions(shape, [stride_dim.value])

    def rotate_with_stride(value: Value, amount: int) -> Value:
        index = np.broadcast_to((taken - amount) % shape[axis], shape)
        return value.move(lambda array: np.take_along_axis(array, index, axis))

    return rotate_with_stride


@RULES.add("tpu.rotate")
def rotate(op: Op[tpu.RotateOp]) -> Compute:
    rotate_by, amount = _rotation(op), op.view.amount.value
    return lambda frame, value: rotate_by(value, amount)


@RULES.add("tpu.dynamic_rotate")
def dynamic_rotate(op: Op[tpu.DynamicRotateOp]) -> Compute:
    rotate_by, width = _rotation(op), op.result.element.width

    def compute(frame: Frame, value: Value, amount: Value) -> Value:
        result = rotate_by(value, int(I32.signed(amount.bits)))
        return result if amount.shadow is None else derive(result.bits, width, result, amount)

    return compute


@RULES.add("tpu.gather")
def gather(op: Op[tpu.GatherOp]) -> Compute:
    indices, axis = list(op.view.indices), op.view.dimension.value
    source = op.type(op.view.source)
    shape = source.shape
    expect(0 <= axis < len(shape), f"has no dimension {axis}")
    expect(all(0 <= i < shape[axis] for i in indices), f"has an index outside [0, {shape[axis]})")
    expected = (*shape[:axis], len(indices), *shape[axis + 1 :])
    expect(op.result.shape == expected, f"must have a result of shape {format_shape(expected)}")
    expect(op.result.element.width == source.element.width, "must keep the element type")
    return lambda frame, value: value.move(lambda array: np.take(array, indices, axis))


@RULES.add("tpu.dynamic_gather")
def dynamic_gather(op: Op[tpu.DynamicGatherOp]) -> Compute:
    """An index is a row-major position over the op's dimensions, and wraps around."""
    source_shape, index_type = op.type(op.view.source).shape, op.type(op.view.indices).element
    sizes = {dim: source_shape[dim] for dim in op.view.dimensions}
    shape, width = op.result.shape, op.result.element.width

    def compute(frame: Frame, value: Value, indices: Value) -> Value:
        position = index_type.signed(indices.bits).astype(np.int64) % math.prod(sizes.values())
        index = list(np.indices(shape, sparse=True))
        for dim, size in reversed(sizes.items()):
            position, index[dim] = divmod(position, size)
        picked = value[tuple(index)]
        if indices.shadow is None:
            return picked
        return choose(indices.shadow == 0, picked, derive(picked.bits, width, indices))

    return compute
