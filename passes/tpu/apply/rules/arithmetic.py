"""Ops that compute: constants, arithmetic, conversions and gathers."""

from dataclasses import replace
from typing import Any

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_bits
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import (
    FLAGS,
    WORDS,
    Node,
    nonzero,
    select,
    splat,
    vreg_type,
)
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    attribute,
    dense_array,
    is_vector,
    shape_of,
    splat_bits,
    without_layouts,
)
from mosaic_opt.passes.tpu.op_classes import BITWISE, ELEMENTWISE, NARROWING, WIDENING
from mosaic_opt.passes.tpu.planner import tables


def not_canonical(op: ir.Operation) -> OpError:
    return OpError(
        op, f"'{op.name}' has no lowering in this form; run --tpu-canonicalize-mosaic first"
    )


def copied_attributes(op: ir.Operation) -> dict[str, str]:
    return {key: str(value) for key, value in without_layouts(op).items()}


def _from_numbers(ctx: Lowering, result: ir.Value, numbers: Cells) -> Vector:
    """A vector whose elements' bits are known now. Vregs a constant apart share a table."""
    kind, b, layout = Kind.of(result), ctx.builder, ctx.layout(result)
    if kind.element == "i1" and layout.bitwidth != 32:
        layout = replace(layout, bitwidth=32, tiling=(SUBLANES, LANES))
    vregs: list[Any] = [None] * layout.vreg_count(numbers.shape)
    shifts = np.arange(layout.packing)[:, None] * layout.bitwidth
    for pattern, places, origins in numbers.patterns(layout, unit=1):
        real = pattern.real.reshape(SUBLANES, -1, LANES)
        rows, care = np.where(real, pattern.cells.reshape(real.shape), 0), np.asarray(real.any(1))
        made: dict[int, Node] = {}
        starts = [each * SUBLANES for each in origins]
        if kind.element == "i1":
            made[0] = tables.mask(b, care & (rows[:, 0] == 1), care & (rows[:, 0] == 0))
        elif layout.packing == 1 and len({*starts}) > 1:
            made[0] = tables.table(b, rows[:, 0], care)
            made |= {n: b.op("arith.addi", WORDS, made[0], splat(b, n)) for n in starts if n}
        else:
            for start in dict.fromkeys(starts):
                words = ((rows + start) % (1 << layout.bitwidth) << shifts).sum(1)
                made[start] = tables.table(b, words, care)
        for place, start in zip(places, starts, strict=True):
            vregs[place] = made[start]
    typed = vregs if kind.element == "i1" else b.casts(vregs, vreg_type(kind.element))
    return ctx.placed(result, typed, layout)


@lowers("arith.constant", "ub.poison")
def constant(op: ir.Operation, ctx: Lowering) -> Lowered:
    kind, b = Kind.of(op.result), ctx.builder
    bits = 0 if op.name == "ub.poison" else splat_bits(op.result)
    if bits is None:
        numbers = np.frombuffer(constant_bits(op.attributes["value"]), np.int64)
        if not numbers.size:
            raise OpError(op, "only dense constants can be lowered")
        shape = shape_of(op.result)
        return _from_numbers(ctx, op.result, Cells(shape, [numbers.reshape(shape)]))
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
    shape, step = shape_of(op.result), 1
    steps = [0] * len(shape)
    for dim in reversed(attribute(op, "dimensions", range(len(shape)))):
        steps[dim], step = steps[dim] + step, step * shape[dim]
    return _from_numbers(ctx, op.result, Cells.counting(shape, tuple(steps)))


@lowers("tpu.prng_random_bits")
def random_bits(op: ir.Operation, ctx: Lowering) -> Lowered:
    b, layout = ctx.builder, ctx.layout(op.result).concrete()
    count = layout.vreg_count(shape_of(op.result))
    vregs = [b.record(b.spec(op.name, (WORDS,)), ()) for _ in range(count)]
    b.effects += vregs
    return ctx.placed(op.result, b.casts(vregs, vreg_type(Kind.of(op.result).element)), layout)


