"""Rows for the `math` dialect, and the `tpu` ops of its kind. References compute in float64."""

import math

import numpy as np

from references.arith import binary
from references.row import Row
from references.values import (
    FORMATS,
    edge_pairs,
    edge_values,
    f32,
    i32,
    mask,
    per_element,
    typed,
    unsigned,
    width_of,
)

EXACT = {
    "absf": np.abs,
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
    "roundeven": np.rint,
    "round": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "sqrt": np.sqrt,
}
APPROXIMATE = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sinh": np.sinh,
    "tan": np.tan,
    "tanh": np.tanh,
}
CLASSES = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
RTOL = {"f32": 4 * 2.0**-23, "bf16": 2.0**-7}
"""Four units in the last place of an f32, and one of a bf16."""


def _unary(op, element, x, result, types="$a", **settings):
    return Row(op, f"%r = {op} %a : {types}", [typed(element, x)], [result], **settings)


def _float_rows(element):
    x, rtol = edge_values(element), RTOL[element]
    for name, reference in EXACT.items():
        yield _unary(f"math.{name}", element, x, typed(element, reference(x)))
    for name, reference in CLASSES.items():
        yield _unary(f"math.{name}", element, x, mask(reference(x)))
    for op, result in ("tpu.reciprocal", 1 / x), ("tpu.logistic", 1 / (1 + np.exp(-x))):
        yield _unary(op, element, x, typed(element, result), "$a -> $r", rtol=rtol)

    smallest = 2.0 ** FORMATS[element].min_exponent
    x = np.append(x, [smallest, smallest / 2])
    normal = np.isfinite(x) & (np.abs(x) >= smallest)
    yield _unary("math.isnormal", element, x, mask(normal), lowers=False)

    a, b = edge_pairs(element)
    yield binary("math.copysign", element, a, b, np.copysign(a, b))
    yield binary("math.atan2", element, a, b, np.arctan2(a, b), rtol=rtol)
    yield binary("math.powf", element, a, b, np.power(a, b), rtol=rtol)


def _integer_rows(element):
    width, x = width_of(element), edge_values(element)
    digits = [f"{value:0{width}b}" for value in unsigned(x, width)]
    results = {
        "absi": np.abs(x),
        "ctpop": [bits.count("1") for bits in digits],
        "ctlz": [width - len(bits.lstrip("0")) for bits in digits],
        "cttz": [width - len(bits.rstrip("0")) for bits in digits],
    }
    for name, result in results.items():
        yield _unary(f"math.{name}", element, x, typed(element, result))

    # A negative power is the quotient 1 / base ** -power, rounded towards zero.
    base, power = np.meshgrid([1, -1, 2, -3, 7, 100], [0, 1, 2, 5, 31, -1, -2])
    result = per_element(lambda x, n: int(x**n), base, power)
    yield binary("math.ipowi", element, base, power, result)


def rows():
    for element in "f32", "bf16":
        yield from _float_rows(element)
    for element in "i32", "i8":
        yield from _integer_rows(element)

    x = edge_values("f32")
    for name, reference in APPROXIMATE.items():
        yield _unary(f"math.{name}", "f32", x, f32(reference(x)), rtol=RTOL["f32"])
    yield _unary("tpu.weird", "f32", x, mask(~np.isfinite(x)), "$a -> $r")
    narrow = edge_values("bf16")
    yield _unary("math.exp", "bf16", narrow, typed("bf16", np.exp(narrow)), rtol=RTOL["bf16"])
    yield binary("math.powf", "f32", -2.0, 3.0, -8.0, case="scalar")
    # A power of one half is no square root here, though numpy takes a scalar one for that.
    yield binary("math.powf", "f32", -np.inf, 0.5, np.inf, case="scalar-half")
    body = """%half = arith.constant dense<0.5> : $a
              %r = math.powf %a, %half : $a"""
    yield Row("math.powf", body, [f32([-np.inf, -0.0, 4])], [f32([np.inf, 0, 2])], "splat-half")
    yield _unary("math.trunc", "f32", -2.7, f32(-2.0), case="scalar")
    yield _unary("math.ctpop", "i32", -2, i32(31), case="scalar")

    base, power = np.meshgrid(x, [0, 1, 2, 3, -1, -2])
    body = "%r = math.fpowi %a, %b : $a, $b"
    yield Row("math.fpowi", body, [f32(base), i32(power)], [f32(base**power)], rtol=RTOL["f32"])

    # In the first two, rounding the product before the sum would give 0 and infinity.
    a = f32([1 + 2.0**-12, 2.0**127, -3, np.inf, 2])
    b = f32([1 + 2.0**-12, 2, 0.5, 0, 3])
    c = f32([-1 - 2.0**-11, -(2.0**127), 4, 1, np.nan])
    result = f32(a.values * b.values + c.values)
    yield Row("math.fma", "%r = math.fma %a, %b, %c : $a", [a, b, c], [result])

    inputs = [f32(x), f32(np.full_like(x, -1.5)), f32(np.full_like(x, 2))]
    body = "%r = math.clampf %a to [%b, %c] : $a"
    yield Row("math.clampf", body, inputs, [f32(np.clip(x, -1.5, 2))])
