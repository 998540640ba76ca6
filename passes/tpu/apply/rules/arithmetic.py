"""Ops that compute each element by itself: arithmetic, comparisons, selects and conversions."""

from mosaic_opt.core.ir import is_vector, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu
from mosaic_opt.passes.tpu.apply.builder import Builder, Node
from mosaic_opt.passes.tpu.apply.lowering import (
    Lowering,
    attribute_keys,
    element_key,
    lowers,
    not_canonical,
)
from mosaic_opt.passes.tpu.apply.vectors import MASK, Vector
from mosaic_opt.passes.tpu.op_classes import BITWISE, ELEMENTWISE, NARROWING, WIDENING
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, scalar_to_mask, vreg_type, width_of
from mosaic_opt.passes.tpu.queries import rounding_mode


@lowers(*ELEMENTWISE)
def lower_elementwise(op: ir.OpView, ctx: Lowering) -> list[Vector]:
    """Repeats the op for each vreg. Its operands and results all have one layout."""
    b, name, results = ctx.builder, op.name, list(op.results)
    layout, shape = ctx.layout(results[0]), shape_of(results[0])
    operands = [
        ctx.vector(value) if is_vector(value) else b.node_for(value) for value in op.operands
    ]
    for operand in operands:
        if isinstance(operand, Vector) and operand.width != layout.bitwidth and not operand.is_mask:
            raise not_canonical(op)
    count = layout.vreg_count(shape)
    columns = [
        operand.vregs(layout) if isinstance(operand, Vector) else [operand] * count
        for operand in operands
    ]

    elements = [element_key(result) for result in results]
    types = tuple(vreg_type(element, layout.bitwidth) for element in elements)
    gives_mask = elements[0] == MASK
    if isinstance(op, arith.BitcastOp):
        vregs = b.cast_all(columns[0], types[0])
    elif isinstance(op, arith.SelectOp) and not gives_mask and not is_vector(op.condition):
        vregs = b.cast_all(_select_by_a_scalar(b, op.condition, columns[1:]), types[0])
    elif name in BITWISE and not gives_mask:  # On words, they serve for every width.
        words = [b.cast_all(column, WORDS) for column in columns]
        vregs = b.cast_all(b.map(b.template(name, (WORDS,)), *words), types[0])
    else:
        vregs = b.map(b.template(name, types, tuple(attribute_keys(op).items())), *columns)

    by_result = zip(*map(b.results, vregs), strict=True) if len(results) > 1 else [vregs]
    return [
        Vector.in_vregs(ctx.mover, shape, element, layout, list(column))
        for element, column in zip(elements, by_result, strict=True)
    ]


def _select_by_a_scalar(b: Builder, condition: ir.Value, choices: list[list[Node]]) -> list[Node]:
    """Selects words by a mask made from the scalar, since libtpu refuses the scalar itself."""
    chosen, other = (b.cast_all(column, WORDS) for column in choices)
    mask = scalar_to_mask(b, b.op("arith.extui", "i32", condition))
    return b.map(b.template("arith.select", (WORDS,)), [mask] * len(chosen), chosen, other)


@lowers(*WIDENING)
def lower_widening(
    op: arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp | tpu.ExtFOp, ctx: Lowering
) -> Vector:
    source, element = ctx.vector(op.in_), element_key(op.out)
    if source.is_mask or source.width == 32 or width_of(element) != 32:
        raise not_canonical(op)
    return source.widen(element, ctx.layout(op.in_), zero_extends=isinstance(op, arith.ExtUIOp))


@lowers(*NARROWING)
def lower_narrowing(op: arith.TruncFOp | arith.TruncIOp | tpu.TruncFOp, ctx: Lowering) -> Vector:
    source, element = ctx.vector(op.in_), element_key(op.out)
    if source.width != 32 or width_of(element) == 32 or not _rounds_as_packing_does(op):
        raise not_canonical(op)
    return source.narrow(element, ctx.layout(op.out))


def _rounds_as_packing_does(op: ir.OpView) -> bool:
    """Says whether a truncation rounds floats to the nearest, with ties to even."""
    if isinstance(op, tpu.TruncFOp):
        return rounding_mode(op) == "to_nearest_even"
    if isinstance(op, arith.TruncFOp) and op.roundingmode is not None:
        return ir.IntegerAttr(op.roundingmode).value == arith.RoundingMode.to_nearest_even
    return True
