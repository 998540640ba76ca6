"""The `arith` dialect. In bitwise ops, sums and products, definedness is tracked bit by bit.

What MLIR calls poison is undefined data here, and so is the result of a division by zero. The
`overflow` and `fastmath` flags are ignored: integers wrap, and floats follow IEEE 754. A
conversion to nearest can round twice: it reaches `bf16` and narrower floats through `f32`, and
takes a 64-bit integer through `f64`.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.core.ir import constant_bits
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith
from mosaic_opt.mlir.dialects.arith import CmpFPredicate, CmpIPredicate, RoundingMode
from mosaic_opt.sim.elements import I1, Array, Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.conversion import converter, integer_range
from mosaic_opt.sim.ops.common.elementwise import (
    SHIFTS,
    is_memref,
    keep_bits,
    map_numbers,
    shift_out,
)
from mosaic_opt.sim.values import (
    SHADOW,
    TRACKED_WIDTH,
    Value,
    all_bits,
    choose,
    derive,
    make_value,
    spread,
    with_bits,
    worst_shadow,
)

RULES = RuleSet()
Binary = Callable[[Array, Array], Array]


@RULES.add("arith.constant")
def constant(op: Op[arith.ConstantOp]) -> Compute:
    words = constant_bits(op.view.value)
    expect(words, "holds its elements in a form that cannot be simulated")
    bits = np.frombuffer(words, np.uint64).astype(op.result.element.storage)
    if bits.size == op.result.size:
        value = Value(bits.reshape(op.result.shape))
    else:  # A splat.
        value = Value(np.broadcast_to(bits[0], op.result.shape))
    return lambda frame: value


@RULES.add("arith.select")
def select(op: Op[arith.SelectOp]) -> Compute:
    """An undefined condition does no harm where both sides are defined and equal."""
    width = op.result.element.width

    def select_memref(frame: Frame, condition: Value, chosen: Any, other: Any) -> Any:
        return chosen if op.mask(condition, "the choice of a memref") else other

    def compute(frame: Frame, condition: Value, chosen: Value, other: Value) -> Value:
        if not condition.shape and condition.shadow is None:
            return chosen if condition.bits else other
        result = choose(condition.bits.view(np.bool_), chosen, other)
        if condition.shadow is None:
            return result
        matters = (chosen.bits != other.bits) | ((chosen.full_shadow() | other.full_shadow()) != 0)
        spoiled = matters & (condition.shadow != 0)
        shadow = np.where(spoiled, spread(condition.shadow, width), result.full_shadow())
        return make_value(result.bits, shadow)

    return select_memref if is_memref(op.view.result) else compute


# Integers.


class _KnownBits(NamedTuple):
    """An operand's bits, and the mask of those that are undefined. Both are `uint64`."""

    bits: Array
    undefined: Array

    @classmethod
    def of(cls, value: Value) -> "_KnownBits":
        return cls(value.bits.astype(SHADOW), value.undefined_bits())

    @property
    def may_be_one(self) -> Array:
        return self.bits | self.undefined

    @property
    def may_be_zero(self) -> Array:
        return ~self.bits | self.undefined


def _undefined_in_xor(a: _KnownBits, b: _KnownBits) -> Array:
    return a.undefined | b.undefined


def _undefined_in_and(a: _KnownBits, b: _KnownBits) -> Array:
    return (a.undefined | b.undefined) & a.may_be_one & b.may_be_one


def _undefined_in_or(a: _KnownBits, b: _KnownBits) -> Array:
    return (a.undefined | b.undefined) & a.may_be_zero & b.may_be_zero


def _undefined_in_sum(a: _KnownBits, b: _KnownBits) -> Array:
    """A carry spoils every bit above the lowest undefined one: 0b0100 gives 0b...11100."""
    either = a.undefined | b.undefined
    return either | (~either + SHADOW(1))


def _undefined_in_product(a: _KnownBits, b: _KnownBits) -> Array:
    by_zero = (a.may_be_one == 0) | (b.may_be_one == 0)
    return np.where(by_zero, SHADOW(0), _undefined_in_sum(a, b))


_BITWISE: dict[str, tuple[Binary, Callable[[_KnownBits, _KnownBits], Array]]] = {
    "arith.andi": (operator.and_, _undefined_in_and),
    "arith.ori": (operator.or_, _undefined_in_or),
    "arith.xori": (operator.xor, _undefined_in_xor),
    "arith.addi": (operator.add, _undefined_in_sum),
    "arith.subi": (operator.sub, _undefined_in_sum),
    "arith.muli": (operator.mul, _undefined_in_product),
}
"""Each op's function, and the one that gives the undefined bits of its result."""


