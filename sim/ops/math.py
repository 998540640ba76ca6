"""The `math` dialect."""

import math
from collections.abc import Callable

import ml_dtypes
import numpy as np

from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.elementwise import map_numbers
from mosaic_opt.sim.values import Value, derive

RULES = RuleSet()


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.copysign(1, x), whole)


def _power(base: Array, exponent: Array) -> Array:
    """For one exponent of 0.5 numpy takes a square root, which differs at -inf and at -0."""
    is_root_of_edge = (exponent == 0.5) & ((base == 0) | np.isinf(base))
    return np.power(np.where(is_root_of_edge, np.abs(base), base), exponent)


_SAME_NAME_IN_NUMPY = (
    *("ceil", "floor", "trunc", "copysign", "sqrt", "cbrt", "isnan", "isinf", "isfinite"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
_FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME_IN_NUMPY},
    "math.absf": np.abs,
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.erf": np.vectorize(math.erf, otypes=[np.float64]),
    "math.erfc": np.vectorize(math.erfc, otypes=[np.float64]),
    "math.powf": _power,
    "math.fpowi": np.power,
    "math.fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "math.clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
}


@RULES.add(*_FLOAT_FUNCTIONS)
def float_function(op: Op) -> Compute:
    return map_numbers(op, _FLOAT_FUNCTIONS[op.name])


@RULES.add("math.isnormal")
def is_normal(op: Op) -> Compute:
    (operand,) = op.operands
    least = float(ml_dtypes.finfo(operand.element.float_type).smallest_normal)
    return map_numbers(op, lambda x: np.isfinite(x) & (np.abs(x) >= least))


def _count_leading_zeros(element: Element, bits: Array) -> Array:
    """Copies the highest 1 into every bit below it, and counts the bits that are still 0."""
    places = 1
    while places < element.width:
        bits = bits | (bits >> places)
        places *= 2
    return element.width - np.bitwise_count(bits)


def _count_trailing_zeros(element: Element, bits: Array) -> Array:
    below_lowest_one = ~bits & (bits - 1)
    return np.bitwise_count(element.bits(below_lowest_one))


_INTEGER_FUNCTIONS: dict[str, Callable[[Element, Array], Array]] = {
    "math.absi": lambda element, bits: np.abs(element.signed(bits)),
    "math.ctpop": lambda element, bits: np.bitwise_count(bits),
    "math.ctlz": _count_leading_zeros,
    "math.cttz": _count_trailing_zeros,
}


@RULES.add(*_INTEGER_FUNCTIONS)
def integer_function(op: Op) -> Compute:
    element, function = op.result.element, _INTEGER_FUNCTIONS[op.name]
    return lambda frame, x: derive(element.bits(function(element, x.bits)), element.width, x)


@RULES.add("math.ipowi")
def integer_power(op: Op) -> Compute:
    """A negative power is 0, unless the base is 1 or -1, when only the power's parity counts."""
    element = op.result.element

    def compute(frame: Frame, base: Value, exponent: Value) -> Value:
        is_negative = element.signed(exponent.bits) < 0
        power = np.where(is_negative, exponent.bits & 1, exponent.bits)
        bits = element.bits(np.power(base.bits, power))
        is_fraction = is_negative & (np.abs(element.signed(base.bits)) != 1)
        return derive(np.where(is_fraction, 0, bits), element.width, base, exponent)

    return compute
