"""Ops that move elements. Each states its map on logical elements; the planner does the rest."""

from collections.abc import Iterable

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer, is_vector, shape_of
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.apply.lowering import (
    Lowered,
    Lowering,
    element_key,
    lowers,
    not_canonical,
)
from mosaic_opt.passes.tpu.apply.shifts import as_i32, dynamic_roll, dynamic_slice
from mosaic_opt.passes.tpu.apply.sources import Source
from mosaic_opt.passes.tpu.apply.transposes import transpose
from mosaic_opt.passes.tpu.apply.vectors import MASK, Vector
from mosaic_opt.passes.tpu.planner.vreg_ops import vreg_type, width_of


@lowers("tpu.relayout", "tpu.assume_layout")
def lower_relayout(op: tpu.RelayoutOp | tpu.AssumeLayoutOp, ctx: Lowering) -> Vector:
    """Moves nothing yet: a vector gives the vregs of whichever layout its user asks for."""
    if op.input.type != op.result.type:
        raise OpError(op, f"'{op.name}' must keep its type")
    return ctx.vector(op.input).charge_to_current_op()


@lowers("tpu.reshape", "vector.shape_cast")
def lower_reshape(op: tpu.ReshapeOp | vector.ShapeCastOp, ctx: Lowering) -> Vector:
    return ctx.vector(op.source).reshape(shape_of(op.result))


@lowers("tpu.transpose", "vector.transpose")
def lower_transpose(op: tpu.TransposeOp | vector.TransposeOp, ctx: Lowering) -> Vector:
    return transpose(ctx.vector(op.vector), list(op.permutation))


@lowers("vector.broadcast")
def lower_broadcast(op: vector.BroadcastOp, ctx: Lowering) -> Vector:
    source, shape = op.source, shape_of(op.result)
    if is_vector(source):
        return ctx.vector(source).move(lambda cells: cells.broadcast(shape))
    element = element_key(op.result)
    vreg = ctx.builder.op("vector.broadcast", vreg_type(element), source)
    return Vector.uniform(ctx.mover, shape, element, vreg)


@lowers("tpu.concatenate")
def lower_concatenate(op: tpu.ConcatenateOp, ctx: Lowering) -> Vector:
    return Vector.concatenate(_at_one_width(ctx, op.sources), op.dimension.value)


@lowers("tpu.repeat")
def lower_repeat(op: tpu.RepeatOp, ctx: Lowering) -> Vector:
    return Vector.concatenate([ctx.vector(op.source)] * op.times.value, op.dimension.value)


def _at_one_width(ctx: Lowering, values: Iterable[ir.Value]) -> list[Vector]:
    """Returns the vectors of values of one element type. Masks may first differ in their widths."""
    parts = [ctx.vector(value) for value in values]
    if len({part.width for part in parts}) == 1:
        return parts
    return [part.to_words().truncate_words(MASK) for part in parts]


@lowers("tpu.gather")
def lower_gather(op: tpu.GatherOp, ctx: Lowering) -> Vector:
    source, indices, axis = ctx.vector(op.source), tuple(op.indices), op.dimension.value
    shape = source.shape
    is_in_bounds = 0 <= axis < len(shape) and all(0 <= index < shape[axis] for index in indices)
    if not is_in_bounds or shape_of(op.output) != (*shape[:axis], len(indices), *shape[axis + 1 :]):
        raise OpError(op, "'tpu.gather' has indices that do not suit its operand and result")
    return source.take(axis, indices)


@lowers("vector.extract_strided_slice")
def lower_extract_slice(op: vector.ExtractStridedSliceOp, ctx: Lowering) -> Vector:
    """Slices the leading axes. MLIR allows no stride but 1."""
    part = ctx.vector(op.source)
    spans = zip(_integers(op.offsets), _integers(op.sizes), strict=True)
    for axis, (start, size) in enumerate(spans):
        part = part.take(axis, range(start, start + size))
    return part


@lowers("vector.insert_strided_slice")
def lower_insert_slice(op: vector.InsertStridedSliceOp, ctx: Lowering) -> Vector:
    part, whole = _at_one_width(ctx, (op.valueToStore, op.dest))
    return _insert(part, whole, _integers(op.offsets))


@lowers("vector.insert")
def lower_insert(op: vector.InsertOp, ctx: Lowering) -> Vector:
    if not is_vector(op.valueToStore) or len(op.dynamic_position):
        raise not_canonical(op)
    part, whole = _at_one_width(ctx, (op.valueToStore, op.dest))
    return _insert(part, whole, list(op.static_position))


def _insert(part: Vector, whole: Vector, starts: list[int]) -> Vector:
    """Overwrites a block: along each axis, it joins what is before it, the block, and the rest."""
    part = part.reshape((1,) * (len(whole.shape) - len(part.shape)) + part.shape)

    def insert_into(around: Vector, axis: int) -> Vector:
        if axis == len(starts):
            return part
        start, end, size = starts[axis], starts[axis] + part.shape[axis], around.shape[axis]
        middle = insert_into(around.take(axis, range(start, end)), axis + 1)
        before = [around.take(axis, range(start))] if start else []
        after = [around.take(axis, range(end, size))] if end < size else []
        return Vector.concatenate([*before, middle, *after], axis)

    return insert_into(whole, 0)


