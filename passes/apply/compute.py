"""Ops that compute: constants, arithmetic, conversions, reductions, gathers and matmuls."""

import itertools
import math
from dataclasses import replace
from functools import reduce

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge
from mosaic_opt.passes.apply import tables
from mosaic_opt.passes.apply.builder import (
    FLAGS,
    WORDS,
    everywhere,
    rotate,
    select,
    splat,
    vreg_type,
)
from mosaic_opt.passes.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.apply.movement import scalar
from mosaic_opt.passes.apply.vectors import Vector, spread
from mosaic_opt.passes.ir_views import Kind, attribute, dense_array, is_vector, shape_of, splat_bits
from mosaic_opt.passes.legalize.matmul import right_is_transposed, spelled_numbers
from mosaic_opt.passes.op_classes import BITWISE, ELEMENTWISE, NARROWING, WIDENING
from mosaic_opt.passes.reductions import combiner, neutral_bits
from mosaic_opt.passes.vector_layouts import needed_layouts, reduced_in

_CROSS_LANE = {
    "arith.addf": "sum",
    "arith.addi": "sum",
    "arith.maximumf": "maxf",
    "arith.minimumf": "minf",
    "arith.maxsi": "maxsi",
    "arith.minsi": "minsi",
}


def _not_canonical(op: ir.Operation) -> OpError:
    return OpError(
        op, f"'{op.name}' has no lowering in this form; run --tpu-canonicalize-mosaic first"
    )


def _copied_attributes(op: ir.Operation) -> dict[str, str]:
    return {key: str(value) for key, value in op.attributes.items() if not key.endswith("_layout")}


def _from_numbers(ctx: Lowering, result: ir.Value, numbers: np.ndarray) -> Vector:
    """A vector whose elements' bits are known now."""
    kind, b, layout = Kind.of(result), ctx.builder, ctx.layout(result)
    layout = (
        replace(layout, bitwidth=32, tiling=(SUBLANES, LANES))
        if kind.element == "i1" and layout.bitwidth != 32
        else layout
    )
    rows = spread(layout, numbers).reshape(-1, SUBLANES, layout.packing, LANES)
    words = (np.maximum(rows, 0) << np.arange(layout.packing)[:, None] * layout.bitwidth).sum(2)
    pairs = zip(words, np.asarray((rows >= 0).any(2)), strict=True)
    if kind.element == "i1":
        return ctx.placed(
            result,
            [tables.mask(b, care & (each == 1), care & (each == 0)) for each, care in pairs],
            layout,
        )
    return ctx.placed(
        result, [b.cast(tables.table(b, *pair), vreg_type(kind.element)) for pair in pairs], layout
    )


@lowers("arith.constant", "ub.poison")
def constant(op: ir.Operation, ctx: Lowering) -> Lowered:
    kind, b = Kind.of(op.result), ctx.builder
    bits = 0 if op.name == "ub.poison" else splat_bits(op.result)
    if bits is None:
        numbers = np.frombuffer(_bridge.constant_bits(op.attributes["value"]), np.int64)
        if not numbers.size:
            raise OpError(op, "only dense constants can be lowered")
        return _from_numbers(ctx, op.result, numbers.reshape(shape_of(op.result)))
    if kind.element == "i1":
        return ctx.uniform(
            op.result,
            b.op("arith.constant", FLAGS, value=f"dense<{str(bool(bits)).lower()}> : {FLAGS}"),
        )
    if kind.element == "f32":
        type = vreg_type("f32")
        return ctx.uniform(
            op.result, b.op("arith.constant", type, value=f"dense<0x{bits:08X}> : {type}")
        )
    word = sum(bits << shift for shift in range(0, 32, kind.width))
    return ctx.uniform(op.result, b.cast(splat(b, word), vreg_type(kind.element)))


@lowers("tpu.iota")
def count(op: ir.Operation, ctx: Lowering) -> Lowered:
    shape, position = shape_of(op.result), np.zeros((), np.int64)
    for dim in attribute(op, "dimensions", range(len(shape))):
        position = position * shape[dim] + np.indices(shape, sparse=True)[dim]
    return _from_numbers(
        ctx, op.result, np.broadcast_to(position % (1 << Kind.of(op.result).width), shape)
    )


@lowers("tpu.prng_random_bits")
def random_bits(op: ir.Operation, ctx: Lowering) -> Lowered:
    b, layout = ctx.builder, ctx.layout(op.result)
    layout = replace(layout, offsets=(layout.offsets[0] or 0, layout.offsets[1] or 0))
    return ctx.placed(
        op.result,
        [
            b.cast(b.effect(op.name, [WORDS], [])[0], type)
            for type in ctx.vreg_types(op.result, layout)
        ],
        layout,
    )


