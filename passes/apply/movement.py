"""Ops that move elements. Each states its map on logical elements; the planner does the rest."""

from typing import Any

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.apply.builder import (
    FLAGS,
    WORDS,
    Builder,
    iota,
    number,
    select,
    splat,
    vreg_type,
)
from mosaic_opt.passes.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.apply.mover import EVERY_SUBLANE
from mosaic_opt.passes.apply.vectors import PADDING, Vector, spread
from mosaic_opt.passes.ir_views import Kind, attribute, constant_integer, is_vector, shape_of

_LONG_ROLL = 27
"""From this many vregs, a store and a load of each beat the rounds of selects."""


@lowers("tpu.relayout", "tpu.assume_layout")
def unchanged(op: ir.Operation, ctx: Lowering) -> Lowered:
    if op.operands[0].type != op.result.type:
        raise OpError(op, f"'{op.name}' must keep its type")
    return ctx[op.operands[0]]


@lowers("tpu.reshape", "vector.shape_cast")
def reshape(op: ir.Operation, ctx: Lowering) -> Lowered:
    return ctx[op.operands[0]].reshaped(shape_of(op.result))


@lowers("tpu.transpose", "vector.transpose")
def transpose(op: ir.Operation, ctx: Lowering) -> Lowered:
    return ctx[op.operands[0]].moved(lambda cells: cells.transpose(attribute(op, "permutation")))


@lowers("vector.broadcast")
def broadcast(op: ir.Operation, ctx: Lowering) -> Lowered:
    (source,), kind = op.operands, Kind.of(op.result)
    if is_vector(source):
        return ctx[source].moved(lambda cells: np.broadcast_to(cells, shape_of(op.result)))
    return ctx.uniform(
        op.result, ctx.builder.op("vector.broadcast", vreg_type(kind.element), source)
    )


def _same_width(ctx: Lowering, values: Any) -> list[Vector]:
    """Masks of one op may have layouts of different widths."""
    vectors = [ctx[each] for each in values]
    if len({each.width for each in vectors}) == 1:
        return vectors
    return [each.as_words().from_words("i1") for each in vectors]


@lowers("tpu.concatenate", "tpu.repeat")
def concatenate(op: ir.Operation, ctx: Lowering) -> Lowered:
    parts: list[Vector] = _same_width(ctx, op.operands) * attribute(op, "times", 1)
    return parts[0].with_cells(
        np.concatenate([each.cells for each in parts], attribute(op, "dimension"))
    )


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
    return source.moved(lambda cells: cells.take(indices, axis))


@lowers("vector.extract_strided_slice")
def extract_slice(op: ir.Operation, ctx: Lowering) -> Lowered:
    spans = zip(attribute(op, "offsets"), attribute(op, "sizes"), strict=True)
    return ctx[op.operands[0]].moved(lambda cells: cells[tuple(slice(a, a + n) for a, n in spans)])


@lowers("vector.insert_strided_slice", "vector.insert")
def insert(op: ir.Operation, ctx: Lowering) -> Lowered:
    part, whole = _same_width(ctx, op.operands)
    cells, where = whole.cells.copy(), attribute(op, "static_position")
    if where is None:
        sizes = (1,) * (cells.ndim - len(part.shape)) + part.shape
        where = [slice(a, a + n) for a, n in zip(attribute(op, "offsets"), sizes, strict=True)]
    cells[tuple(where)] = part.cells
    return whole.with_cells(cells)


@lowers("vector.extract")
def extract(op: ir.Operation, ctx: Lowering) -> Lowered:
    vector, dynamic = ctx[op.operands[0]], list(op.operands)[1:]
    for position in attribute(op, "static_position"):
        if ir.ShapedType.is_dynamic_size(position):
            vector, position = (
                dynamic_slice(ctx, vector, 0, as_i32(ctx.builder, dynamic.pop(0)), 1),
                0,
            )
        vector = vector.with_cells(np.asarray(vector.cells[position]))
    return vector.reshaped(shape_of(op.result)) if is_vector(op.result) else scalar(ctx, vector)


def scalar(ctx: Lowering, vector: Vector) -> ir.Value:
    (vreg,) = vector.reshaped((1, 1)).vregs(VectorLayout.native(32))
    return ctx.builder.op(
        "vector.extract", vector.element, vreg, static_position="array<i64: 0, 0>"
    )