@RULES.add(*_BITWISE)
def bitwise(op: Op) -> Compute:
    element = op.result.element
    function, find_undefined = _BITWISE[op.name]

    def compute(frame: Frame, a: Value, b: Value) -> Value:
        bits = element.bits(function(a.bits, b.bits))
        if a.shadow is None and b.shadow is None:
            return Value(bits)
        if element.width > TRACKED_WIDTH:
            return derive(bits, element.width, a, b)
        undefined = find_undefined(_KnownBits.of(a), _KnownBits.of(b)) & all_bits(element.width)
        return make_value(bits, with_bits(worst_shadow(a, b), undefined))

    return compute


@RULES.add(*SHIFTS)
def shift(op: Op) -> Compute:
    width, move = op.result.element.width, shift_out(op)
    origin = op.origin("a shift by the width or more")

    def compute(frame: Frame, value: Value, amount: Value) -> Value:
        is_valid = (amount.bits < width) | (amount.full_shadow() != 0)
        return op.poison.keep(is_valid, move(frame, value, amount), width, origin)

    return compute


class _Signed(NamedTuple):
    """A function of two integers, and whether it reads them as signed."""

    function: Binary
    signed: bool


def _divide_toward_zero(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


def _divide_upward(a: Array, b: Array) -> Array:
    return a // b + (a % b != 0)


_DIVISIONS = {
    "arith.divsi": _Signed(_divide_toward_zero, signed=True),
    "arith.divui": _Signed(_divide_toward_zero, signed=False),
    "arith.remsi": _Signed(np.fmod, signed=True),
    "arith.remui": _Signed(np.fmod, signed=False),
    "arith.floordivsi": _Signed(operator.floordiv, signed=True),
    "arith.ceildivsi": _Signed(_divide_upward, signed=True),
    "arith.ceildivui": _Signed(_divide_upward, signed=False),
}


@RULES.add(*_DIVISIONS)
def divide(op: Op) -> Compute:
    element, origin = op.result.element, op.origin("a division by zero")
    function, signed = _DIVISIONS[op.name]
    read = element.reader(signed)

    def compute(frame: Frame, a: Value, b: Value) -> Value:
        is_valid = b.bits != 0
        bits = element.bits(function(read(a.bits), read(np.where(is_valid, b.bits, 1))))
        result = derive(bits, element.width, a, b)
        # An undefined divisor has spoiled the result already, with an origin that says more.
        return op.poison.keep(is_valid | (b.full_shadow() != 0), result, element.width, origin)

    return compute


def _map_integers(operation: _Signed, operands: Element, result: Element) -> Compute:
    function, read = operation.function, operands.reader(operation.signed)

    def compute(frame: Frame, a: Value, b: Value) -> Value:
        return derive(result.bits(function(read(a.bits), read(b.bits))), result.width, a, b)

    return compute


_EXTREMES = {
    "arith.maxsi": _Signed(np.maximum, signed=True),
    "arith.minsi": _Signed(np.minimum, signed=True),
    "arith.maxui": _Signed(np.maximum, signed=False),
    "arith.minui": _Signed(np.minimum, signed=False),
}


@RULES.add(*_EXTREMES)
def extreme(op: Op) -> Compute:
    return _map_integers(_EXTREMES[op.name], op.result.element, op.result.element)


_INTEGER_COMPARISONS = {
    CmpIPredicate.eq: _Signed(operator.eq, signed=False),
    CmpIPredicate.ne: _Signed(operator.ne, signed=False),
    CmpIPredicate.slt: _Signed(operator.lt, signed=True),
    CmpIPredicate.sle: _Signed(operator.le, signed=True),
    CmpIPredicate.sgt: _Signed(operator.gt, signed=True),
    CmpIPredicate.sge: _Signed(operator.ge, signed=True),
    CmpIPredicate.ult: _Signed(operator.lt, signed=False),
    CmpIPredicate.ule: _Signed(operator.le, signed=False),
    CmpIPredicate.ugt: _Signed(operator.gt, signed=False),
    CmpIPredicate.uge: _Signed(operator.ge, signed=False),
}


@RULES.add("arith.cmpi")
def compare_integers(op: Op[arith.CmpIOp]) -> Compute:
    predicate = CmpIPredicate(ir.IntegerAttr(op.view.predicate).value)
    return _map_integers(_INTEGER_COMPARISONS[predicate], op.type(op.view.lhs).element, I1)


_EXTENDED = {
    "arith.mulsi_extended": _Signed(operator.mul, signed=True),
    "arith.mului_extended": _Signed(operator.mul, signed=False),
    "arith.addui_extended": _Signed(operator.add, signed=False),
}


@RULES.add(*_EXTENDED)
def extended(op: Op) -> Compute:
    """The results are the low half of the exact answer, and its high half or its carry."""
    low, high = (result.element for result in op.results)
    function, signed = _EXTENDED[op.name]
    read = low.reader(signed)

    def as_python_integers(value: Value) -> Array:
        return np.asarray(read(value.bits)).astype(object)

    def wrap(numbers: Array, element: Element) -> Array:
        return element.bits(np.asarray(numbers & ((1 << element.width) - 1), np.uint64))

    def compute(frame: Frame, a: Value, b: Value) -> tuple[Value, Value]:
        exact = function(as_python_integers(a), as_python_integers(b))
        return (
            derive(wrap(exact, low), low.width, a, b),
            derive(wrap(exact >> low.width, high), high.width, a, b),
        )

    return compute


# Floats.


def _maximum(a: Array, b: Array) -> Array:
    """A NaN wins, and 0 is above -0."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


_FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": operator.truediv,
    "arith.remf": np.fmod,
    "arith.negf": operator.neg,
    "arith.maximumf": _maximum,
    "arith.minimumf": lambda a, b: -_maximum(-a, -b),
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
}


@RULES.add(*_FLOAT_FUNCTIONS)
def float_arithmetic(op: Op) -> Compute:
    return map_numbers(op, _FLOAT_FUNCTIONS[op.name])


FLOAT_COMPARISONS: dict[CmpFPredicate, Binary] = {
    CmpFPredicate.AlwaysFalse: lambda a, b: np.zeros(np.shape(a), np.bool_),
    CmpFPredicate.OEQ: operator.eq,
    CmpFPredicate.OGT: operator.gt,
    CmpFPredicate.OGE: operator.ge,
    CmpFPredicate.OLT: operator.lt,
    CmpFPredicate.OLE: operator.le,
    CmpFPredicate.ONE: lambda a, b: (a < b) | (a > b),
    CmpFPredicate.ORD: lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    # Each unordered predicate is the negation of an ordered one, so it is true for NaN.
    CmpFPredicate.UEQ: lambda a, b: ~((a < b) | (a > b)),
    CmpFPredicate.UGT: lambda a, b: ~(a <= b),
    CmpFPredicate.UGE: lambda a, b: ~(a < b),
    CmpFPredicate.ULT: lambda a, b: ~(a >= b),
    CmpFPredicate.ULE: lambda a, b: ~(a > b),
    CmpFPredicate.UNE: operator.ne,
    CmpFPredicate.UNO: lambda a, b: np.isnan(a) | np.isnan(b),
    CmpFPredicate.AlwaysTrue: lambda a, b: np.ones(np.shape(a), np.bool_),
}


def float_predicate(op: arith.CmpFOp) -> CmpFPredicate:
    return CmpFPredicate(ir.IntegerAttr(op.predicate).value)


@RULES.add("arith.cmpf")
def compare_floats(op: Op[arith.CmpFOp]) -> Compute:
    return map_numbers(op, FLOAT_COMPARISONS[float_predicate(op.view)])


# Conversions.

_UNSIGNED_CASTS = ("arith.extui", "arith.index_castui", "arith.uitofp")


@RULES.add("arith.extsi", "arith.trunci", "arith.index_cast", "arith.sitofp", "arith.extf")
@RULES.add(*_UNSIGNED_CASTS)
def cast(op: Op) -> Compute:
    expect(not is_memref(op.view.in_), "of a memref cannot be simulated")
    signed = op.name not in _UNSIGNED_CASTS
    convert = converter(op.type(op.view.in_).element, op.result.element, signed=signed)
    return lambda frame, value: convert(value)


@RULES.add("arith.truncf")
def truncate_float(op: Op[arith.TruncFOp]) -> Compute:
    mode = RoundingMode.to_nearest_even
    if op.view.roundingmode is not None:
        mode = RoundingMode(ir.IntegerAttr(op.view.roundingmode).value)
    convert = converter(op.type(op.view.in_).element, op.result.element, mode=mode)
    return lambda frame, value: convert(value)


@RULES.add("arith.fptosi", "arith.fptoui")
def float_to_integer(op: Op[arith.FPToSIOp | arith.FPToUIOp]) -> Compute:
    source, target = op.type(op.view.in_).element, op.result.element
    signed = isinstance(op.view, arith.FPToSIOp)
    convert = converter(source, target, signed=signed, mode=RoundingMode.toward_zero)
    low, limit = integer_range(target, signed)
    origin = op.origin("a float that does not fit the result")

    def compute(frame: Frame, value: Value) -> Value:
        whole = np.trunc(source.number(value.bits)).astype(np.float64)
        fits = ((low <= whole) & (whole < limit)) | (value.full_shadow() != 0)
        return op.poison.keep(fits, convert(value), target.width, origin)

    return compute


@RULES.add("arith.bitcast")
def bitcast(op: Op[arith.BitcastOp]) -> Compute:
    return keep_bits(op, op.view.in_)