@lowers(*ELEMENTWISE)
def elementwise(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    b, layout, attributes = ctx.builder, ctx.layout(op.results[0]), _copied_attributes(op)
    if any(
        is_vector(each) and Kind.of(each).width != layout.bitwidth and Kind.of(each).element != "i1"
        for each in op.operands
    ):
        raise _not_canonical(op)
    types = [ctx.vreg_types(each, layout) for each in op.results]
    operands = [
        ctx[each].vregs(layout) if is_vector(each) else [each] * len(types[0])
        for each in op.operands
    ]
    first = [each[0] for each in types]
    if op.name == "arith.bitcast":
        results = [[b.cast(each, first[0])] for each in operands[0]]
    elif (
        op.name == "arith.select"
        and not is_vector(op.operands[0])
        and Kind.of(op.result).element != "i1"
    ):
        mask = everywhere(b, op.operands[0])
        results = [
            [b.cast(select(b, mask, b.cast(x, WORDS), b.cast(y, WORDS)), first[0])]
            for x, y in zip(*operands[1:], strict=True)
        ]
    elif op.name in BITWISE and Kind.of(op.result).element != "i1":
        results = [
            [b.cast(b.op(op.name, WORDS, *(b.cast(each, WORDS) for each in row)), first[0])]
            for row in zip(*operands, strict=True)
        ]
    else:
        results = [b.pure(op.name, first, row, **attributes) for row in zip(*operands, strict=True)]
    return [
        ctx.placed(value, [each[i] for each in results], layout)
        for i, value in enumerate(op.results)
    ]


@lowers(*WIDENING, *NARROWING)
def resize(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, result = ctx[op.operands[0]], Kind.of(op.result)
    if (
        "i1" in (source.element, result.element)
        or sorted((source.width, result.width))[0] == 32
        or 32 not in (source.width, result.width)
    ):
        raise _not_canonical(op)
    if result.width == 32:
        return source.widened(result.element, unsigned=op.name == "arith.extui")
    if attribute(op, "rounding_mode", "to_nearest_even") != "to_nearest_even" or attribute(
        op, "roundingmode"
    ):
        raise _not_canonical(op)
    return source.narrowed(result.element, ctx.layout(op.result))


@lowers("tpu.reduce", "vector.multi_reduction")
def reduction(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, b = ctx[op.operands[0]], ctx.builder
    if source.width != 32 or source.element == "i1":
        raise _not_canonical(op)
    dims, name = (
        attribute(op, "dimensions", attribute(op, "reduction_dims")),
        combiner(attribute(op, "kind"), source.element),
    )
    layout, type = reduced_in(needed_layouts(op)[0], len(source.shape)), vreg_type(source.element)
    reduces = layout.with_implicit(
        [dim in dims and size > 1 for dim, size in enumerate(source.shape)], False
    )
    sizes, grid = layout.with_implicit(source.shape, 1), layout.vreg_grid(source.shape)
    neutral = b.cast(splat(b, neutral_bits(name)), type)

    def combine(x: ir.Value, y: ir.Value) -> ir.Value:
        return b.op(name, type, x, y)

    groups: dict[tuple[int, ...], list[ir.Value]] = {}
    for index, vreg in zip(np.ndindex(grid), source.vregs(layout), strict=True):
        real = np.ones((SUBLANES, LANES), np.bool_)
        for axis, place in (-2, tables.SUBLANE), (-1, tables.LANE):
            position = index[axis] * layout.window[axis] + place - (layout.offsets[axis] or 0)
            real &= (position >= 0) & (position < sizes[axis]) if reduces[axis] else True
        key = tuple(0 if gone else i for i, gone in zip(index, reduces, strict=True))
        groups.setdefault(key, []).append(tables.blend(b, real, ~real, vreg, neutral, type))

    vregs = [reduce(combine, group) for group in groups.values()]
    for dim in (dim for dim in (0, 1) if reduces[dim - 2]):
        if name in _CROSS_LANE:
            kind = f"#tpu.reduction_kind<{_CROSS_LANE[name]}>"
            vregs = [b.op("tpu.all_reduce", type, each, dim=str(dim), kind=kind) for each in vregs]
            continue
        for amount in (1 << bit for bit in range(layout.window[dim].bit_length() - 1)):
            vregs = [combine(each, rotate(b, each, amount, dim, type)) for each in vregs]

    row, lane = (
        None if gone else offset for gone, offset in zip(reduces[-2:], layout.offsets, strict=True)
    )
    kept = tuple(1 if dim in dims else size for dim, size in enumerate(source.shape))
    total = Vector.in_vregs(
        ctx.mover, kept, source.element, replace(layout, offsets=(row, lane)), vregs
    )
    starts = [each for each in list(op.operands)[1:] if splat_bits(each) != neutral_bits(name)]
    if not is_vector(op.result):
        return reduce(lambda x, y: b.op(name, source.element, x, y), starts, scalar(ctx, total))
    total = total.reshaped(shape_of(op.result))
    for start in starts:  # It need not be replicated as the reduction is.
        final = ctx.layout(op.result)
        final = (
            replace(final, offsets=(final.offsets[0] or 0, final.offsets[1] or 0))
            if splat_bits(start) is None
            else final
        )
        total = ctx.placed(
            op.result, list(map(combine, total.vregs(final), ctx[start].vregs(final))), final
        )
    return total


@lowers("tpu.dynamic_gather")
def dynamic_gather(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, indices, b = ctx[op.operands[0]], ctx[op.operands[1]], ctx.builder
    dims, layout = attribute(op, "dimensions"), VectorLayout.native(32, len(source.shape))
    if (
        len(dims) != 1
        or dims[0] < len(source.shape) - 2
        or (source.width, indices.width) != (32, 32)
    ):
        raise _not_canonical(op)
    axis, type = dims[0] - len(source.shape), vreg_type(source.element)
    size, unit = source.shape[axis], layout.window[axis]
    if unit == SUBLANES and ctx.target.generation < 5:  # It cannot gather sublanes by an index.
        unit = 1
    sources, grid = (
        source.vregs(layout),
        np.arange(len(source.vregs(layout))).reshape(layout.vreg_grid(source.shape)),
    )
    results: list[ir.Value] = []
    for place, index in zip(
        np.ndindex(layout.vreg_grid(indices.shape)), indices.vregs(layout), strict=True
    ):
        if size.bit_count() == 1:
            index = b.op("arith.andi", WORDS, index, splat(b, size - 1))
        within = b.op("arith.andi", WORDS, index, splat(b, unit - 1)) if size > unit else index
        line = grid[(*place[:axis], slice(None), *place[len(place) + axis + 1 :])].tolist()
        for start in range(0, size, unit):
            vreg = sources[line[start // layout.window[axis]]]
            if unit == 1:
                picked = b.op(
                    "tpu.gather",
                    type,
                    vreg,
                    indices=dense_array([start % SUBLANES] * SUBLANES),
                    dimension="0 : i32",
                )
            else:
                picked = b.op(op.name, type, vreg, within, dimensions=dense_array([axis + 2]))
            reaches = b.op("arith.cmpi", FLAGS, index, splat(b, start), predicate="5")
            results.append(select(b, reaches, picked, results.pop(), type) if start else picked)
    return ctx.placed(op.result, results, layout)


@lowers("tpu.matmul")
def matmul(op: ir.Operation, ctx: Lowering) -> Lowered:
    lhs, rhs, acc = (ctx[each] for each in op.operands)
    if (transposed := right_is_transposed(op)) is None or not len(lhs.shape) == len(
        rhs.shape
    ) == len(acc.shape) == 2:
        raise _not_canonical(op)
    (rows, depth), columns, (step_depth, step_columns) = lhs.shape, acc.shape[1], ctx.mxu
    height = SUBLANES * 32 // lhs.width
    tall, deep, wide = (
        -(-size // unit) * unit
        for size, unit in ((rows, height), (depth, step_depth), (columns, step_columns))
    )

    def blocks(
        vector: Vector, zeroed: tuple[int, int], shape: tuple[int, int], block: tuple[int, int]
    ) -> dict[tuple[int, int], ir.Value]:
        """Padding must be zero along the contraction, and may be anything elsewhere."""
        layout = VectorLayout.native(vector.width)
        vector = vector.padded(zeroed, ctx.mover.zero_cell(vector.width)).padded(shape)
        vregs, grid = (
            vector.vregs(layout),
            np.arange(math.prod(layout.vreg_grid(shape))).reshape(layout.vreg_grid(shape)),
        )
        down, across = layout.vreg_grid(block)
        return {
            (i, j): ctx.builder.op(
                "tpu.roll_vectors",
                str(Kind(block, vector.element)),
                *(
                    vregs[n]
                    for n in grid[i * down :, j * across :][:down, :across].ravel().tolist()
                ),
            )
            for i, j in itertools.product(range(shape[0] // block[0]), range(shape[1] // block[1]))
        }

    def flipped(pair: tuple[int, int]) -> tuple[int, int]:
        return (pair[1], pair[0]) if transposed else pair

    left = blocks(lhs, (rows, deep), (tall, deep), (tall, step_depth))
    right = blocks(
        rhs, flipped((deep, columns)), flipped((deep, wide)), flipped((step_depth, step_columns))
    )
    attributes = _copied_attributes(op) | {
        "dimension_numbers": spelled_numbers(transposed),
        "transpose_rhs": "false",
        "transpose_lhs_hint": "false",
    }
    parts = []
    for (_, j), total in blocks(acc, (rows, columns), (tall, wide), (tall, step_columns)).items():
        for k in range(deep // step_depth):
            total = ctx.builder.op(
                op.name,
                str(Kind.of(total)),
                left[0, k],
                right[flipped((k, j))],
                total,
                **attributes,
            )
        parts.append(ctx.unrolled(total).vregs(VectorLayout.native(32)))
    across, layout = step_columns // LANES, VectorLayout.native(32)
    return ctx.placed(
        op.result,
        [
            parts[j // across][i * across + j % across]
            for i, j in np.ndindex(layout.vreg_grid(acc.shape))
        ],
        layout,
    )