@lowers(*ELEMENTWISE)
def elementwise(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    b, name, results = ctx.builder, op.name, list(op.results)
    layout, kind = ctx.layout(results[0]), Kind.of(results[0])
    operands = [ctx[each] if is_vector(each) else b.given(each) for each in op.operands]
    if any(
        isinstance(each, Vector) and each.width != layout.bitwidth and each.element != "i1"
        for each in operands
    ):
        raise not_canonical(op)
    count = layout.vreg_count(kind.shape or ())
    columns = [
        each.vregs(layout) if isinstance(each, Vector) else [each] * count for each in operands
    ]
    types = tuple(vreg_type(Kind.of(each).element, layout.bitwidth) for each in results)
    by_a_scalar = name == "arith.select" and isinstance(operands[0], Node)
    if name == "arith.bitcast":
        vregs = b.casts(columns[0], types[0])
    elif (by_a_scalar or name in BITWISE) and kind.element != "i1":
        words = [b.casts(each, WORDS) for each in columns[by_a_scalar:]]
        if by_a_scalar:
            words.insert(0, [nonzero(b, b.op("arith.extui", "i32", columns[0][0]))] * count)
        vregs = b.casts(b.map(b.spec(name, (WORDS,)), *words), types[0])
    else:
        vregs = b.map(b.spec(name, types, tuple(copied_attributes(op).items())), *columns)
    parts = zip(*map(b.results, vregs), strict=True) if len(results) > 1 else [vregs]
    return [ctx.placed(value, list(own), layout) for value, own in zip(results, parts, strict=True)]


@lowers(*WIDENING, *NARROWING)
def resize(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, result = ctx[op.operands[0]], Kind.of(op.result)
    if "i1" in (source.element, result.element) or (source.width, result.width).count(32) != 1:
        raise not_canonical(op)
    if result.width == 32:
        layout = ctx.layout(op.operands[0])
        return source.widened(result.element, layout, unsigned=op.name == "arith.extui")
    rounding = attribute(op, "rounding_mode", "to_nearest_even")
    if rounding != "to_nearest_even" or attribute(op, "roundingmode"):
        raise not_canonical(op)
    return source.narrowed(result.element, ctx.layout(op.result))


@lowers("tpu.dynamic_gather")
def dynamic_gather(op: ir.Operation, ctx: Lowering) -> Lowered:
    source, indices, b = ctx[op.operands[0]], ctx[op.operands[1]], ctx.builder
    dims, layout = attribute(op, "dimensions"), VectorLayout.native(32, len(source.shape))
    if (
        len(dims) != 1
        or dims[0] < len(source.shape) - 2
        or (source.width, indices.width) != (32, 32)
    ):
        raise not_canonical(op)
    axis, type = dims[0] - len(source.shape), vreg_type(source.element)
    size, unit = source.shape[axis], layout.window[axis]
    if unit == SUBLANES and not ctx.target.gathers_sublanes:
        unit = 1
    sources, grid = (
        source.vregs(layout),
        np.arange(len(source.vregs(layout))).reshape(layout.vreg_grid(source.shape)),
    )
    results: list[Node] = []
    for place, index in zip(
        np.ndindex(layout.vreg_grid(indices.shape)), indices.vregs(layout), strict=True
    ):
        if size.bit_count() == 1 and size != unit:  # The chip takes the index modulo its unit.
            index = b.op("arith.andi", WORDS, index, splat(b, size - 1))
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
                picked = b.op(op.name, type, vreg, index, dimensions=dense_array([axis + 2]))
            reaches = b.op("arith.cmpi", FLAGS, index, splat(b, start), predicate="5")
            results.append(select(b, reaches, picked, results.pop(), type) if start else picked)
    return ctx.placed(op.result, results, layout)
