"""Arithmetic on floats. Narrow types compute in f32, and round once."""

import math
import operator
from collections.abc import Callable

import ml_dtypes
import numpy as np

from mosaic_opt.sim.elements import I1, Array
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.values import Value, derived


def maximum(a: Array, b: Array) -> Array:
    """A NaN wins, and 0 is above -0."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def minimum(a: Array, b: Array) -> Array:
    return -maximum(-a, -b)


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.copysign(1, x), whole)


def _in_f64(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda x: np.vectorize(function, otypes=[np.float64])(x)


_SAME_NAME = "ceil floor trunc exp exp2 expm1 log log2 log10 log1p sqrt cbrt copysign"
_TRIGONOMETRY = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2"
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": operator.truediv,
    "arith.remf": np.fmod,
    "arith.negf": operator.neg,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    **{f"math.{name}": getattr(np, name) for name in f"{_SAME_NAME} {_TRIGONOMETRY}".split()},
    "math.absf": np.abs,
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.erf": _in_f64(math.erf),
    "math.erfc": _in_f64(math.erfc),
    "math.powf": np.power,
    "math.fpowi": np.power,
    "math.fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "math.clampf": lambda x, low, high: np.maximum(np.minimum(x, high), low),
    "math.isnan": np.isnan,
    "math.isinf": np.isinf,
    "math.isfinite": np.isfinite,
    "tpu.weird": lambda x: ~np.isfinite(x),
    "tpu.reciprocal": lambda x: 1 / x,
    "tpu.logistic": lambda x: 1 / (1 + np.exp(-x.astype(np.float64))),
}


def elementwise(op: Op, function: Callable[..., Array]) -> Compute:
    readers, result = [operand.element.number for operand in op.operands], op.result.element

    def compute(*operands: Value) -> Value:
        numbers = [read(operand.bits) for read, operand in zip(readers, operands, strict=True)]
        return derived(result.bits(function(*numbers)), result.width, *operands)

    return compute


@runs(*_FUNCTIONS)
def arithmetic(op: Op) -> Compute:
    expect(op.operands[0].element.float_type, "needs floats")
    return elementwise(op, _FUNCTIONS[op.name])


@runs("math.isnormal")
def is_normal(op: Op) -> Compute:
    least = float(ml_dtypes.finfo(op.operands[0].element.float_type).smallest_normal)
    return elementwise(op, lambda x: np.isfinite(x) & (np.abs(x) >= least))


@runs("arith.cmpf")
def compare(op: Op) -> Compute:
    predicate = op.attribute("predicate")
    never = lambda a, b: np.zeros(np.shape(a), I1.storage)  # noqa: E731
    differs = lambda a, b: (a < b) | (a > b)  # noqa: E731
    if predicate == 6:  # Pallas spells `!=` as `one`, and libtpu compiles that as `une`.
        return elementwise(op, operator.ne)
    ordered = lambda a, b: (a <= b) | (a > b)  # noqa: E731
    tests = never, operator.eq, operator.gt, operator.ge, operator.lt, operator.le, differs, ordered
    if predicate < 8:
        return elementwise(op, tests[predicate])
    # Each unordered predicate is the negation of an ordered one.
    opposite = tests[{8: 6, 9: 5, 10: 4, 11: 3, 12: 2, 13: 1, 14: 7, 15: 0}[predicate]]
    return elementwise(op, lambda a, b: np.logical_not(opposite(a, b)))


@runs("tpu.reduce_precision")
def reduce_precision(op: Op) -> Compute:
    exponent_bits, mantissa_bits = op.attribute("exponent_bits"), op.attribute("mantissa_bits")
    expect(
        exponent_bits >= 1 and mantissa_bits >= 0, "needs an exponent bit, and no negative count"
    )

    def function(x: Array) -> Array:
        bits, dropped = x.view(np.uint32), 23 - mantissa_bits
        if dropped > 0:
            bits = (bits + (bits >> dropped & 1) + ((1 << dropped - 1) - 1)) >> dropped << dropped
        rounded = bits.view(np.float32)
        if exponent_bits < 8:  # As in XLA, the smaller format has no subnormals.
            exponent, bias = (
                (bits >> 23 & 0xFF).astype(np.int32) - 127,
                (1 << exponent_bits - 1) - 1,
            )
            rounded = np.where(exponent > bias, np.copysign(np.inf, x), rounded)
            rounded = np.where(exponent <= -bias, np.copysign(0, x), rounded)
        return np.where(np.isnan(x), x, rounded)

    return elementwise(op, function)
