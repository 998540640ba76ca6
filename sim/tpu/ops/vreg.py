"""Ops on vector registers, whose shape is sublanes, lanes and, if packed, subelements."""

import math
from typing import Any

import numpy as np

from mosaic_opt.dialects.tpu.attributes import vector_layouts
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import I1, Array, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.tpu.ops.conversion import converter
from mosaic_opt.sim.tpu.ops.movement import box_mask, positions
from mosaic_opt.sim.values import ORIGIN, Value, all_bits, arrange, regroup, spread


@runs("tpu.bitcast_vreg")
def bitcast_vreg(op: Op) -> Compute:
    source, result = op.operands[0], op.result
    widths = source.element.width, result.element.width
    expect(source.size * widths[0] == result.size * widths[1], "must keep the number of bits")
    return lambda value: regroup(value.reshape((-1,)), *widths, axis=-1).reshape(result.shape)


@runs("tpu.sublane_shuffle")
def sublane_shuffle(op: Op) -> Compute:
    pattern = op.attribute("pattern")
    return lambda a, b: arrange(lambda *pair: np.concatenate(pair)[pattern], a, b)


@runs("tpu.broadcast_in_sublanes")
def broadcast_in_sublanes(op: Op) -> Compute:
    shape, origin = op.result.shape, op.origin("a sublane with no lane to take")
    expect(op.operands[0] == op.result and len(shape) >= 2, "needs two vregs of one type")
    sublanes = np.arange(shape[0])
    lanes = sublanes + op.attribute("lane")
    exists = ((lanes >= 0) & (lanes < shape[1])).reshape(-1, *[1] * (len(shape) - 1))

    def compute(value: Value) -> Value:
        column = value[sublanes, lanes % shape[1]][:, np.newaxis]
        return op.poison.keep(exists, column.broadcast(shape), op.result.element.width, origin)

    return compute


@runs("tpu.create_mask")
def create_mask(op: Op) -> Compute:
    rank = len(op.operands) // 2
    expect(op.result.element == I1 and rank <= len(op.result.shape), "needs a mask of that rank")

    def compute(*bounds: Value) -> Value:
        numbers = op.integers(bounds, "the bound of a mask")
        return box_mask(op.result.shape, numbers[:rank], numbers[rank:])

    return compute


@runs("tpu.create_subelement_mask")
def create_subelement_mask(op: Op) -> Compute:
    shape, first, end = op.result.shape, op.attribute("from"), op.attribute("to")
    expect(op.result.element == I1 and len(shape) in (2, 3), "needs a vreg of flags as its result")
    expect(first != end, "has equal bounds, which could mean no rows or all")
    row = positions(shape, [0, 2][: len(shape) - 1])
    inside = (first <= row) & (row < end) if first < end else (first <= row) | (row < end)
    value = Value(I1.bits(inside)).broadcast(shape)
    return lambda: value


def _agreed(op: Op, copies: Value, axis: int, width: int, what: str) -> Value:
    """The one value along an axis, which stays with size 1; undefined where there are several."""
    first = copies.move(lambda array: np.take(array, [0], axis))
    if copies.shadow is not None:
        first = Value(first.bits, spread(copies.shadow.max(axis, keepdims=True), width))
    same = (copies.bits == first.bits).all(axis, keepdims=True) | (first.full_shadow() != 0)
    return op.poison.keep(same, first, width, op.origin(what))


