"""Matmuls, in blocks of the size of the matrix unit."""

from collections.abc import Iterator

from mosaic_opt.layout.tpu.cells import ZERO
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Node, splat, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.rules.arithmetic import copied_attributes, not_canonical
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.ir_views import Kind
from mosaic_opt.passes.tpu.legalize.matmul import right_is_transposed, spelled_numbers


def _blocks(vector: Vector, summed: int | None, block: tuple[int, int]) -> Iterator[list[Node]]:
    """Rows of blocks. Padding is zero along the summed axis, and may be anything elsewhere."""
    b, layout = vector.mover.builder, vector.native()
    if summed is not None:
        unit = layout.window[summed]
        vector = vector.padded(summed, -(-vector.shape[summed] // unit) * unit, ZERO)
    vregs, (rows, columns) = vector.vregs(layout), layout.vreg_grid(vector.shape)
    (down, across), zero = layout.vreg_grid(block), b.cast(splat(b, 0), vreg_type(vector.element))
    spec = b.spec("tpu.roll_vectors", (str(Kind(block, vector.element)),))
    for top in range(0, rows, down):
        yield [
            b.one(
                spec,
                tuple(
                    vregs[i * columns + j] if i < rows and j < columns else zero
                    for i in range(top, top + down)
                    for j in range(first, first + across)
                ),
            )
            for first in range(0, columns, across)
        ]


@lowers("tpu.matmul")
def matmul(op: ir.Operation, ctx: Lowering) -> Lowered:
    lhs, rhs, acc = (ctx[each] for each in op.operands)
    transposed = right_is_transposed(op)
    if transposed is None or {len(each.shape) for each in (lhs, rhs, acc)} != {2}:
        raise not_canonical(op)
    b, (depth, width), height = ctx.builder, ctx.mxu, lhs.native().window[0]
    tall = -(-lhs.shape[0] // height) * height
    (left,) = _blocks(lhs, 1, (tall, depth))
    right = list(_blocks(rhs, int(transposed), (width, depth) if transposed else (depth, width)))
    (totals,) = _blocks(acc, None, (tall, width))
    attributes = copied_attributes(op) | {
        "dimension_numbers": spelled_numbers(transposed),
        "transpose_rhs": "false",
        "transpose_lhs_hint": "false",
    }
    kind, layout, parts = Kind((tall, width), acc.element), VectorLayout.native(32), []
    spec = b.spec(op.name, (str(kind),), tuple(attributes.items()))
    for j, total in enumerate(totals):
        for k, block in enumerate(left):
            (total,) = b.map(spec, [block], [right[j][k] if transposed else right[k][j]], [total])
        parts.append(ctx.unrolled(total, kind).vregs(layout))
    across, (rows, columns) = width // LANES, layout.vreg_grid(acc.shape)
    vregs = [
        parts[j // across][i * across + j % across] for i in range(rows) for j in range(columns)
    ]
    return ctx.placed(op.result, vregs, layout)
