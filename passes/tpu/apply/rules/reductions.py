"""Reductions: across vregs first, and then inside each vreg that is left.

The sum of each row of a 16x300 matrix starts from a grid of 2x3 vregs. In each row of the grid, the
two full vregs are added, the padding of the third is set to 0, and it is added too. One
`tpu.all_reduce` then sums the lanes, and leaves the result in all of them: a replicated layout.
"""

import math
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from mosaic_opt.core.ir import element_type, is_vector, shape_of
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import Pattern
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.tpu.apply.builder import Builder, Node
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers, not_canonical
from mosaic_opt.passes.tpu.apply.rules.movement import to_scalar
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.planner import tables
from mosaic_opt.passes.tpu.planner.vreg_ops import rotate, select, splat, vreg_type
from mosaic_opt.passes.tpu.queries import splat_bits
from mosaic_opt.passes.tpu.reductions import (
    combiner,
    neutral_bits,
    reduced_dims,
    reduced_in,
    reduction_kind,
)

_ALL_REDUCE_KINDS = {
    "arith.addf": "sum",
    "arith.addi": "sum",
    "arith.maximumf": "maxf",
    "arith.minimumf": "minf",
    "arith.maxsi": "maxsi",
    "arith.minsi": "minsi",
}
"""The combiners that `tpu.all_reduce` has, and its name for each."""


@lowers("tpu.reduce")
def lower_reduce(op: tpu.ReduceOp, ctx: Lowering) -> Vector:
    combine = combiner(reduction_kind(op), element_type(op.input))
    return _reduce(op, ctx, ctx.vector(op.input), combine).reshape(shape_of(op.output))


@lowers("vector.multi_reduction")
def lower_multi_reduction(op: vector.MultiDimReductionOp, ctx: Lowering) -> Lowered:
    """Reduces, and then combines the total with the accumulator, unless that changes nothing."""
    b, combine = ctx.builder, combiner(reduction_kind(op), element_type(op.source))
    total = _reduce(op, ctx, ctx.vector(op.source), combine)
    acc_bits = splat_bits(op.acc)
    is_neutral = acc_bits == neutral_bits(combine)
    if not is_vector(op.dest):
        scalar = to_scalar(total)
        return scalar if is_neutral else b.op(combine, total.element, scalar, op.acc)

    total = total.reshape(shape_of(op.dest))
    if is_neutral:
        return total
    layout = ctx.layout(op.dest)
    if acc_bits is None:  # Its elements differ, so it may not be replicated as the total is.
        layout = layout.concrete()
    template = b.template(combine, (vreg_type(total.element),))
    vregs = b.map(template, total.vregs(layout), ctx.vector(op.acc).vregs(layout))
    return ctx.in_vregs(op.dest, layout, vregs)


def _reduce(
    op: tpu.ReduceOp | vector.MultiDimReductionOp, ctx: Lowering, source: Vector, combine: str
) -> Vector:
    """Reduces with the op named `combine`. The reduced dimensions stay, with size 1."""
    if source.width != 32 or source.is_mask:
        raise not_canonical(op)
    b, type, dims = ctx.builder, vreg_type(source.element), reduced_dims(op.operation)
    layout = reduced_in(op.operation, ctx.layouts.needed(op.operation)[0])
    shrinks = [dim in dims and size > 1 for dim, size in enumerate(source.shape)]
    is_reduced = layout.with_implicit(shrinks, False)  # For each axis of the grid of vregs.
    totals = _reduce_across_vregs(source, layout, is_reduced, combine)

    # In a tiling lower than a vreg, the columns also go on from one sublane to another.
    rows, columns = is_reduced[-2:]
    if (rows and layout.tiling[0] > 1) or (columns and layout.vreg_slice[1] > LANES):
        totals = _reduce_inside_vregs(b, totals, combine, type, dim=0)
    if columns:
        totals = _reduce_inside_vregs(b, totals, combine, type, dim=1)

    offsets = (None if rows else layout.offsets[0], None if columns else layout.offsets[1])
    shape = tuple(1 if dim in dims else size for dim, size in enumerate(source.shape))
    return Vector.in_vregs(
        ctx.mover, shape, source.element, replace(layout, offsets=offsets), totals
    )


def _reduce_across_vregs(
    source: Vector, layout: VectorLayout, is_reduced: tuple[bool, ...], combine: str
) -> list[Node]:
    """Combines the vregs along the reduced axes of the grid, with their padding made neutral."""
    b, type = source.mover.builder, vreg_type(source.element)
    template, grid = b.template(combine, (type,)), layout.vreg_grid(source.shape)
    vregs = source.vregs(layout)
    paddings = _paddings(source, layout, is_reduced)

    # The numbers of the vregs that make each result: [results, vregs for each].
    axes = [axis for axis, flag in enumerate(is_reduced) if flag]
    lines = np.moveaxis(np.arange(len(vregs)).reshape(grid), axes, range(-len(axes), 0))
    lines = lines.reshape(-1, math.prod(grid[axis] for axis in axes))

    neutral = b.cast(splat(b, neutral_bits(combine)), type)
    real_part = cache(lambda pattern: tables.mask(b, pattern.real, ~pattern.real))

    def combine_two(first: Node, second: Node) -> Node:
        return b.record_pure(template, (first, second))

    totals = []
    for line in lines.tolist():
        # Vregs with the same padding are combined first, so that one select serves them all.
        by_padding: dict[Pattern, Node] = {}
        for number in line:
            padding, vreg = paddings[number % len(paddings)], vregs[number]
            earlier = by_padding.get(padding)
            by_padding[padding] = vreg if earlier is None else combine_two(earlier, vreg)
        parts = (
            vreg if padding.is_full else select(b, real_part(padding), vreg, neutral, type)
            for padding, vreg in by_padding.items()
        )
        totals.append(reduce(combine_two, parts))
    return totals


def _paddings(
    source: Vector, layout: VectorLayout, is_reduced: tuple[bool, ...]
) -> dict[int, Pattern]:
    """Returns a pattern for each vreg of one matrix, whose padding is what has to be neutral.

    Padding along an axis that is not reduced only gives padding, so that axis counts as full.
    """
    grid, shape = layout.vreg_grid(source.shape), layout.with_implicit(source.shape, 1)

    def extent(axis: int) -> tuple[int | None, int]:
        if is_reduced[axis]:
            return layout.offsets[axis], shape[axis]
        return 0, grid[axis] * layout.vreg_slice[axis]

    (top, rows), (left, columns) = extent(-2), extent(-1)
    matrix = Cells.from_strides((rows, columns), (0, 0))
    stamps = matrix.patterns(VectorLayout(32, (top, left), layout.tiling), sublane_size=1)
    return {number: stamp.pattern for stamp in stamps for number in stamp.results}


def _reduce_inside_vregs(
    b: Builder, vregs: list[Node], combine: str, type: str, dim: int
) -> list[Node]:
    """Reduces the sublanes (`dim` 0) or lanes (1) of each vreg, into every one of them."""
    if kind := _ALL_REDUCE_KINDS.get(combine):
        attributes = ("dim", str(dim)), ("kind", f"#tpu.reduction_kind<{kind}>")
        return b.map(b.template("tpu.all_reduce", (type,), attributes), vregs)
    template, size = b.template(combine, (type,)), (SUBLANES, LANES)[dim]
    covered = 1  # How many positions each one has the total of.
    while covered < size:
        vregs = b.map(template, vregs, [rotate(b, vreg, covered, dim, type) for vreg in vregs])
        covered *= 2
    return vregs
