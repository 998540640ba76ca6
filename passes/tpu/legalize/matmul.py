"""Contractions become matmuls of two matrices, in types that the matrix unit takes."""

import itertools
import math
from typing import Any

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import number_lists
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, definition, is_float, shape_of
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes

_EXACT_DEPTH = 256
"""This many products of two bytes sum exactly in f32."""


def _plain_numbers(transposed: bool) -> list[Any]:
    free = int(not transposed)
    return [[1], [int(transposed)], [0], [free], [0, 0, 1, free], [], []]


def dimension_numbers(op: ir.Operation) -> list[Any]:
    stated = number_lists(op.attributes.get("dimension_numbers"), "dot_dimension_numbers")
    return stated or _plain_numbers(attribute(op, "transpose_rhs", False))


def spelled_numbers(transposed: bool) -> str:
    return f"#tpu.dot_dimension_numbers<{str(_plain_numbers(transposed))[1:-1]}>"


def right_is_transposed(op: ir.Operation) -> bool | None:
    """None unless this is a product of two matrices."""
    return next(
        (each for each in (False, True) if dimension_numbers(op) == _plain_numbers(each)), None
    )


def fold_transposes(function: ir.Operation) -> None:
    for op in nested_ops(function):
        if op.name != "tpu.matmul" or (transposed := right_is_transposed(op)) is None:
            continue
        source = definition(op.operands[1])
        if (
            source
            and source.name.endswith(".transpose")
            and attribute(source, "permutation") == [1, 0]
        ):
            op.operands[1] = source.operands[0]
            op.attributes["dimension_numbers"] = ir.Attribute.parse(spelled_numbers(not transposed))
            op.attributes["transpose_rhs"] = ir.BoolAttr.get(False)
            if next(iter(source.result.uses), None) is None:
                source.erase()


def product(
    b: Rewriter, lhs: ir.Value, rhs: ir.Value, acc: ir.Value, transposed: bool = False
) -> ir.Value:
    attributes = {"dimension_numbers": spelled_numbers(transposed), "transpose_lhs_hint": "false"}
    if "precision" in b.old.attributes and Kind.of(lhs).element == Kind.of(rhs).element == "f32":
        attributes["precision"] = str(b.old.attributes["precision"])
    return b.op("tpu.matmul", Kind.of(acc), lhs, rhs, acc, **attributes)


@legalizes("tpu.matmul")
def one_matrix_product_for_each_batch(op: ir.Operation, b: Rewriter) -> Result:
    lhs, rhs, acc = op.operands
    left_sum, right_sum, left_free, right_free, _, left_batch, right_batch = dimension_numbers(op)
    if (
        "dimension_numbers" not in op.attributes
        and not len(shape_of(lhs)) == len(shape_of(rhs)) == 2
    ):
        raise OpError(op, "'tpu.matmul' needs dimension_numbers unless both operands have rank 2")

    def sizes(value: ir.Value, dims: list[int]) -> tuple[int, ...]:
        return tuple(shape_of(value)[dim] for dim in dims)

    shape = sizes(lhs, left_batch + left_free) + sizes(rhs, right_free)
    if shape_of(acc) != shape or sizes(lhs, left_sum) != sizes(rhs, right_sum):
        raise OpError(op, f"'tpu.matmul' cannot multiply {lhs.type} and {rhs.type} into {acc.type}")
    if right_is_transposed(op) is not None:
        return None
    transposed = bool(right_free) and right_sum[-1] > right_free[-1]

    def matrices(value: ir.Value, *groups: list[int]) -> list[ir.Value]:
        count, *matrix = (math.prod(sizes(value, group)) for group in groups)
        value = b.reshape(
            b.transpose(value, [dim for group in groups for dim in group]), (count, *matrix)
        )
        return [b.reshape(b.slice(value, 0, i, 1), tuple(matrix)) for i in range(count)]

    dims, batch, split = list(range(len(shape))), len(left_batch), len(left_batch + left_free)
    triples = zip(
        matrices(lhs, left_batch, left_free, left_sum),
        matrices(
            rhs, right_batch, *((right_free, right_sum) if transposed else (right_sum, right_free))
        ),
        matrices(acc, dims[:batch], dims[batch:split], dims[split:]),
        strict=True,
    )
    products = [product(b, *triple, transposed) for triple in triples]
    return b.reshape(
        b.concatenate([b.reshape(each, (1, *shape_of(each))) for each in products], 0), shape
    )


def _as_float(b: Rewriter, value: ir.Value) -> ir.Value:
    """Exactly, but for the largest 32-bit integers."""
    kind = Kind.of(value)
    if kind.element in b.target.matmul_floats:
        return value
    element = "bf16" if kind.width <= 8 else "f32"
    return (
        b.resize(value, element)
        if is_float(kind.element)
        else b.op("arith.sitofp", kind.like(element), value)
    )


@legalizes("tpu.matmul")
def types_of_the_matrix_unit(op: ir.Operation, b: Rewriter) -> Result:
    lhs, rhs, acc = op.operands
    kinds, transposed = [Kind.of(lhs), Kind.of(rhs)], bool(right_is_transposed(op))
    elements = {kind.element for kind in kinds}
    if is_float(Kind.of(acc).element):
        if elements <= b.target.matmul_floats:
            return None
        b.allow_widening(" and ".join(sorted(elements)))
        return product(b, _as_float(b, lhs), _as_float(b, rhs), acc, transposed)
    if any(map(is_float, elements)):
        raise OpError(op, "'tpu.matmul' of floats needs a float accumulator")
    if b.target.multiplies_i8 and elements == {"i8"}:
        return None
    if b.target.multiplies_i8 and max(kind.width for kind in kinds) <= 8:
        return product(b, b.resize(lhs, "i8"), b.resize(rhs, "i8"), acc, transposed)

    b.allow_widening(" and ".join(sorted(elements)))
    depth, zero = shape_of(lhs)[1], b.constant(Kind.of(acc).like("f32"), 0.0)
    for (i, left), (j, right) in itertools.product(
        *(enumerate(_bytes(b, each)) for each in (lhs, rhs))
    ):
        for start in range(0, depth, _EXACT_DEPTH) if i + j < 4 else ():
            size = min(_EXACT_DEPTH, depth - start)
            part = product(
                b,
                b.slice(left, 1, start, size),
                b.slice(right, int(transposed), start, size),
                zero,
                transposed,
            )
            whole = b.op("arith.fptosi", Kind.of(acc), part)
            acc = b.same("arith.addi", acc, b.with_constant("arith.shli", whole, 8 * (i + j)))
    return acc


def _bytes(b: Rewriter, value: ir.Value) -> list[ir.Value]:
    """Digits of base 256 in bf16, which holds them exactly. The last has the sign."""
    count, wide = -(-Kind.of(value).width // 8), b.widen(value)
    digits = [b.with_constant("arith.shrsi", wide, 8 * i) if i else wide for i in range(count)]
    digits[:-1] = [b.with_constant("arith.andi", each, 255) for each in digits[:-1]]
    return [b.op("arith.sitofp", Kind.of(value).like("bf16"), each) for each in digits]
