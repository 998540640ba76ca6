"""Triton's own arithmetic, and the functions of libdevice."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from mosaic_opt.dialects.triton.encodings import tensor_of
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.mlir.dialects.arith import RoundingMode
from mosaic_opt.sim.elements import F32, Array
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.contraction import Factor, accumulate
from mosaic_opt.sim.ops.common.conversion import converter
from mosaic_opt.sim.ops.common.elementwise import map_numbers
from mosaic_opt.sim.triton.types import read_element
from mosaic_opt.sim.values import Value, derive

RULES = RuleSet()

_TF32, _TOWARD_ZERO = 0, 0
"""The numbers of two enums' cases."""
_TF32_BITS = np.uint32(0xFFFF_E000)


def _in_python(function: Callable[..., Any]) -> Callable[..., Array]:
    return np.vectorize(function, otypes=[np.float64])


_LIBDEVICE: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(np, name)
        for name in [
            "cbrt",
            "ceil",
            "copysign",
            "cos",
            "cosh",
            "exp",
            "exp2",
            "expm1",
            "fabs",
            "floor",
            "fmax",
            "fmin",
            "fmod",
            "hypot",
            "isinf",
            "isnan",
            "ldexp",
            "log",
            "log10",
            "log1p",
            "log2",
            "nextafter",
            "rint",
            "signbit",
            "sin",
            "sinh",
            "sqrt",
            "tan",
            "tanh",
            "trunc",
        ]
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ["cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh"]
    },
    "abs": np.abs,
    "divide": np.divide,
    "erf": _in_python(math.erf),
    "erfc": _in_python(math.erfc),
    "exp10": lambda x: np.power(10.0, x),
    "finite": np.isfinite,
    "fma": lambda a, b, c: a * b + c,
    "llabs": np.abs,
    "llrint": np.rint,
    "max": np.maximum,
    "min": np.minimum,
    "nearbyint": np.rint,
    "pow": np.power,
    "powi": np.power,
    "round": lambda x: np.copysign(np.trunc(np.abs(x)) + (np.abs(x) % 1 >= 0.5), x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
}
"""Each by its name in C, for `double`. They are computed in that type, and then rounded."""


@RULES.add("tt.extern_elementwise")
def call_library(op: Op[tt.ExternElementwiseOp]) -> Compute:
    symbol = op.view.symbol.value
    name = symbol.removeprefix("__nv_").removeprefix("fast_").replace("fdivide", "divide")
    function = _LIBDEVICE.get(name) or _LIBDEVICE.get(name.removesuffix("f").removesuffix("d"))
    if function is None or not symbol.startswith("__nv_"):
        raise Fault(f"calls {symbol}, which cannot be simulated")
    if name.startswith("nextafter"):  # This one depends on the type's own precision.
        return map_numbers(op, function)
    return map_numbers(
        op, lambda *xs: function(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in xs))
    )


@RULES.add("tt.precise_divf")
def divide(op: Op) -> Compute:
    return map_numbers(op, np.divide)


@RULES.add("tt.precise_sqrt")
def square_root(op: Op) -> Compute:
    return map_numbers(op, np.sqrt)


@RULES.add("tt.clampf")
def clamp(op: Op[tt.ClampFOp]) -> Compute:
    if op.view.propagateNan.value:
        return map_numbers(op, lambda x, low, high: np.minimum(np.maximum(x, low), high))
    return map_numbers(op, lambda x, low, high: np.fmin(np.fmax(x, low), high))


@RULES.add("tt.mulhiui")
def multiply_high(op: Op) -> Compute:
    element = op.result.element
    wide = np.uint64 if element.width <= 32 else object

    def compute(frame: Frame, x: Value, y: Value) -> Value:
        product = np.asarray(x.bits).astype(wide) * np.asarray(y.bits).astype(wide)
        return derive(np.asarray(product >> element.width, element.storage), element.width, x, y)

    return compute


@RULES.add("tt.fp_to_fp")
def convert(op: Op[tt.FpToFpOp]) -> Compute:
    source, target, rounding = op.operands[0].element, op.result.element, op.view.rounding
    is_truncating = rounding is not None and rounding.value == _TOWARD_ZERO
    mode = RoundingMode.toward_zero if is_truncating else RoundingMode.to_nearest_even
    change_type = converter(source, target, mode=mode)
    largest = ml_dtypes.finfo(target.float_type).max

    def compute(frame: Frame, value: Value) -> Value:
        if target.width <= 8 < source.width:
            clipped = np.clip(source.number(value.bits), -float(largest), float(largest))
            value = Value(source.bits(clipped), value.shadow)
        return change_type(value)

    return compute


def multiplier(op: Op[Any]) -> Callable[[Value, Value, Value], Value]:
    """Returns what any dot does to its three matrices. A tensor core truncates to `tf32`."""
    view, total = op.view, op.result.element
    elements = [read_element(tensor_of(side).element_type) for side in (view.a, view.b)]
    truncates = elements[0] is F32 and view.inputPrecision.value == _TF32

    def multiply(a: Value, b: Value, c: Value) -> Value:
        if truncates:
            a, b = (Value(side.bits & _TF32_BITS, side.shadow) for side in (a, b))
        return accumulate(np.matmul, Factor(a, elements[0]), Factor(b, elements[1]), c, total)

    return multiply


@RULES.add("tt.dot")
def dot(op: Op) -> Compute:
    multiply = multiplier(op)
    return lambda frame, a, b, c: multiply(a, b, c)
