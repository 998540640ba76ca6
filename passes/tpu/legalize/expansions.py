"""Elementwise ops that libtpu's back end lacks, in terms of those that it has."""

from mosaic_opt.core.ir import element_type, is_integer, is_vector
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, math, tpu
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter
from mosaic_opt.passes.tpu.queries import element_bitwidth, rounding_mode

RULES = RuleSet[TpuWriter]()
_NEGATIONS = {"ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "ord": "uno"}
"""The float predicates that are computed as the negation of another."""
_SIGN_BIT = -(1 << 31)


@RULES.add("arith.remsi", "arith.remui")
def remainder_by_division(op: arith.RemSIOp | arith.RemUIOp, w: TpuWriter) -> Replacement:
    """Computes `x - x / y * y`. Only the scalar unit has a remainder."""
    if not is_vector(op.lhs):
        return None
    division = "arith.divsi" if isinstance(op, arith.RemSIOp) else "arith.divui"
    quotient = w.same(division, op.lhs, op.rhs)
    return w.same("arith.subi", op.lhs, w.same("arith.muli", quotient, op.rhs))


@RULES.add("tpu.logistic")
def logistic_by_exp(op: tpu.LogisticOp, w: TpuWriter) -> Replacement:
    """Computes `1 / (exp(-x) + 1)`."""
    one = w.constant(op.output.type, 1.0)
    power = w.same("math.exp", w.same("arith.negf", op.input))
    return w.same("arith.divf", one, w.same("arith.addf", power, one))


@RULES.add("arith.cmpf")
def expand_unordered_comparison(op: arith.CmpFOp, w: TpuWriter) -> Replacement:
    """Leaves only the ordered predicates and `une`."""
    predicate = arith.CmpFPredicate(ir.IntegerAttr(op.predicate).value).name.lower()
    x, y = op.lhs, op.rhs
    if predicate in _NEGATIONS:
        return w.with_constant("arith.xori", w.compare_floats(_NEGATIONS[predicate], x, y), True)
    if predicate == "uno":
        return w.same("arith.ori", w.is_nan(x), w.is_nan(y))
    if predicate == "ueq":
        return w.same("arith.ori", w.compare_floats("uno", x, y), w.compare_floats("oeq", x, y))
    return None


@RULES.add("math.isnan", "math.isinf", "math.isfinite")
def classify_by_comparing(
    op: math.IsNaNOp | math.IsInfOp | math.IsFiniteOp, w: TpuWriter
) -> Replacement:
    x = op.operand
    if isinstance(op, math.IsNaNOp):
        return w.is_nan(x)
    if not isinstance(element_type(x), ir.F32Type):
        return None
    infinity = w.constant(x.type, float("inf"))
    predicate = "oeq" if isinstance(op, math.IsInfOp) else "olt"
    return w.compare_floats(predicate, w.same("math.absf", x), infinity)


@RULES.add("arith.maxnumf", "arith.minnumf")
def extreme_of_numbers(op: arith.MaxNumFOp | arith.MinNumFOp, w: TpuWriter) -> Replacement:
    """Replaces a NaN by the other operand, for the op that would give the NaN."""
    x = w.select(w.is_nan(op.lhs), op.rhs, op.lhs)
    y = w.select(w.is_nan(op.rhs), op.lhs, op.rhs)
    return w.same("arith.maximumf" if isinstance(op, arith.MaxNumFOp) else "arith.minimumf", x, y)


@RULES.add("math.copysign")
def copy_sign_by_bits(op: math.CopySignOp, w: TpuWriter) -> Replacement:
    element, i32 = element_type(op.result), integer_type(32)
    if not isinstance(element, ir.F32Type):
        return None
    magnitude = w.with_constant("arith.andi", w.bitcast(op.lhs, i32), ~_SIGN_BIT)
    sign = w.with_constant("arith.andi", w.bitcast(op.rhs, i32), _SIGN_BIT)
    return w.bitcast(w.same("arith.ori", magnitude, sign), element)


@RULES.add("math.expm1")
def expm1_without_cancelling(op: math.ExpM1Op, w: TpuWriter) -> Replacement:
    """Computes `tanh(x / 2) * (exp(x) + 1)`, which unlike `exp(x) - 1` is accurate near 0."""
    x = op.operand
    tanh = w.same("math.tanh", w.with_constant("arith.mulf", x, 0.5))
    return w.same("arith.mulf", tanh, w.with_constant("arith.addf", w.same("math.exp", x), 1.0))


@RULES.add("arith.floordivsi", "arith.ceildivsi", "arith.ceildivui")
def round_quotient(
    op: arith.FloorDivSIOp | arith.CeilDivSIOp | arith.CeilDivUIOp, w: TpuWriter
) -> Replacement:
    """Divides towards zero, and moves an inexact quotient by 1 where that was the wrong way."""
    x, y = op.lhs, op.rhs
    signed, downwards = not isinstance(op, arith.CeilDivUIOp), isinstance(op, arith.FloorDivSIOp)
    quotient = w.same("arith.divsi" if signed else "arith.divui", x, y)
    must_move = w.compare("ne", w.same("arith.muli", quotient, y), x)
    if signed:
        # The true quotient is negative where the signs differ, and so where `x ^ y` is.
        wrong_way = w.compare("slt" if downwards else "sge", w.same("arith.xori", x, y), 0)
        must_move = w.same("arith.andi", must_move, wrong_way)
    moved = w.with_constant("arith.addi", quotient, -1 if downwards else 1)
    return w.select(must_move, moved, quotient)


@RULES.add("math.cttz")
def count_trailing_zeros(op: math.CountTrailingZerosOp, w: TpuWriter) -> Replacement:
    """Counts the bits of `(x - 1) & ~x`, which are those below the lowest 1."""
    less_one = w.with_constant("arith.subi", op.operand, 1)
    inverse = w.with_constant("arith.xori", op.operand, -1)
    return w.same("math.ctpop", w.same("arith.andi", less_one, inverse))


@RULES.add("tpu.truncf")
def round_towards_zero(op: tpu.TruncFOp, w: TpuWriter) -> Replacement:
    """Rounds to the nearest, and steps back by one in the last place where that went outwards."""
    if rounding_mode(op) != "towards_zero":
        return None
    x, element, integer = op.in_, element_type(op.out), integer_type(element_bitwidth(op.out))
    nearest = w.resize(x, element)
    went_inwards = w.compare_floats(
        "ole", w.same("math.absf", w.widen(nearest)), w.same("math.absf", x)
    )
    bits = w.widen(w.bitcast(nearest, integer))
    is_right = w.same("arith.ori", went_inwards, w.is_nan(x))
    bits = w.select(is_right, bits, w.with_constant("arith.subi", bits, 1))
    return w.bitcast(w.resize(bits, integer), element)


@RULES.add("math.powf", "math.trunc", "math.ctpop")
def move_to_the_vector_unit(op: ir.OpView, w: TpuWriter) -> Replacement:
    """Computes on a vector of one element what the scalar unit lacks."""
    type = op.result.type
    if not isinstance(type, ir.F32Type) and not is_integer(type, 32):
        return None
    vectors = [w.broadcast(operand, (1, 1)) for operand in op.operands]
    return w.extract(w.same(op.name, *vectors), [0, 0])
