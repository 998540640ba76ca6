"""Reductions: across vregs first, and then inside one for each part of the result."""

from dataclasses import replace
from functools import cache, reduce

import numpy as np

from mosaic_opt.layout.tpu.cells import Cells, Pattern
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Node, rotate, select, splat, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.rules.arithmetic import not_canonical
from mosaic_opt.passes.tpu.apply.rules.movement import scalar
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.infer_layout.rules import reduced_dims, reduced_in
from mosaic_opt.passes.tpu.ir_views import attribute, is_vector, shape_of, splat_bits
from mosaic_opt.passes.tpu.op_classes import REDUCTIONS
from mosaic_opt.passes.tpu.planner import tables
from mosaic_opt.passes.tpu.reductions import combiner, neutral_bits

_IN_ONE_OP = {
    "arith.addf": "sum",
    "arith.addi": "sum",
    "arith.maximumf": "maxf",
    "arith.minimumf": "minf",
    "arith.maxsi": "maxsi",
    "arith.minsi": "minsi",
}


@lowers(*REDUCTIONS)
def reduction(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, b = ctx[op.operands[0]], ctx.builder
    if source.width != 32 or source.element == "i1":
        raise not_canonical(op)
    name = combiner(attribute(op, "kind"), source.element)
    total = _reduced(op, ctx, source, name)
    starts = [each for each in list(op.operands)[1:] if splat_bits(each) != neutral_bits(name)]
    if not is_vector(op.result):
        return reduce(lambda x, y: b.op(name, source.element, x, y), starts, scalar(ctx, total))
    total, spec = total.reshaped(shape_of(op.result)), b.spec(name, (vreg_type(source.element),))
    for start in starts:  # It need not be replicated as the reduction is.
        final = ctx.layout(op.result)
        final = final.concrete() if splat_bits(start) is None else final
        total = ctx.placed(
            op.result, b.map(spec, total.vregs(final), ctx[start].vregs(final)), final
        )
    return total


def _reduced(op: ir.Operation, ctx: Lowering, source: Vector, name: str) -> Vector:
    """With size 1 in the reduced dimensions."""
    b, type, dims = ctx.builder, vreg_type(source.element), reduced_dims(op)
    layout, spec = reduced_in(op, ctx.layouts.needed(op)[0]), b.spec(name, (type,))
    gone = layout.with_implicit([i in dims and n > 1 for i, n in enumerate(source.shape)], False)
    grid, vregs = layout.vreg_grid(source.shape), source.vregs(layout)

    # Only padding along what is reduced has to be neutral, so the other sides are filled out.
    sizes, filled = layout.with_implicit(source.shape, 1)[-2:], []
    for axis in -2, -1:
        whole = 0, grid[axis] * layout.window[axis]
        filled.append((layout.offsets[axis], sizes[axis]) if gone[axis] else whole)
    offsets, sides = zip(*filled, strict=True)
    stamps = Cells.counting(sides, (0, 0)).patterns(
        VectorLayout(32, offsets, layout.tiling), unit=1
    )
    reals = {place: stamp.pattern for stamp in stamps for place in stamp.places}

    # A line for each result. Vregs with the same padding are combined before it is made neutral.
    axes = [axis for axis, is_gone in enumerate(gone) if is_gone]
    lines = np.moveaxis(np.arange(len(vregs)).reshape(grid), axes, range(-len(axes), 0))
    lines = lines.reshape(-1, np.prod([grid[axis] for axis in axes], dtype=int))
    neutral, totals = b.cast(splat(b, neutral_bits(name)), type), []
    mask_of = cache(lambda pattern: tables.mask(b, pattern.real, ~pattern.real))
    for line in lines.tolist():
        alike: dict[Pattern, Node] = {}
        for i in line:
            real = reals[i % len(reals)]
            alike[real] = b.one(spec, (alike[real], vregs[i])) if real in alike else vregs[i]
        parts = (
            vreg if each.is_full else select(b, mask_of(each), vreg, neutral, type)
            for each, vreg in alike.items()
        )
        totals.append(reduce(lambda x, y: b.one(spec, (x, y)), parts))

    rows, lanes = gone[-2:]
    across_sublanes = (rows and layout.tiling[0] > 1) or (lanes and layout.window[1] > LANES)
    for dim in (dim for dim, applies in enumerate((across_sublanes, lanes)) if applies):
        if name in _IN_ONE_OP:
            attributes = ("dim", str(dim)), ("kind", f"#tpu.reduction_kind<{_IN_ONE_OP[name]}>")
            totals = b.map(b.spec("tpu.all_reduce", (type,), attributes), totals)
            continue
        for amount in (1 << bit for bit in range((SUBLANES, LANES)[dim].bit_length() - 1)):
            totals = b.map(spec, totals, [rotate(b, each, amount, dim, type) for each in totals])

    row, lane = (
        None if is_gone else offset
        for is_gone, offset in zip(gone[-2:], layout.offsets, strict=True)
    )
    kept = tuple(1 if dim in dims else size for dim, size in enumerate(source.shape))
    return Vector.in_vregs(
        ctx.mover, kept, source.element, replace(layout, offsets=(row, lane)), totals
    )
