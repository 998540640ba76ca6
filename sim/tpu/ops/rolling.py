"""The two ops between a logical vector and the vregs that hold it in some layout."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.ir import AnyOp
from mosaic_opt.dialects.tpu.attributes import vector_layouts
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I1, Array, Type
from mosaic_opt.sim.errors import expect, expect_agreement
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.positions import positions
from mosaic_opt.sim.tpu.ops.vreg import WORD_WIDTH, common_value, flag_converter
from mosaic_opt.sim.values import Value, arrange

RULES = RuleSet()

_WORDS = (SUBLANES, LANES)
_WORD_COUNT = SUBLANES * LANES


class _Arrangement(NamedTuple):
    """Where each element of a logical vector is in its vregs."""

    layout: VectorLayout
    shape: tuple[int, ...]
    """The vector's shape, with the layout's implicit dimensions put in."""
    position: Array
    """Each element's flat position in an array (vregs, sublanes, lanes, packing).

    This has the shape `shape`, but that a replicated dimension lists every row or column of a vreg.
    """


def _stated_layout(op: AnyOp, key: str, number: int = 0) -> VectorLayout | None:
    """Returns an entry of an op's `in_layout` or `out_layout`, if it has one."""
    layouts = vector_layouts(op.attributes.get(key))
    return layouts[number] if number < len(layouts) else None


def _arrange(stated: VectorLayout | None, vector: Type, vregs: Sequence[Type]) -> _Arrangement:
    """Checks that the vregs can hold the vector. With no layout stated, it is the native one."""
    expect(vregs and all(vreg == vregs[0] for vreg in vregs), "needs vregs of one type")
    vreg = vregs[0]
    packing = vreg.size // _WORD_COUNT
    expect(vreg.shape[:2] == _WORDS and WORD_WIDTH % packing == 0, "needs vregs of 8x128 words")
    width = WORD_WIDTH // packing
    layout = stated or VectorLayout.native(width, len(vector.shape))
    shape = layout.with_implicit(vector.shape, 1)
    expect(len(shape) >= 2, f"needs an implicit dimension in the layout {layout}")
    fits = vector.element == I1 or vector.element.width == layout.bitwidth == width
    expect(fits and vector.element == vreg.element, f"has elements that do not suit {layout}")
    bad_tiles = f"the tiles of the layout {layout} do not fill a vreg"
    expect_agreement(layout.vreg_slice[1] > 0, bad_tiles)
    count = layout.vreg_count(vector.shape)
    expect(count == len(vregs), f"needs {count} vregs for the layout {layout}")
    position = _locate_elements(layout, shape, layout.vreg_grid(vector.shape))
    expect_agreement(position.max() < count * _WORD_COUNT * layout.packing, bad_tiles)
    return _Arrangement(layout, shape, position)


def _locate_elements(layout: VectorLayout, shape: tuple[int, ...], grid: tuple[int, ...]) -> Array:
    """Returns `_Arrangement.position`. `grid` is the shape of the array of vregs."""
    rows, columns = (
        np.arange(covered) if offset is None else offset + np.arange(size)
        for offset, size, covered in zip(layout.offsets, shape[-2:], layout.vreg_slice, strict=True)
    )
    grid_row, row = divmod(rows[:, np.newaxis], layout.vreg_slice[0])  # (rows, 1)
    grid_column, column = divmod(columns, layout.vreg_slice[1])  # (columns,)
    *leading, grid_rows, grid_columns = grid
    matrix = positions((*leading, 1, 1), range(len(leading)))  # (*leading, 1, 1)
    vreg = (matrix * grid_rows + grid_row) * grid_columns + grid_column
    sublane, lane, subelement = layout.locate(row, column)  # (rows, columns)
    return ((vreg * SUBLANES + sublane) * LANES + lane) * layout.packing + subelement


def _collapse_replicated(op: Op, value: Value, layout: VectorLayout, width: int) -> Value:
    """Returns the value with size 1 in each replicated dimension, along which it must not vary."""
    for axis, offset in zip((-2, -1), layout.offsets, strict=True):
        if offset is None:
            what = "a replicated dimension that is not constant"
            value = common_value(op, value, axis, width, what)
    return value


@RULES.add("tpu.roll_vectors")
def roll_vectors(op: Op[tpu.RollVectorsOp]) -> Compute:
    result = op.result
    layout, shape, position = _arrange(_stated_layout(op.source, "out_layout"), result, op.operands)
    # A mask's vregs may have more or fewer flags in a word than its layout has elements.
    is_mask = result.element == I1
    flag_per_element = flag_converter(op, op.operands[0].size, _WORDS, layout.packing)

    def compute(frame: Frame, *vregs: Value) -> Value:
        if is_mask:
            vregs = tuple(map(flag_per_element, vregs))
        value = arrange(lambda *arrays: np.stack(arrays).reshape(-1)[position], *vregs)
        value = _collapse_replicated(op, value, layout, result.element.width)
        return value.broadcast(shape).reshape(result.shape)

    return compute


@RULES.add("tpu.unroll_vectors")
def unroll_vectors(op: Op[tpu.UnrollVectorsOp]) -> Compute:
    operand, source = op.view.input, op.type(op.view.input)
    stated = _stated_layout(op.source, "in_layout")
    if stated is None and isinstance(operand, ir.OpResult):
        stated = _stated_layout(operand.owner, "out_layout", operand.result_number)
    layout, shape, position = _arrange(stated, source, op.results)
    vreg, count = op.result, len(op.results)
    all_vregs = (count, *_WORDS, layout.packing)
    # The inverse of `position`: the flat element at each place in the vregs, or -1 in the padding.
    taken = np.full(math.prod(all_vregs), -1)
    taken[position] = np.arange(position.size).reshape(position.shape)
    # This changes nothing but a mask, whose vregs may have a packing other than its layout's.
    repack = flag_converter(op, _WORD_COUNT * layout.packing, _WORDS, vreg.size // _WORD_COUNT)
    width, origin = source.element.width, op.origin("the padding")

    def compute(frame: Frame, value: Value) -> list[Value]:
        value = _collapse_replicated(op, value.reshape(shape), layout, width)
        flat = value.broadcast(position.shape).move(lambda array: array.reshape(-1)[taken])
        vregs = op.poison.keep(taken >= 0, flat, width, origin).reshape(all_vregs)
        return [repack(vregs[number]).reshape(vreg.shape) for number in range(count)]

    return compute
