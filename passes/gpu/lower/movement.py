"""The ops that only move a vector's elements. numpy does the same to their indices."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.core.ir import element_type, is_vector, shape_of
from mosaic_opt.layout.gpu.registers import SPLAT, THREADS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu, vector
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers, table_of
from mosaic_opt.passes.gpu.lower.views import mixed
from mosaic_opt.passes.gpu.lower.writer import Element, bit_width, elements_of, require
from mosaic_opt.passes.rewrite import vector_type


def _move(
    w: Lowering, sources: Sequence[ir.Value], arrange: Callable[..., np.ndarray]
) -> Sequence[Result]:
    """`arrange` takes an array for each source, and gives one in the shape of the result."""
    (result,), parts = w.old.results, [w.held(source) for source in sources]
    table = w.result_table if is_vector(result) else SPLAT.table(())
    if len(parts) == 1 and parts[0].is_splat:
        return [parts[0] if is_vector(result) else w.scalar(parts[0].elements[0])]
    is_single = math.prod(shape_of(result)) == 1
    require(table.any() or is_single, "cannot give a splat, as its elements may differ")
    elements: list[Element] = []
    numbered, held, first = [], [], 0
    for source, part in zip(sources, parts, strict=True):
        shape = shape_of(source)
        own = np.zeros(shape, np.int64) if part.is_splat else np.arange(math.prod(shape))
        numbered.append(first + own.reshape(shape))
        held.append(first + part.table.reshape(THREADS, -1))
        elements += part.elements
        first += math.prod(shape)
    together = Registers(np.concatenate(held, axis=1), elements)
    moved = w.gather(together, np.ravel(arrange(*numbered))[table])
    return [Registers(table, moved, not table.any()) if is_vector(result) else w.scalar(moved[0])]


@lowers("mosaic_gpu.layout_cast", "vector.shape_cast")
def lower_reshape(op: ir.OpView, w: Lowering) -> Sequence[Result]:
    if isinstance(op, mosaic_gpu.LayoutCastOp):
        table = w.result_table
        is_as_asked = np.array_equal(table, table_of(op.new_layout, shape_of(op.x)))
        require(is_as_asked, "has out_layouts that differ from its new_layout")
    return _move(w, [op.operands[0]], lambda x: x)


@lowers("vector.broadcast")
def lower_broadcast(op: vector.BroadcastOp, w: Lowering) -> Sequence[Result]:
    if not is_vector(op.source):
        return [Registers.splat(Element(op.source))]
    return _move(w, [op.source], lambda x: np.broadcast_to(x, shape_of(op.result)))


@lowers("mosaic_gpu.broadcast_in_dim")
def lower_broadcast_in_dim(op: mosaic_gpu.BroadcastInDimOp, w: Lowering) -> Sequence[Result]:
    shape, source = shape_of(op.result), op.operands[0]
    added = [dim for dim in range(len(shape)) if dim not in op.broadcast_dimensions]
    return _move(w, [source], lambda x: np.broadcast_to(np.expand_dims(x, added), shape))


@lowers("vector.transpose")
def lower_transpose(op: vector.TransposeOp, w: Lowering) -> Sequence[Result]:
    return _move(w, [op.operands[0]], lambda x: x.transpose(list(op.permutation)))


def _window(offsets: ir.ArrayAttr, sizes: Sequence[int]) -> tuple[slice, ...]:
    starts = [ir.IntegerAttr(offset).value for offset in offsets]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=False))


@lowers("vector.extract_strided_slice")
def lower_slice(op: vector.ExtractStridedSliceOp, w: Lowering) -> Sequence[Result]:
    return _move(w, [op.operands[0]], lambda x: x[_window(op.offsets, shape_of(op.result))])


@lowers("vector.insert_strided_slice")
def lower_insert_slice(op: vector.InsertStridedSliceOp, w: Lowering) -> Sequence[Result]:
    def insert(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        whole[_window(op.offsets, (1,) * (whole.ndim - part.ndim) + part.shape)] = part
        return whole

    return _move(w, list(op.operands), insert)


@lowers("vector.extract")
def lower_extract(op: vector.ExtractOp, w: Lowering) -> Sequence[Result]:
    source, position = op.operands[0], mixed(op.static_position, op.dynamic_position)
    sizes = zip(position, shape_of(source), strict=False)
    is_known = all(isinstance(index, int) and 0 <= index < size for index, size in sizes)
    require(is_known or w.held(source).is_splat, "must have constant indices inside its vector")
    return _move(w, [source], lambda x: x[tuple(position)])


@lowers("mosaic_gpu.vector_concat")
def lower_concat(op: mosaic_gpu.VectorConcatOp, w: Lowering) -> Sequence[Result]:
    return _move(w, list(op.parts), lambda *parts: np.concatenate(parts, op.dimension.value))


@lowers("mosaic_gpu.broadcasted_iota")
def lower_iota(op: mosaic_gpu.BroadcastedIotaOp, w: Lowering) -> Sequence[Result]:
    table, shape, type = w.result_table, shape_of(op.result), element_type(op.result)
    require(table.any() or shape[op.dimension.value] == 1, "cannot give a splat")
    require(bit_width(type) >= 16 or isinstance(type, ir.IntegerType), f"cannot count in {type}")
    values = []
    for own in np.unravel_index(table.reshape(THREADS, -1).T, shape)[op.dimension.value]:
        index = w.value(w.add(w.by_thread(own - own[0]), int(own[0])))
        is_float = isinstance(type, ir.FloatType)
        values.append(w.convert("arith.sitofp", index, type) if is_float else w.resize(index, type))
    return [Registers.of(table, values)]


@lowers("vector.bitcast")
def lower_bitcast(op: vector.BitCastOp, w: Lowering) -> Sequence[Result]:
    """A wide element has several narrow ones, the first in its low bits."""
    source, table, type = w.held(op.source), w.result_table, element_type(op.result)
    before, after = bit_width(source.type), bit_width(type)
    splits, joins = max(before // after, 1), max(after // before, 1)
    require(table.any() or (source.is_splat and splits == 1), "cannot give a splat")
    wanted = table.reshape(THREADS, -1, 1)
    wanted = (source.table.reshape(THREADS, -1, 1) if splits > 1 else wanted) * joins
    parts = w.gather(source, wanted + np.arange(joins))
    cast = elements_of(
        *(
            w.op("vector.bitcast", vector_type([splits], type), w.pack(parts[n : n + joins]))
            for n in range(0, len(parts), joins)
        )
    )
    if splits > 1:
        held = Registers(wanted * splits + np.arange(splits), cast)
        cast = w.gather(held, table % splits if source.is_splat else table)
    return [Registers(table, cast, not table.any())]