def with_flags(op: Op, mask: Value, words: tuple[int, ...], count: int) -> Value:
    """A mask with `count` flags for each word, along a last axis."""
    mask = mask.reshape((*words, -1))
    if mask.shape[-1] <= count:
        return mask.move(lambda array: np.repeat(array, count // mask.shape[-1], -1))
    return _agreed(op, mask.reshape((*words, count, -1)), -1, 1, "a word whose flags differ")[
        ..., 0
    ]


@runs("tpu.mask_cast")
def mask_cast(op: Op) -> Compute:
    shapes = op.operands[0].shape, op.result.shape
    words = max(shapes, key=len)[:-1]
    count = op.result.size // math.prod(words)
    return lambda mask: with_flags(op, mask, words, count).reshape(op.result.shape)


def _slots(packed: tuple[int, ...], count: int, format: str) -> Array:
    """For each of the vregs that pack into one: the flat position there of each of its elements."""
    position = np.arange(math.prod(packed)).reshape(packed)
    *words, packing = packed
    if format == "interleaved":
        return np.moveaxis(position.reshape(*words, -1, count), -1, 0)
    if not words:  # A SparseCore's vreg is one row.
        return position.reshape(count, -1)
    rows = np.moveaxis(position, -1, 1).reshape(count, words[0], packing // count, *words[1:])
    return np.moveaxis(rows, 2, -1)


@runs("tpu.pack_subelements", "tpu.pack_vmsk")
def pack(op: Op) -> Compute:
    source, result = op.operands[0], op.result
    count = result.size // source.size
    filled = op.attribute("positions", list(range(len(op.operands))))
    order = np.argsort(
        _slots(result.shape, count, op.attribute("pack_format", "compressed")), axis=None
    )
    narrow = converter(source.element, result.element, not op.attribute("unsigned_integers", False))
    origin = op.origin("an empty slot")

    def compute(*values: Value) -> Value:
        given = dict(zip(filled, map(narrow, values), strict=True))
        slots = [
            given.get(i) or op.poison.fill(source.shape, result.element.width, origin)
            for i in range(count)
        ]
        return arrange(lambda *arrays: np.stack(arrays).reshape(-1)[order], *slots).reshape(
            result.shape
        )

    return compute


@runs("tpu.unpack_subelements")
def unpack(op: Op) -> Compute:
    source, result = op.operands[0], op.result
    narrow, wide = source.element.width, result.element.width
    expect(source.size * narrow == result.size * wide, "must go from one vreg to one")
    slots = _slots(source.shape, wide // narrow, op.attribute("pack_format", "compressed"))
    taken = slots[op.attribute("index")].reshape(result.shape)
    widen = converter(source.element, result.element, not op.attribute("unsigned_integers", False))
    is_integer = not (source.element.float_type or result.element.float_type)
    extends, origin = (
        op.attribute("integer_extended", True) or not is_integer,
        op.origin("the upper bits"),
    )
    low = (1 << narrow) - 1

    def compute(value: Value) -> Value:
        slot = value.move(lambda array: array.reshape(-1)[taken])
        if extends:
            return widen(slot)
        upper = op.poison.fill(result.shape, wide, origin)
        bits = upper.bits >> narrow << narrow | slot.bits
        if upper.shadow is None:
            return Value(bits)
        lower: Array = slot.full_shadow()
        origins: Array = np.where(lower != 0, lower, upper.shadow)
        return Value(bits, origins & ORIGIN | all_bits(wide) - low | lower & low)

    return compute


def _stated_layout(op: ir.Operation, key: str, position: int = 0) -> VectorLayout | None:
    layouts = vector_layouts(op.attributes.get(key))
    return layouts[position] if position < len(layouts) else None


def _placed(
    layout: VectorLayout | None, vector: Type, vregs: list[Type]
) -> tuple[VectorLayout, Array]:
    """The layout, and the flat position in the vregs of each element of the implicit shape.

    A replicated dimension lists every position that one vreg has for it.
    """
    expect(vregs and all(each == vregs[0] for each in vregs), "needs vregs of one type")
    packing = vregs[0].size // (SUBLANES * LANES)
    expect(
        vregs[0].shape[:2] == (SUBLANES, LANES) and 32 % packing == 0, "needs vregs of 8x128 words"
    )
    layout = layout or VectorLayout.native(32 // packing, len(vector.shape))
    shape = layout.with_implicit(vector.shape, 1)
    expect(len(shape) >= 2, f"needs an implicit dimension in the layout {layout}")
    fits = vector.element == I1 or vector.element.width == layout.bitwidth == 32 // packing
    expect(fits and vector.element == vregs[0].element, f"has elements that do not suit {layout}")
    grid = layout.vreg_grid(vector.shape)
    expect(math.prod(grid) == len(vregs), f"needs {math.prod(grid)} vregs for the layout {layout}")

    row, column = (
        np.arange(window) if offset is None else offset + np.arange(size)
        for offset, size, window in zip(layout.offsets, shape[-2:], layout.window, strict=True)
    )
    (down, row), (across, column) = (
        divmod(row[:, None], layout.window[0]),
        divmod(column, layout.window[1]),
    )
    sublane, lane, subelement = layout.place(row, column)
    vreg = (positions((*grid[:-2], 1, 1), range(len(grid) - 2)) * grid[-2] + down) * grid[
        -1
    ] + across
    return layout, ((vreg * SUBLANES + sublane) * LANES + lane) * layout.packing + subelement


@runs("tpu.roll_vectors")
def roll_vectors(op: Op) -> Compute:
    result, width = op.result, op.result.element.width
    layout, position = _placed(_stated_layout(op.source, "out_layout"), result, op.operands)

    def compute(*vregs: Value) -> Value:
        if result.element == I1:
            vregs = tuple(with_flags(op, each, (SUBLANES, LANES), layout.packing) for each in vregs)
        value = arrange(lambda *arrays: np.stack(arrays).reshape(-1)[position], *vregs)
        for axis, offset in zip((-2, -1), layout.offsets, strict=True):
            if offset is None:
                value = _agreed(
                    op, value, axis, width, "a replicated dimension that is not constant"
                )
        return value.broadcast(layout.with_implicit(result.shape, 1)).reshape(result.shape)

    return compute


@runs("tpu.unroll_vectors")
def unroll_vectors(op: Op) -> Compute:
    source, width = op.operands[0], op.operands[0].element.width
    stated, operand = _stated_layout(op.source, "in_layout"), op.source.operands[0]
    if stated is None and isinstance(operand, ir.OpResult):
        stated = _stated_layout(operand.owner.operation, "out_layout", operand.result_number)
    layout, position = _placed(stated, source, op.results)
    shape, origin = (len(op.results), SUBLANES, LANES, layout.packing), op.origin("the padding")
    taken = np.full(math.prod(shape), -1)
    taken[position] = np.arange(position.size).reshape(position.shape)

    def compute(value: Value) -> Any:
        value = value.reshape(layout.with_implicit(source.shape, 1))
        for axis, offset in zip((-2, -1), layout.offsets, strict=True):
            if offset is None:
                value = _agreed(
                    op, value, axis, width, "a replicated dimension that is not constant"
                )
        flat = value.broadcast(position.shape).move(lambda array: array.reshape(-1)[taken])
        vregs = op.poison.keep(taken >= 0, flat, width, origin).reshape(shape)
        count = op.result.size // (SUBLANES * LANES)
        results = [
            with_flags(op, vregs[i], (SUBLANES, LANES), count).reshape(op.result.shape)
            for i in range(shape[0])
        ]
        return results if len(results) > 1 else results[0]

    return compute