@lowers("tpu.bitcast", "vector.bitcast")
def bitcast(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, result = ctx[op.operands[0]], Kind.of(op.result)
    if "i1" in (source.element, result.element):
        raise OpError(op, "a mask has no bits to reinterpret; convert it to integers first")
    axis = len(source.shape) - (2 if op.name == "tpu.bitcast" else 1)
    if result.width <= source.width:
        count, (row, lane) = source.width // result.width, divmod(source.cells[..., None], LANES)
        cells = np.where(row < 0, row, (row * count + np.arange(count)) * LANES + lane)
        return source.with_cells(
            np.moveaxis(cells, -1, axis + 1).reshape(shape_of(op.result))
            if count > 1
            else source.cells,
            result.element,
        )
    # Put the parts of each wide element in consecutive rows of one word, unless they are there.
    count = result.width // source.width
    parts = np.moveaxis(
        source.cells.reshape(*source.shape[:axis], -1, count, *source.shape[axis + 1 :]),
        axis + 1,
        0,
    )
    offsets = np.arange(count).reshape(-1, *[1] * len(source.shape)) * LANES
    row, lane = divmod(parts[0], LANES)
    if (row % count == 0).all() and (parts == parts[0] + offsets).all():
        return source.with_cells(row // count * LANES + lane, result.element)
    layout = ctx.layout(op.result)
    rows = np.stack([spread(layout, each) for each in parts], 2)
    vregs = ctx.mover.gather(rows.reshape(len(rows), -1, LANES), source.width)
    return ctx.placed(
        op.result, [ctx.builder.cast(each, vreg_type(result.element)) for each in vregs]
    )


@lowers("tpu.dynamic_rotate", "tpu.rotate")
def rotate(op: ir.Operation, ctx: Lowering) -> Lowered:
    vector, axis, b = ctx[op.operands[0]], attribute(op, "dimension"), ctx.builder
    size = vector.shape[axis]
    amount = (
        attribute(op, "amount") if op.name == "tpu.rotate" else constant_integer(op.operands[1])
    )
    if amount is None:
        rest = arithmetic(b, "remsi", op.operands[1], size)
        amount, rest = 0, arithmetic(b, "remui", arithmetic(b, "addi", rest, size), size)
        if size % _unit(vector, axis):  # Two copies in a row hold every rotation.
            twice = vector.moved(lambda cells: np.concatenate([cells, cells], axis))
            vector = dynamic_slice(
                ctx, twice, axis, b.op("arith.subi", "i32", number(b, size), rest), size
            )
        else:
            vector = _cycled(ctx, vector, axis, rest)
    grids = np.indices(vector.shape, sparse=True)
    taken = (
        grids[axis]
        - amount
        - attribute(op, "stride", 0) * grids[attribute(op, "stride_dimension", axis)]
    )
    return vector.moved(
        lambda cells: np.take_along_axis(cells, np.broadcast_to(taken % size, cells.shape), axis)
    )


def as_i32(b: Builder, value: ir.Value) -> ir.Value:
    return b.op("arith.index_cast", "i32", value) if isinstance(value.type, ir.IndexType) else value


def arithmetic(b: Builder, name: str, value: ir.Value, constant: int) -> ir.Value:
    return b.op(f"arith.{name}", "i32", value, number(b, constant))


def _unit(vector: Vector, axis: int) -> int:
    """How many elements along an axis one native vreg of words holds."""
    return {1: LANES, 2: SUBLANES}.get(len(vector.shape) - axis, 1)


def dynamic_slice(ctx: Lowering, vector: Vector, axis: int, start: ir.Value, size: int) -> Vector:
    """`size` elements along an axis, from a start that is known only at run time."""
    b, whole = ctx.builder, -(-vector.shape[axis] // _unit(vector, axis)) * _unit(vector, axis)
    back = arithmetic(b, "remui", b.op("arith.subi", "i32", number(b, whole), start), whole)
    return shifted(ctx, vector, axis, back, whole).moved(
        lambda cells: cells.take(range(size), axis)
    )


def shifted(
    ctx: Lowering, vector: Vector, axis: int, amount: ir.Value, size: int, filler: int = PADDING
) -> Vector:
    """Pads an axis to at least `size`, and rolls it. The amount is below that size."""
    whole = -(-size // _unit(vector, axis)) * _unit(vector, axis)
    return _cycled(
        ctx,
        vector.padded((*vector.shape[:axis], whole, *vector.shape[axis + 1 :]), filler),
        axis,
        amount,
    )


def _cycled(ctx: Lowering, vector: Vector, axis: int, amount: ir.Value) -> Vector:
    """Rolls an axis of whole vregs: inside each, then across the seams, then by powers of two."""
    b, unit, layout = ctx.builder, _unit(vector, axis), VectorLayout.native(32, len(vector.shape))
    grid_shape, axis = layout.vreg_grid(vector.shape), axis - len(vector.shape)
    vregs = list(vector.as_words().vregs(layout))
    order, count = np.arange(len(vregs)).reshape(grid_shape), grid_shape[axis]

    def rolled(condition: ir.Value, by: int) -> list[ir.Value]:
        return [
            select(b, condition, vregs[i], own)
            for i, own in zip(np.roll(order, by, axis).ravel().tolist(), vregs, strict=True)
        ]

    if unit > 1:
        inside = arithmetic(b, "remui", amount, unit)
        vregs = [
            b.op("tpu.dynamic_rotate", WORDS, each, inside, dimension=f"{axis + 2} : si32")
            for each in vregs
        ]
        if count > 1:
            vregs = rolled(
                b.op(
                    "arith.cmpi",
                    FLAGS,
                    iota(b, axis + 2),
                    b.op("vector.broadcast", WORDS, inside),
                    predicate="2",
                ),
                1,
            )
    steps = [1 << bit for bit in range((count - 1).bit_length())]
    if _LONG_ROLL <= count <= ctx.mover.scratch_sublanes // SUBLANES:
        steps, whole = [], arithmetic(b, "divui", amount, unit)
        for line in np.moveaxis(order, axis, -1).reshape(-1, count).tolist():
            scratch = ctx.mover.spill([vregs[i] for i in line])
            for place, i in enumerate(line):
                slot = b.op("arith.subi", "i32", number(b, place + count), whole)
                row = arithmetic(b, "muli", arithmetic(b, "remui", slot, count), SUBLANES)
                index = b.op("arith.index_cast", "index", row), number(b, 0, "index")
                (vregs[i],) = b.effect(
                    "tpu.load", [WORDS], [scratch, *index], sublane_mask=EVERY_SUBLANE
                )
    for by in steps:
        bit = arithmetic(b, "andi", amount, by * unit)
        vregs = rolled(
            b.op(
                "arith.cmpi",
                FLAGS,
                b.op("vector.broadcast", WORDS, bit),
                splat(b, 0),
                predicate="1",
            ),
            by,
        )
    return Vector.in_vregs(ctx.mover, vector.shape, "i32", layout, vregs).from_words(
        vector.element, vector.width
    )
