"""Ops that move elements. Each states its map on logical elements; the planner does the rest."""

from collections.abc import Iterable

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Node, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.shifts import as_i32, dynamic_slice, rolled
from mosaic_opt.passes.tpu.apply.sources import Form
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, constant_integer, is_vector, shape_of


@lowers("tpu.relayout", "tpu.assume_layout")
def unchanged(op: ir.Operation, ctx: Lowering) -> Lowered:
    if op.operands[0].type != op.result.type:
        raise OpError(op, f"'{op.name}' must keep its type")
    return ctx[op.operands[0]].attributed()


@lowers("tpu.reshape", "vector.shape_cast")
def reshape(op: ir.Operation, ctx: Lowering) -> Lowered:
    return ctx[op.operands[0]].reshaped(shape_of(op.result))


@lowers("tpu.transpose", "vector.transpose")
def transpose(op: ir.Operation, ctx: Lowering) -> Lowered:
    return ctx[op.operands[0]].transposed(attribute(op, "permutation"))


@lowers("vector.broadcast")
def broadcast(op: ir.Operation, ctx: Lowering) -> Lowered:
    (source,), kind = op.operands, Kind.of(op.result)
    if is_vector(source):
        return ctx[source].moved(lambda cells: cells.broadcast(shape_of(op.result)))
    return ctx.uniform(
        op.result, ctx.builder.op("vector.broadcast", vreg_type(kind.element), source)
    )


def _same_width(ctx: Lowering, values: Iterable[ir.Value]) -> list[Vector]:
    """Masks of one op may have layouts of different widths."""
    vectors = [ctx[each] for each in values]
    if len({each.width for each in vectors}) == 1:
        return vectors
    return [each.as_words().from_words("i1") for each in vectors]


@lowers("tpu.concatenate", "tpu.repeat")
def concatenate(op: ir.Operation, ctx: Lowering) -> Lowered:
    parts: list[Vector] = _same_width(ctx, op.operands) * attribute(op, "times", 1)
    return Vector.concatenated(parts, attribute(op, "dimension"))


@lowers("tpu.gather")
def gather(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, indices, axis = (
        ctx[op.operands[0]],
        attribute(op, "indices"),
        attribute(op, "dimension"),
    )
    fits = 0 <= axis < len(source.shape) and all(0 <= i < source.shape[axis] for i in indices)
    if not fits or shape_of(op.result) != (
        *source.shape[:axis],
        len(indices),
        *source.shape[axis + 1 :],
    ):
        raise OpError(op, "'tpu.gather' has indices that do not suit its operand and result")
    return source.taken(axis, tuple(indices))


@lowers("vector.extract_strided_slice")
def extract_slice(op: ir.Operation, ctx: Lowering) -> Lowered:
    vector, spans = (
        ctx[op.operands[0]],
        zip(attribute(op, "offsets"), attribute(op, "sizes"), strict=True),
    )
    for axis, (start, size) in enumerate(spans):
        vector = vector.taken(axis, range(start, start + size))
    return vector


@lowers("vector.insert_strided_slice", "vector.insert")
def insert(op: ir.Operation, ctx: Lowering) -> Lowered:
    part, whole = _same_width(ctx, op.operands)
    part = part.reshaped((1,) * (len(whole.shape) - len(part.shape)) + part.shape)
    starts = attribute(op, "offsets", attribute(op, "static_position"))

    def inserted(around: Vector, axis: int) -> Vector:
        if axis == len(starts):
            return part
        start, end, size = starts[axis], starts[axis] + part.shape[axis], around.shape[axis]
        middle = inserted(around.taken(axis, range(start, end)), axis + 1)
        before = [around.taken(axis, range(start))] if start else []
        after = [around.taken(axis, range(end, size))] if end < size else []
        return Vector.concatenated([*before, middle, *after], axis)

    return inserted(whole, 0)


@lowers("vector.extract")
def extract(op: ir.Operation, ctx: Lowering) -> Lowered:
    vector, dynamic = ctx[op.operands[0]], list(op.operands)[1:]
    for position in attribute(op, "static_position"):
        if ir.ShapedType.is_dynamic_size(position):
            vector, position = dynamic_slice(vector, 0, as_i32(ctx.builder, dynamic.pop(0)), 1), 0
        vector = vector.taken(0, (max(position, 0),)).reshaped(vector.shape[1:])
    return vector.reshaped(shape_of(op.result)) if is_vector(op.result) else scalar(ctx, vector)


def scalar(ctx: Lowering, vector: Vector) -> Node:
    (vreg,) = vector.reshaped((1, 1)).vregs(VectorLayout.native(32))
    return ctx.builder.op(
        "vector.extract", vector.element, vreg, static_position="array<i64: 0, 0>"
    )


@lowers("tpu.bitcast", "vector.bitcast")
def bitcast(op: ir.Operation, ctx: Lowering) -> Lowered:
    """`tpu.bitcast` splits and joins rows. `vector.bitcast` does so with columns."""
    source, result = ctx[op.operands[0]], Kind.of(op.result)
    if "i1" in (source.element, result.element):
        raise OpError(op, "a mask has no bits to reinterpret; convert it to integers first")
    if result.width == source.width:
        return source.retyped(result.element)
    if op.name == "tpu.bitcast":
        return _regrouped_rows(source, result.element)
    shape, rank = shape_of(op.result), len(source.shape)
    columns, swap = min(shape[-1], source.shape[-1]), (*range(rank - 1), rank, rank - 1)
    rows = source.reshaped((*shape[:-1], columns, source.shape[-1] // columns)).permuted(swap)
    return _regrouped_rows(rows, result.element).permuted(swap).reshaped(shape)


def _regrouped_rows(source: Vector, element: str) -> Vector:
    count, forms = Kind(None, element).width, [each for each in source.forms if not each.packs]
    if count < source.width:
        split = [Form(each.cells.split_rows(source.width // count), each.banks) for each in forms]
        return Vector.in_forms(source.mover, split, element)
    count //= source.width

    def joined(forms: list[Form]) -> list[Form]:
        pairs = ((each.cells.joined_rows(count), each.banks) for each in forms)
        return [Form(cells, banks) for cells, banks in pairs if cells]

    forms = joined(forms) or joined([source.laid_out(source.native())])
    return Vector.in_forms(source.mover, forms, element)


@lowers("tpu.dynamic_rotate", "tpu.rotate")
def rotate(op: ir.Operation, ctx: Lowering) -> Lowered:
    vector, axis = ctx[op.operands[0]], attribute(op, "dimension")
    size, stride = vector.shape[axis], attribute(op, "stride", 0)
    amount = (
        attribute(op, "amount") if op.name == "tpu.rotate" else constant_integer(op.operands[1])
    )
    if amount is None:
        vector, amount = rolled(vector, axis, op.operands[1]), 0
    if not stride:
        first = -amount % size
        return vector.taken(axis, (*range(first, size), *range(first))) if first else vector
    grids = np.indices(vector.shape, sparse=True)
    taken = grids[axis] - amount - stride * grids[attribute(op, "stride_dimension", axis)]
    taken = np.broadcast_to(taken % size, vector.shape)
    return vector.moved(lambda cells: cells.mapped(lambda a: np.take_along_axis(a, taken, axis)))
