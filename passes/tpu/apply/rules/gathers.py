"""Gathers by indices that are known only at run time."""

from typing import cast

import numpy as np

from mosaic_opt.layout.tpu.vector import SUBLANES, VectorLayout
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.apply.builder import Builder, Node
from mosaic_opt.passes.tpu.apply.lowering import Lowering, lowers, not_canonical
from mosaic_opt.passes.tpu.apply.predicates import SIGNED_GREATER_OR_EQUAL
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    FLAGS,
    WORDS,
    dense_array,
    select,
    splat,
    vreg_type,
)


@lowers("tpu.dynamic_gather")
def lower_dynamic_gather(op: tpu.DynamicGatherOp, ctx: Lowering) -> Vector:
    """Gathers from each vreg along the axis, and selects by the index among what they give.

    The chip gathers inside one vreg, and takes the index modulo its size. So along 256 lanes, a
    result is `select(index >= 128, gather(second, index), gather(first, index))`. A chip that
    cannot gather sublanes has a candidate for each row instead: that row, broadcast.
    """
    b, source, indices = ctx.builder, ctx.vector(op.source), ctx.vector(op.indices)
    dims, rank = list(op.dimensions), len(source.shape)
    if len(dims) != 1 or dims[0] < rank - 2 or source.width != 32 or indices.width != 32:
        raise not_canonical(op)
    axis = dims[0] - rank  # -2 or -1.
    layout, type = VectorLayout.native(32, rank), vreg_type(source.element)
    size, per_vreg = source.shape[axis], layout.vreg_slice[axis]
    goes_row_by_row = axis == -2 and not ctx.target.gathers_sublanes
    reach = 1 if goes_row_by_row else per_vreg  # How many indices one candidate serves.
    vregs = source.vregs(layout)
    grid = np.arange(len(vregs)).reshape(layout.vreg_grid(source.shape))  # The vregs' numbers.

    def gather_from(line: list[Node], index: Node) -> Node:
        """Makes one vreg of the result, from the source's vregs along the axis."""
        if size.bit_count() == 1 and size != reach:  # Wrap the index at the size, as one vreg does.
            index = b.op("arith.andi", WORDS, index, splat(b, size - 1))
        elif size != reach:  # The remainder has the index's sign, so a negative one needs the size.
            times = b.op("arith.divsi", WORDS, index, splat(b, size))  # libtpu is known to take it.
            index = b.op(
                "arith.subi", WORDS, index, b.op("arith.muli", WORDS, times, splat(b, size))
            )
            is_right = b.op(
                "arith.cmpi", FLAGS, index, splat(b, 0), predicate=SIGNED_GREATER_OR_EQUAL
            )
            index = select(b, is_right, index, b.op("arith.addi", WORDS, index, splat(b, size)))
        result = None
        for start in range(0, size, reach):
            vreg = line[start // per_vreg]
            if goes_row_by_row:
                candidate = _broadcast_sublane(b, vreg, start % SUBLANES, type)
            else:
                candidate = b.op(op.name, type, vreg, index, dimensions=dense_array([axis + 2]))
            first = splat(b, start)
            applies = b.op("arith.cmpi", FLAGS, index, first, predicate=SIGNED_GREATER_OR_EQUAL)
            result = candidate if result is None else select(b, applies, candidate, result, type)
        return cast(Node, result)

    results = []
    positions = np.ndindex(layout.vreg_grid(indices.shape))
    for position, index in zip(positions, indices.vregs(layout), strict=True):
        along_the_axis: list[int | slice] = list(position)
        along_the_axis[axis] = slice(None)
        line = [vregs[number] for number in grid[tuple(along_the_axis)].tolist()]
        results.append(gather_from(line, index))
    return ctx.in_vregs(op.output, layout, results)


def _broadcast_sublane(b: Builder, vreg: Node, sublane: int, type: str) -> Node:
    indices = dense_array([sublane] * SUBLANES)
    return b.op("tpu.gather", type, vreg, indices=indices, dimension="0 : i32")
