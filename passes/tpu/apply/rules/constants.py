"""Ops that make a vector out of nothing: constants, iotas and random bits."""

from dataclasses import replace
from typing import Any

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_bits, shape_of
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu
from mosaic_opt.passes.tpu.apply.builder import Builder, Node
from mosaic_opt.passes.tpu.apply.lowering import Lowering, element_key, lowers
from mosaic_opt.passes.tpu.apply.vectors import MASK, Vector
from mosaic_opt.passes.tpu.planner import tables
from mosaic_opt.passes.tpu.planner.vreg_ops import FLAGS, WORDS, splat, vreg_type, width_of
from mosaic_opt.passes.tpu.queries import iota_dimensions, splat_bits


@lowers("arith.constant")
def lower_constant(op: arith.ConstantOp, ctx: Lowering) -> Vector:
    if (bits := splat_bits(op.result)) is not None:
        return _splat(ctx, op.result, bits)
    numbers = np.frombuffer(constant_bits(op.value), np.int64)
    if not numbers.size:
        raise OpError(op, "only dense constants can be lowered")
    shape = shape_of(op.result)
    return _from_numbers(ctx, op.result, Cells(shape, [numbers.reshape(shape)]))


@lowers("ub.poison")
def lower_poison(op: ir.OpView, ctx: Lowering) -> Vector:
    return _splat(ctx, op.result, 0)


@lowers("tpu.iota")
def lower_iota(op: tpu.IotaOp, ctx: Lowering) -> Vector:
    """Counts through the given dimensions, the last of them fastest."""
    shape = shape_of(op.output)
    strides, stride = [0] * len(shape), 1
    for dim in reversed(iota_dimensions(op)):
        strides[dim] += stride
        stride *= shape[dim]
    return _from_numbers(ctx, op.output, Cells.from_strides(shape, tuple(strides)))


@lowers("tpu.prng_random_bits")
def lower_random_bits(op: tpu.PRNGRandomBitsOp, ctx: Lowering) -> Vector:
    """Draws every vreg, used or not, since each draw moves the generator on."""
    b, layout = ctx.builder, ctx.layout(op.output).concrete()
    draw = b.template(op.name, (WORDS,))
    vregs = [b.record(draw, ()) for _ in range(layout.vreg_count(shape_of(op.output)))]
    b.effects += vregs
    return ctx.in_vregs(op.output, layout, b.cast_all(vregs, vreg_type(element_key(op.output))))


def _splat(ctx: Lowering, like: ir.Value, bits: int) -> Vector:
    """Returns a vector of the type of `like`, with these bits in every element."""
    b, element = ctx.builder, element_key(like)
    type = vreg_type(element)
    if element == MASK:
        vreg = b.op(
            "arith.constant", FLAGS, value=f"dense<{'true' if bits else 'false'}> : {FLAGS}"
        )
    elif element == "f32":
        vreg = b.op("arith.constant", type, value=f"dense<0x{bits:08X}> : {type}")
    else:
        word = sum(bits << shift for shift in range(0, 32, width_of(element)))
        vreg = b.cast(splat(b, word), type)
    return Vector.uniform(ctx.mover, shape_of(like), element, vreg)


def _from_numbers(ctx: Lowering, like: ir.Value, numbers: Cells) -> Vector:
    """Returns a vector of the type of `like`, whose elements have the bits that `numbers` gives.

    The numbers are treated as cells, with one to a sublane, so that vregs whose contents are a
    constant apart get the same pattern. An iota down 32 rows has one pattern, with row `s` holding
    `s`, and its four vregs add 0, 8, 16 and 24 to that.
    """
    b, element, layout = ctx.builder, element_key(like), ctx.layout(like)
    if element == MASK and layout.bitwidth != 32:
        layout = replace(layout, bitwidth=32, tiling=(SUBLANES, LANES))
    vregs: list[Any] = [None] * layout.vreg_count(numbers.shape)
    for pattern, results, bases in numbers.patterns(layout, sublane_size=1):
        real = pattern.real.reshape(SUBLANES, layout.packing, LANES)
        values = np.where(real, pattern.cells.reshape(real.shape), 0)
        matters = np.asarray(real.any(1))  # [8, 128]
        addends = [base * SUBLANES for base in bases]
        if element == MASK:  # Its numbers are below 8, so nothing is added to them.
            by_addend = {
                0: tables.mask(b, matters & (values[:, 0] == 1), matters & (values[:, 0] == 0))
            }
        else:
            by_addend = _tables(b, values, matters, addends)
        for result, addend in zip(results, addends, strict=True):
            vregs[result] = by_addend[addend]
    if element != MASK:
        vregs = b.cast_all(vregs, vreg_type(element))
    return Vector.in_vregs(ctx.mover, numbers.shape, element, layout, vregs)


def _tables(
    b: Builder, values: np.ndarray, matters: np.ndarray, addends: list[int]
) -> dict[int, Node]:
    """Returns the vreg of `values + addend` for each addend.

    `values` has the shape `[8, packing, 128]`. `matters` says which of the `[8, 128]` words do.
    """
    packing = values.shape[1]
    if packing == 1 and len(set(addends)) > 1:
        table = tables.table(b, values[:, 0], matters)
        return {
            addend: b.op("arith.addi", WORDS, table, splat(b, addend)) if addend else table
            for addend in addends
        }
    # An add could carry from one narrow element into the next, so each vreg is built by itself.
    width = 32 // packing
    shifts = np.arange(packing)[:, None] * width
    return {
        addend: tables.table(b, ((values + addend) % (1 << width) << shifts).sum(1), matters)
        for addend in dict.fromkeys(addends)
    }
