"""Ops on vector registers, whose shape is (sublanes, lanes) or (sublanes, lanes, packing)."""

import math
from collections.abc import Callable

import numpy as np

from mosaic_opt.core.ir import is_vector
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I1, Array
from mosaic_opt.sim.errors import expect, expect_agreement, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.conversion import converter
from mosaic_opt.sim.ops.common.elementwise import is_memref
from mosaic_opt.sim.ops.common.positions import box_mask, expect_dividing_widths, positions
from mosaic_opt.sim.values import ORIGIN, Value, all_bits, arrange, regroup, spread

RULES = RuleSet()

WORD_WIDTH = 32
"""The bits in one lane of one sublane."""


@RULES.add("tpu.bitcast_vreg")
def bitcast_vreg(op: Op[tpu.BitcastVregOp]) -> Compute:
    source, result = op.type(op.view.input), op.result
    width, new_width = source.element.width, result.element.width
    expect(source.size * width == result.size * new_width, "must keep the number of bits")
    expect_dividing_widths(width, new_width)

    def compute(frame: Frame, value: Value) -> Value:
        return regroup(value.reshape((-1,)), width, new_width, axis=-1).reshape(result.shape)

    return compute


@RULES.add("tpu.sublane_shuffle")
def sublane_shuffle(op: Op[tpu.SublaneShuffleOp]) -> Compute:
    pattern = list(op.view.pattern)
    return lambda frame, lhs, rhs: arrange(lambda *pair: np.concatenate(pair)[pattern], lhs, rhs)


@RULES.add("tpu.broadcast_in_sublanes")
def broadcast_in_sublanes(op: Op[tpu.BroadcastInSublanesOp]) -> Compute:
    """Sublane `s` is filled with its own lane `lane + s`."""
    shape, width = op.result.shape, op.result.element.width
    expect(op.type(op.view.source) == op.result and len(shape) >= 2, "needs two vregs of one type")
    sublanes = np.arange(shape[0])
    lanes = sublanes + op.view.lane.value
    exists = ((lanes >= 0) & (lanes < shape[1])).reshape(-1, *[1] * (len(shape) - 1))
    origin = op.origin("a sublane with no lane to take")

    def compute(frame: Frame, value: Value) -> Value:
        column = value[sublanes, lanes % shape[1]][:, np.newaxis]
        return op.poison.keep(exists, column.broadcast(shape), width, origin)

    return compute


# Masks.


@RULES.add("tpu.create_mask")
def create_mask(op: Op[tpu.CreateMaskOp]) -> Compute:
    shape, rank = op.result.shape, len(op.view.low)
    is_mask = op.result.element == I1 and not is_memref(op.view.output)
    expect(is_mask and rank <= len(shape), "needs a mask of that rank")

    def compute(frame: Frame, *bounds: Value) -> Value:
        numbers = op.integers(bounds, "the bound of a mask")
        return box_mask(shape, low=numbers[:rank], high=numbers[rank:])

    return compute


@RULES.add("tpu.create_subelement_mask")
def create_subelement_mask(op: Op[tpu.CreateSubelementMaskOp]) -> Compute:
    """The mask is true in a range of rows, which wraps around if it ends before it starts."""
    shape, first, end = op.result.shape, op.view.from_.value, op.view.to.value
    is_mask = op.result.element == I1 and is_vector(op.view.output)
    expect(is_mask and len(shape) in (2, 3), "needs a vreg of flags as its result")
    expect(first != end, "has equal bounds, which could mean no rows or all")
    row = positions(shape, [0, 2] if len(shape) == 3 else [0])
    inside = (first <= row) & (row < end) if first < end else (first <= row) | (row < end)
    value = Value(I1.bits(inside)).broadcast(shape)
    return lambda frame: value


def common_value(op: Op, copies: Value, axis: int, width: int, what: str) -> Value:
    """Returns the one value along an axis, which keeps size 1. Where they differ it is undefined.

    `what` describes that undefined data.
    """
    first = copies.move(lambda array: np.take(array, [0], axis))
    if copies.shadow is not None:
        first = Value(first.bits, spread(copies.shadow.max(axis, keepdims=True), width))
    agree = (copies.bits == first.bits).all(axis, keepdims=True) | (first.full_shadow() != 0)
    return op.poison.keep(agree, first, width, op.origin(what))


def expect_mask(op: Op, mask: ir.Value) -> None:
    is_mask = op.type(mask).element.width == 1 and not is_memref(mask)
    expect(is_mask, "needs a mask of i1 elements")


