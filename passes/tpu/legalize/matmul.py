"""Contractions become matmuls of two matrices, in types that the matrix unit takes."""

import itertools
import math

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import Shape, element_type, shape_of
from mosaic_opt.dialects.tpu.precision import DEFAULT, is_exact_in_bf16, precision_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type, type_like
from mosaic_opt.passes.tpu.contractions import (
    dimension_numbers,
    matrix_numbers,
    right_is_transposed,
)
from mosaic_opt.passes.tpu.legalize.writer import ChipWriter, TpuWriter
from mosaic_opt.passes.tpu.queries import element_bitwidth, is_float

RULES = RuleSet[ChipWriter]()
_EXACT_DEPTH = 256
"""This many products of two bytes sum exactly in `f32`: 256 * 255 * 255 is below 2**24."""
_BYTES_IN_A_WORD = 4


def write_matmul(
    w: TpuWriter, lhs: ir.Value, rhs: ir.Value, acc: ir.Value, *, transposed: bool = False
) -> ir.Value:
    """Writes `acc + lhs @ rhs`, or `acc + lhs @ rhs.T`. It keeps the old op's precision."""
    attributes: dict[str, ir.Attribute] = {
        "dimension_numbers": matrix_numbers(transposed),
        "transpose_lhs_hint": ir.BoolAttr.get(False),
    }
    if is_float(acc) and is_float(w.old.result) and "precision" in w.old.attributes:
        attributes["precision"] = w.old.attributes["precision"]
    return w.op("tpu.matmul", acc.type, lhs, rhs, acc, **attributes)


@RULES.add("tpu.matmul")
def one_matrix_product_for_each_batch(op: tpu.MatmulOp, w: TpuWriter) -> Replacement:
    """Merges the batch, the free and the contracted dimensions, and multiplies batch by batch."""
    numbers, shape = dimension_numbers(op), shape_of(op.acc)
    _check_shapes(op, numbers)
    if right_is_transposed(op) is not None:
        return None
    # The matrix unit takes its right operand either way round, so the minor axis can stay minor.
    transposed = bool(numbers.rhs_free) and numbers.rhs_contracting[-1] > numbers.rhs_free[-1]
    rhs_rows, rhs_columns = numbers.rhs_contracting, numbers.rhs_free
    if transposed:
        rhs_rows, rhs_columns = rhs_columns, rhs_rows
    dims, first_row = list(range(len(shape))), len(numbers.lhs_batch)
    first_column = first_row + len(numbers.lhs_free)
    batches = zip(
        _matrices(w, op.lhs, numbers.lhs_batch, numbers.lhs_free, numbers.lhs_contracting),
        _matrices(w, op.rhs, numbers.rhs_batch, rhs_rows, rhs_columns),
        _matrices(w, op.acc, dims[:first_row], dims[first_row:first_column], dims[first_column:]),
        strict=True,
    )
    products = [write_matmul(w, lhs, rhs, acc, transposed=transposed) for lhs, rhs, acc in batches]
    stacked = w.concatenate([w.reshape(matrix, (1, *shape_of(matrix))) for matrix in products], 0)
    return w.reshape(stacked, shape)


def _sizes(value: ir.Value, dims: list[int]) -> Shape:
    shape = shape_of(value)
    return tuple(shape[dim] for dim in dims)


def _check_shapes(op: tpu.MatmulOp, numbers: tpu.DotDimensionNumbersAttr) -> None:
    """Raises `OpError` unless the accumulator has the batch, then the free dimensions, in order."""
    lhs, rhs, acc = op.lhs, op.rhs, op.acc
    if op.dimension_numbers is None and not len(shape_of(lhs)) == len(shape_of(rhs)) == 2:
        raise OpError(op, "'tpu.matmul' needs dimension_numbers unless both operands have rank 2")
    product = _sizes(lhs, numbers.lhs_batch + numbers.lhs_free) + _sizes(rhs, numbers.rhs_free)
    depths_agree = _sizes(lhs, numbers.lhs_contracting) == _sizes(rhs, numbers.rhs_contracting)
    if shape_of(acc) != product or not depths_agree:
        raise OpError(op, f"'tpu.matmul' cannot multiply {lhs.type} and {rhs.type} into {acc.type}")


def _matrices(
    w: TpuWriter, value: ir.Value, batch: list[int], rows: list[int], columns: list[int]
) -> list[ir.Value]:
    """Splits a vector into one matrix for each index of its `batch` dimensions."""
    count, height, width = (math.prod(_sizes(value, dims)) for dims in (batch, rows, columns))
    stack = w.reshape(w.transpose(value, batch + rows + columns), (count, height, width))
    return [w.reshape(w.slice(stack, 0, index, 1), (height, width)) for index in range(count)]