def _integers(array: ir.ArrayAttr) -> list[int]:
    return [ir.IntegerAttr(entry).value for entry in array]


@lowers("vector.extract")
def lower_extract(op: vector.ExtractOp, ctx: Lowering) -> Lowered:
    part, dynamic_positions = ctx.vector(op.source), iter(op.dynamic_position)
    for position in op.static_position:
        if ir.ShapedType.is_dynamic_size(position):
            part = dynamic_slice(part, 0, as_i32(ctx.builder, next(dynamic_positions)), size=1)
            position = 0
        index = max(position, 0)  # -1 gives poison, for which any element will do.
        part = part.take(0, (index,)).reshape(part.shape[1:])
    return part.reshape(shape_of(op.result)) if is_vector(op.result) else to_scalar(part)


def to_scalar(single: Vector) -> Node:
    """Returns the only element of a vector of 32-bit elements."""
    (vreg,) = single.reshape((1, 1)).vregs(VectorLayout.native(32))
    b = single.mover.builder
    return b.op("vector.extract", single.element, vreg, static_position="array<i64: 0, 0>")


@lowers("tpu.bitcast")
def lower_bitcast_of_rows(op: tpu.BitcastOp, ctx: Lowering) -> Vector:
    """Splits or joins rows: 8x128 elements of i32 are 16x128 of i16."""
    source, element = ctx.vector(op.input), element_key(op.output)
    _refuse_masks(op, source, element)
    return _bitcast_rows(source, element)


@lowers("vector.bitcast")
def lower_bitcast_of_columns(op: vector.BitCastOp, ctx: Lowering) -> Vector:
    """Splits or joins columns: 8x128 elements of i32 are 8x256 of i16.

    The parts of each wide element get an axis of their own, which is moved to where the rows are.
    So this example goes through 8x1x128 of i32, 8x2x128 of i16 and 8x128x2.
    """
    source, element = ctx.vector(op.source), element_key(op.result)
    _refuse_masks(op, source, element)
    if width_of(element) == source.width:
        return source.retype(element)
    shape, rank = shape_of(op.result), len(source.shape)
    wide_columns = min(shape[-1], source.shape[-1])
    swap = (*range(rank - 1), rank, rank - 1)
    split = source.reshape((*shape[:-1], wide_columns, source.shape[-1] // wide_columns))
    return _bitcast_rows(split.permute(swap), element).permute(swap).reshape(shape)


def _refuse_masks(op: ir.OpView, source: Vector, element: str) -> None:
    if MASK in (source.element, element):
        raise OpError(op, "a mask has no bits to reinterpret; convert it to integers first")


def _bitcast_rows(old: Vector, element: str) -> Vector:
    """Reads the same pools as another type. Neighbouring narrow rows make one wide row."""
    width = width_of(element)
    if width == old.width:
        return old.retype(element)
    packed = [source for source in old.sources if not source.packs_to]
    if width < old.width:
        count = old.width // width
        sources = [Source(source.cells.split_rows(count), source.pools) for source in packed]
    else:
        # That takes the parts of each wide element to be in one word, as they are in native vregs.
        count = width // old.width
        sources = _join_rows(packed, count)
        if not sources:
            sources = _join_rows([old.source_through(old.native_layout)], count)
    return Vector.from_sources(old.mover, sources, element)


def _join_rows(sources: list[Source], count: int) -> list[Source]:
    """Returns those sources in which every `count` rows can be read as one, read that way."""
    return [
        Source(cells, source.pools)
        for source in sources
        if (cells := source.cells.join_rows(count)) is not None
    ]


@lowers("tpu.rotate")
def lower_rotate(op: tpu.RotateOp, ctx: Lowering) -> Vector:
    return _rotate(op, ctx.vector(op.value), op.amount.value)


@lowers("tpu.dynamic_rotate")
def lower_dynamic_rotate(op: tpu.DynamicRotateOp, ctx: Lowering) -> Vector:
    source, amount = ctx.vector(op.value), constant_integer(op.amount)
    if amount is not None:
        return _rotate(op, source, amount)
    return _rotate(op, dynamic_roll(source, op.dimension.value, op.amount), amount=0)


def _rotate(op: tpu.RotateOp | tpu.DynamicRotateOp, source: Vector, amount: int) -> Vector:
    """Rolls by `amount`, and by the op's stride more at each index of its stride dimension."""
    axis = op.dimension.value
    size = source.shape[axis]
    stride = 0 if op.stride is None else op.stride.value
    if not stride:
        first = -amount % size
        return source.take(axis, (*range(first, size), *range(first))) if first else source
    stride_axis = axis if op.stride_dimension is None else op.stride_dimension.value
    indices = np.indices(source.shape, sparse=True)
    origins = (indices[axis] - amount - stride * indices[stride_axis]) % size
    origins = np.broadcast_to(origins, source.shape)  # Each element's old index along the axis.
    return source.move(
        lambda cells: cells.rearrange(lambda array: np.take_along_axis(array, origins, axis))
    )
