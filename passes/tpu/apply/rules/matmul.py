"""Matmuls, in blocks of the size of the matrix unit."""

from mosaic_opt.layout.tpu.patterns import ZERO
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.apply.lowering import (
    Lowering,
    attribute_keys,
    lowers,
    not_canonical,
    vector_type,
)
from mosaic_opt.passes.tpu.apply.rounding import round_up
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.contractions import matrix_numbers, right_is_transposed
from mosaic_opt.passes.tpu.planner.vreg_ops import splat, vreg_type


@lowers("tpu.matmul")
def lower_matmul(op: tpu.MatmulOp, ctx: Lowering) -> Vector:
    """Cuts the right side into blocks that fit the unit. The left side keeps its full height.

    With a unit of 128x128, a 64x256 matrix times a 256x384 one has 3 strips of result, each 64x128.
    Each strip is a chain of 2 matmuls, of which the second adds to the result of the first.
    """
    b, lhs, rhs, acc = ctx.builder, ctx.vector(op.lhs), ctx.vector(op.rhs), ctx.vector(op.acc)
    is_transposed = right_is_transposed(op.operation)
    if is_transposed is None or any(len(matrix.shape) != 2 for matrix in (lhs, rhs, acc)):
        raise not_canonical(op)
    depth, width = ctx.mxu
    height = round_up(lhs.shape[0], lhs.native_layout.vreg_slice[0])

    (left,) = _cut_into_blocks(lhs, (height, depth), summed_axis=1)
    if is_transposed:
        right_by_strip = _cut_into_blocks(rhs, (width, depth), summed_axis=1)
    else:
        right = _cut_into_blocks(rhs, (depth, width), summed_axis=0)
        right_by_strip = [list(column) for column in zip(*right, strict=True)]
    (totals,) = _cut_into_blocks(acc, (height, width), summed_axis=None)

    attributes = attribute_keys(op) | {
        "dimension_numbers": str(matrix_numbers(is_transposed)),
        "transpose_rhs": "false",
        "transpose_lhs_hint": "false",
    }
    strip_type = vector_type((height, width), acc.element)
    multiply = b.template(op.name, (strip_type,), tuple(attributes.items()))
    layout = VectorLayout.native(32)
    strips = []
    for total, right_blocks in zip(totals, right_by_strip, strict=True):
        for left_block, right_block in zip(left, right_blocks, strict=True):
            (total,) = b.map(multiply, [left_block], [right_block], [total])
        strips.append(ctx.unroll(total, (height, width), acc.element).vregs(layout))

    rows, columns = layout.vreg_grid(acc.shape)
    per_strip = width // LANES
    vregs = [
        strips[column // per_strip][row * per_strip + column % per_strip]
        for row in range(rows)
        for column in range(columns)
    ]
    return ctx.in_vregs(op.result, layout, vregs)


def _cut_into_blocks(
    matrix: Vector, block_shape: tuple[int, int], summed_axis: int | None
) -> list[list[Node]]:
    """Returns rows of blocks, each rolled out of its vregs.

    Padding along the summed axis would add to real results, so it is zero. Elsewhere it may be
    anything.
    """
    b, layout = matrix.mover.builder, matrix.native_layout
    if summed_axis is not None:
        matrix = matrix.pad_to_multiple(summed_axis, layout.vreg_slice[summed_axis], ZERO)
    vregs = matrix.vregs(layout)
    rows, columns = layout.vreg_grid(matrix.shape)
    block_rows, block_columns = layout.vreg_grid(block_shape)
    zeros = b.cast(splat(b, 0), vreg_type(matrix.element))
    roll = b.template("tpu.roll_vectors", (vector_type(block_shape, matrix.element),))

    def block_at(top: int, left: int) -> Node:
        parts = (
            vregs[row * columns + column] if row < rows and column < columns else zeros
            for row in range(top, top + block_rows)
            for column in range(left, left + block_columns)
        )
        return b.record_pure(roll, tuple(parts))

    return [
        [block_at(top, left) for left in range(0, columns, block_columns)]
        for top in range(0, rows, block_rows)
    ]