def flag_converter(
    op: Op, mask_size: int, words: tuple[int, ...], count: int
) -> Callable[[Value], Value]:
    """Returns the function that gives a mask `count` flags for each word: shape (*words, count).

    A flag is repeated to make more. To make fewer, the flags that become one must agree.
    """
    given, left_over = divmod(mask_size, math.prod(words))
    expect_agreement(
        given and not left_over and max(given, count) % min(given, count) == 0,
        f"a mask of {mask_size} flags cannot give {count} to each of {format_shape(words)} words",
    )

    def repeat(mask: Value) -> Value:
        return mask.move(lambda array: np.repeat(array.reshape(*words, given), count // given, -1))

    def merge(mask: Value) -> Value:
        groups = mask.reshape((*words, count, given // count))
        return common_value(op, groups, -1, 1, "a word whose flags differ")[..., 0]

    return repeat if given <= count else merge


@RULES.add("tpu.mask_cast")
def mask_cast(op: Op[tpu.MaskCastOp]) -> Compute:
    source, result = op.type(op.view.input), op.result
    words = max(source.shape, result.shape, key=len)[:-1]
    convert = flag_converter(op, source.size, words, count=result.size // math.prod(words))
    return lambda frame, mask: convert(mask).reshape(result.shape)


# Packing.


def _slots(packed: tuple[int, ...], count: int, pack_format: ir.Attribute | None) -> Array:
    """Returns where the elements of each of `count` vregs go in the one that they pack into.

    The result has shape (count, ...), and holds flat positions in the shape `packed`. Interleaved,
    each word has an element of every source. Compressed, which is the default, the rows of one
    source come before those of the next. Here are two sources of 2 sublanes and 1 lane:

    >>> _slots((2, 1, 2), 2, None).reshape(2, -1).tolist()
    [[0, 1], [2, 3]]
    >>> _slots((2, 1, 2), 2, tpu.PackFormatAttr.get("interleaved", ir.Context())).reshape(2, -1)
    array([[0, 2],
           [1, 3]])
    """
    position = np.arange(math.prod(packed)).reshape(packed)
    *words, packing = packed
    if pack_format is not None and tpu.PackFormatAttr(pack_format).value == "interleaved":
        return np.moveaxis(position.reshape(*words, -1, count), -1, 0)
    if not words:  # A SparseCore's vreg is one row.
        return position.reshape(count, -1)
    sublanes, *lanes = words
    rows = np.moveaxis(position, -1, 1)  # (sublanes, packing, *lanes)
    by_source = rows.reshape(count, sublanes, packing // count, *lanes)
    return np.moveaxis(by_source, 2, -1)


@RULES.add("tpu.pack_subelements", "tpu.pack_vmsk")
def pack(op: Op[tpu.PackSubelementsOp | tpu.PackMaskOp]) -> Compute:
    view = op.view
    source, result = op.type(view.sources[0]), op.result
    count = result.size // source.size
    filled = range(len(view.sources)) if view.positions is None else list(view.positions)
    pack_format, signed = None, True
    if isinstance(view, tpu.PackSubelementsOp):
        pack_format = view.pack_format
        signed = view.unsigned_integers is None or not view.unsigned_integers.value
    order = np.argsort(_slots(result.shape, count, pack_format), axis=None)
    narrow = converter(source.element, result.element, signed=signed)
    origin = op.origin("an empty slot")

    def compute(frame: Frame, *values: Value) -> Value:
        given = dict(zip(filled, map(narrow, values), strict=True))
        slots = [
            given.get(slot) or op.poison.fill(source.shape, result.element.width, origin)
            for slot in range(count)
        ]
        flat = arrange(lambda *arrays: np.stack(arrays).reshape(-1)[order], *slots)
        return flat.reshape(result.shape)

    return compute


@RULES.add("tpu.unpack_subelements")
def unpack(op: Op[tpu.UnpackSubelementsOp]) -> Compute:
    view = op.view
    source, result = op.type(view.source), op.result
    narrow, wide = source.element.width, result.element.width
    expect(source.size * narrow == result.size * wide, "must go from one vreg to one")
    expect_dividing_widths(narrow, wide)
    count = wide // narrow
    expect_agreement(
        source.shape and source.shape[-1] % count == 0,
        f"the last dimension of {format_shape(source.shape)} does not split into {count} slots",
    )
    taken = _slots(source.shape, count, view.pack_format)[view.index.value].reshape(result.shape)
    widen = converter(source.element, result.element, signed=not view.unsigned_integers.value)
    has_floats = source.element.float_type or result.element.float_type
    extends = has_floats or view.integer_extended.value
    low_bits, origin = (1 << narrow) - 1, op.origin("the upper bits")

    def with_undefined_upper_bits(slot: Value) -> Value:
        upper = op.poison.fill(result.shape, wide, origin)
        bits = ((upper.bits >> narrow) << narrow) | slot.bits
        if upper.shadow is None:
            return Value(bits)
        lower: Array = slot.full_shadow()
        origins: Array = np.where(lower != 0, lower, upper.shadow)
        undefined = (all_bits(wide) - low_bits) | (lower & low_bits)
        return Value(bits, (origins & ORIGIN) | undefined)

    def compute(frame: Frame, value: Value) -> Value:
        slot = value.move(lambda array: array.reshape(-1)[taken])
        return widen(slot) if extends else with_undefined_upper_bits(slot)

    return compute