@RULES.add("tpu.matmul")
def convert_for_the_matrix_unit(op: tpu.MatmulOp, w: ChipWriter) -> Replacement:
    """Gives a product of two matrices operands of types that the chip multiplies."""
    lhs, rhs, acc, transposed = op.lhs, op.rhs, op.acc, bool(right_is_transposed(op))
    elements = element_type(lhs), element_type(rhs)
    if is_float(acc):
        sides = _as_float_factors(op, w)
        return None if sides == (lhs, rhs) else write_matmul(w, *sides, acc, transposed=transposed)
    if is_float(lhs) or is_float(rhs):
        raise OpError(op, "'tpu.matmul' of floats needs a float accumulator")
    if _multiplies(w, *elements):
        return None
    i8 = integer_type(8)
    if _multiplies(w, i8, i8) and max(element_bitwidth(lhs), element_bitwidth(rhs)) <= 8:
        return write_matmul(w, w.resize(lhs, i8), w.resize(rhs, i8), acc, transposed=transposed)
    w.check_may_widen(*elements)
    return _multiply_by_bytes(w, lhs, rhs, acc, transposed=transposed)


def _multiplies(w: ChipWriter, left: ir.Type, right: ir.Type) -> bool:
    return w.target.multiplies(str(left), str(right))


def _as_float_factors(op: tpu.MatmulOp, w: ChipWriter) -> tuple[ir.Value, ir.Value]:
    """Returns the operands in the narrowest types that the chip multiplies into a float.

    Each conversion is exact, but for the largest 32-bit integers. A precision above the default
    applies to two `f32` operands, so it makes both that, unless neither has any bits to lose.
    """
    left, right, f32 = element_type(op.lhs), element_type(op.rhs), ir.F32Type.get()
    pairs = list(itertools.product(_exact_types(left), _exact_types(right)))
    if precision_of(op) != DEFAULT and not (is_exact_in_bf16(left) and is_exact_in_bf16(right)):
        pairs = [(f32, f32)]
    chosen = next(
        pair for pair in pairs if not isinstance(pair[0], ir.IntegerType) and _multiplies(w, *pair)
    )
    if chosen != (left, right) and not _multiplies(w, left, right):
        w.check_may_widen(left, right)
    return _convert(w, op.lhs, chosen[0]), _convert(w, op.rhs, chosen[1])


def _exact_types(element: ir.Type) -> list[ir.Type]:
    """Returns the types that hold a factor's numbers, the narrowest first."""
    wider = [ir.BF16Type.get()] if is_exact_in_bf16(element) else []
    return [element, *wider, ir.F32Type.get()]


def _convert(w: ChipWriter, value: ir.Value, element: ir.Type) -> ir.Value:
    if element_type(value) == element:
        return value
    return (
        w.resize(value, element) if is_float(value) else w.convert("arith.sitofp", value, element)
    )


def _multiply_by_bytes(
    w: TpuWriter, lhs: ir.Value, rhs: ir.Value, acc: ir.Value, *, transposed: bool
) -> ir.Value:
    """Multiplies integers exactly on a float unit, by long multiplication in base 256."""
    depth, rhs_depth_axis = shape_of(lhs)[1], 1 if transposed else 0
    zero = w.constant(type_like(acc, ir.F32Type.get()), 0.0)
    lhs_digits, rhs_digits = enumerate(_digits(w, lhs)), enumerate(_digits(w, rhs))
    for (lhs_place, left), (rhs_place, right) in itertools.product(lhs_digits, rhs_digits):
        place = lhs_place + rhs_place
        if place >= _BYTES_IN_A_WORD:
            continue
        for start in range(0, depth, _EXACT_DEPTH):
            size = min(_EXACT_DEPTH, depth - start)
            parts = w.slice(left, 1, start, size), w.slice(right, rhs_depth_axis, start, size)
            product = write_matmul(w, *parts, zero, transposed=transposed)
            whole = w.op("arith.fptosi", acc.type, product)
            acc = w.same("arith.addi", acc, w.with_constant("arith.shli", whole, 8 * place))
    return acc


def _digits(w: TpuWriter, value: ir.Value) -> list[ir.Value]:
    """Returns an integer's bytes as `bf16`, which holds them exactly. The last has the sign."""
    count, wide = -(-element_bitwidth(value) // 8), w.widen(value)
    digits = [wide, *(w.with_constant("arith.shrsi", wide, 8 * place) for place in range(1, count))]
    digits[:-1] = [w.with_constant("arith.andi", digit, 0xFF) for digit in digits[:-1]]
    return [w.convert("arith.sitofp", digit, ir.BF16Type.get()) for digit in digits]
