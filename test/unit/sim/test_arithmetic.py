"""Elementwise ops at every width, and at the edges of their ranges, against Python and numpy."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import simulate

RANDOM = np.random.default_rng(0)
FLOATS = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def apply(op, element, *arrays, to=None, types=None):
    """Runs one op on vectors. In `types`, {0} is the operands' type and {1} the result's."""
    size = len(arrays[0])
    operands = ", ".join(f"%a{n}" for n in range(len(arrays)))
    source, result = (f"vector<{size}x{type}>" for type in (element, to or element))
    name, _, attributes = op.partition(" {")
    signature = (types or "{0}").format(source, result)
    body = f"%r0 = {name} {operands} {attributes and '{' + attributes} : {signature}"
    return simulate(
        body, [(element, np.array(array)) for array in arrays], [(to or element, (size,))]
    )


def towards_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_OPS = {  # Each takes the signed values, the unsigned values and the width.
    "addi": lambda a, b, u, v, w: a + b,
    "subi": lambda a, b, u, v, w: a - b,
    "muli": lambda a, b, u, v, w: a * b,
    "andi": lambda a, b, u, v, w: a & b,
    "ori": lambda a, b, u, v, w: a | b,
    "xori": lambda a, b, u, v, w: a ^ b,
    "divsi": lambda a, b, u, v, w: towards_zero(a, b),
    "remsi": lambda a, b, u, v, w: a - b * towards_zero(a, b),
    "floordivsi": lambda a, b, u, v, w: a // b,
    "ceildivsi": lambda a, b, u, v, w: -(-a // b),
    "divui": lambda a, b, u, v, w: u // v,
    "remui": lambda a, b, u, v, w: u % v,
    "ceildivui": lambda a, b, u, v, w: -(-u // v),
    "maxsi": lambda a, b, u, v, w: max(a, b),
    "minui": lambda a, b, u, v, w: min(u, v),
    "shli": lambda a, b, u, v, w: a << b,
    "shrsi": lambda a, b, u, v, w: a >> b,
    "shrui": lambda a, b, u, v, w: u >> b,
}


def integers(width):
    """Returns the extreme signed integers of a width, and some random ones."""
    half = 1 << width - 1
    return [-half, half - 1, -1, 1, *RANDOM.integers(-half, half, 28).tolist()]


def wrap(numbers, width):
    return [(number + (1 << width - 1)) % (1 << width) - (1 << width - 1) for number in numbers]


@pytest.mark.parametrize("width", [4, 8, 16, 32])
@pytest.mark.parametrize("name", INTEGER_OPS)
def test_integer_arithmetic(name, width):
    left = integers(width)
    right = [b % width if name.startswith("sh") else b or 1 for b in reversed(integers(width))]
    want = [
        INTEGER_OPS[name](a, b, a % 2**width, b % 2**width, width)
        for a, b in zip(left, right, strict=True)
    ]
    assert apply(f"arith.{name}", f"i{width}", left, right).tolist() == wrap(want, width)


@pytest.mark.parametrize("width", [4, 8, 16, 32, 64])
def test_a_shift_by_the_width_or_more_moves_every_bit_out(width):
    values, amounts = [5, -5, 5, -5], [width, width + 1, -1, -1]
    for name, want in ("shli", [0] * 4), ("shrui", [0] * 4), ("shrsi", [0, -1, 0, -1]):
        assert apply(f"arith.{name}", f"i{width}", values, amounts).tolist() == want


@pytest.mark.parametrize("width", [4, 8, 32])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ctpop", lambda u, w: u.bit_count()),
        ("ctlz", lambda u, w: w - u.bit_length()),
        ("cttz", lambda u, w: (u & -u).bit_length() - 1 if u else w),
        ("absi", lambda u, w: min(u, 2**w - u)),
    ],
)
def test_bit_counts(name, function, width):
    numbers = [0, *integers(width)]
    want = [function(number % 2**width, width) for number in numbers]
    assert apply(f"math.{name}", f"i{width}", numbers).tolist() == wrap(want, width)


def test_comparisons_know_signedness_and_nan():
    a, b = [-1, 1, 3], [1, -1, 3]
    assert apply("arith.cmpi slt,", "i4", a, b, to="i1").tolist() == [1, 0, 0]
    assert apply("arith.cmpi ule,", "i4", a, b, to="i1").tolist() == [0, 1, 1]
    x, y = [1.0, 2.0, 3.0, math.nan], [2.0] * 4
    holds = {
        "eq": [0, 1, 0],
        "ne": [1, 0, 1],
        "lt": [1, 0, 0],
        "le": [1, 1, 0],
        "gt": [0, 0, 1],
        "ge": [0, 1, 1],
    }
    for name, want in holds.items():
        on_nan = name == "ne"  # Pallas writes `!=` as `one`.
        assert apply(f"arith.cmpf o{name},", "bf16", x, y, to="i1").tolist() == [*want, on_nan]
        assert apply(f"arith.cmpf u{name},", "bf16", x, y, to="i1").tolist() == [*want, 1]


def test_extended_multiplication():
    body = "%r0, %r1 = arith.mului_extended %a0, %a0 : vector<2xi32>"
    low, high = simulate(body, [("i32", np.array([-1, 1 << 16]))], [("i32", (2,))] * 2)
    assert (low.tolist(), high.tolist()) == ([1, 0], [-2, 1])


@pytest.mark.parametrize("name", FLOATS)
def test_narrow_floats_round_once(name):
    a, b = (RANDOM.standard_normal(64).astype(FLOATS[name]).astype(np.float32) for _ in range(2))
    assert_array_equal(
        apply("arith.mulf", name, a, b), (a * b).astype(FLOATS[name]).astype(np.float32)
    )


@pytest.mark.parametrize(
    "name",
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan asin acos atan sinh cosh tanh erf".split(),  # noqa: SIM905
)
def test_math_functions(name):
    x = RANDOM.uniform(0.1, 0.9, 16).astype(np.float32)
    assert_allclose(
        apply(f"math.{name}", "f32", x), [getattr(math, name)(number) for number in x], 1e-6
    )


def test_rounding_and_extremes():
    x = [0.5, 1.5, -2.5, 0.49999997]
    assert apply("math.round", "f32", x).tolist() == [1, 2, -3, 0]
    assert apply("math.roundeven", "f32", x).tolist() == [0, 2, -2, 0]
    got = apply("arith.minimumf", "f32", [0.0, -0.0, math.nan], [-0.0, 0.0, 1.0])
    assert np.signbit(got[:2]).all() and np.isnan(got[2])
    assert apply("arith.maxnumf", "f32", [math.nan], [1.0]).tolist() == [1.0]


def convert(op, source, to, numbers, mode=None):
    if mode:
        op += f" {{rounding_mode = #tpu.rounding_mode<{mode}>}}"
    return apply(
        op, source, numbers, to=to, types="{0} -> {1}" if "tpu" in op else "{0} to {1}"
    ).tolist()


def test_conversions():
    x = [2.5, -3.5, 1e9, -1e9, math.nan]
    assert convert("arith.fptosi", "f32", "i8", x) == [2, -3, 127, -128, 0]
    assert convert("tpu.fptosi", "f32", "i4", x, "to_nearest_even") == [2, -4, 7, -8, 0]
    assert convert("tpu.fptoui", "f32", "i8", x, "towards_zero") == [2, 0, -1, 0, 0]
    assert convert("tpu.truncf", "f32", "bf16", [259.0, -259.0, 3.4e38], "towards_zero") == [
        258,
        -258,
        255 * 2.0**120,
    ]
    assert convert("tpu.truncf", "f32", "bf16", [259.0, 257.0], "to_nearest_even") == [260, 256]
    assert convert("tpu.sitofp", "i32", "f32", [2**24 + 3], "towards_zero") == [2**24 + 2]
    assert convert("tpu.uitofp", "i8", "f32", [-1], "to_nearest_even") == [255]
    assert convert("arith.extsi", "i4", "i32", [-8, 7]) == [-8, 7]
    assert convert("arith.extui", "i4", "i32", [-8, 7]) == [8, 7]
    assert convert("arith.extsi", "i1", "i32", [0, 1]) == [0, -1]
    assert convert("tpu.extf", "!tpu.float8_exmy<f6E3M2FN>", "f32", [1.75, -28.0]) == [1.75, -28]


def test_tpu_elementwise_ops():
    x = np.array([0.5, -2.0, 70000.0, 1e-7, 1.0006], np.float32)
    arrow = "{0} -> {1}"
    assert_allclose(apply("tpu.reciprocal", "f32", x, types=arrow), 1 / x)
    assert_allclose(apply("tpu.logistic", "f32", x, types=arrow), 1 / (1 + np.exp(-x)), 1e-6)
    assert apply("tpu.weird", "f32", [1.0, math.inf, math.nan], to="i1", types=arrow).tolist() == [
        0,
        1,
        1,
    ]
    halved = apply(
        "tpu.reduce_precision {exponent_bits = 5 : i32, mantissa_bits = 10 : i32}",
        "f32",
        x,
        types=arrow,
    )
    assert halved.tolist() == [0.5, -2, math.inf, 0, 1 + 2**-10]


@pytest.mark.parametrize(
    ("to", "x", "low", "high"), [("bf16", 256.5, 256, 258), ("i4", -2.25, -2, -3)]
)
def test_stochastic_rounding_is_unbiased(to, x, low, high):
    bits = np.arange(1024, dtype=np.uint32) << 22
    f, i = "vector<1024xf32>", "vector<1024xi32>"
    body = f"""%r0 = tpu.stochastic_convert %a0, %a1 : {f}, {i} -> vector<1024x{to}>
      %words = tpu.stochastic_convert_elementwise %a0, %a1 {{dst_type = {to}}} : {f}, {i} -> {i}
      %r1 = tpu.unpack_elementwise %words, 0 {{source_type = {to}}} : {i} -> {f if to == "bf16" else i}"""
    results = [(to, (1024,)), ("f32" if to == "bf16" else "i32", (1024,))]
    narrow, in_words = simulate(body, [("f32", np.full(1024, x)), ("i32", bits)], results)
    assert set(narrow.tolist()) == {low, high} and narrow.mean() == x
    assert_array_equal(narrow, in_words)


def test_packing_elementwise():
    v = "vector<2xi32>"
    body = f"""%r0 = tpu.pack_elementwise %a0, %a1 {{target_type = i16}} : {v}, {v} -> {v}
      %r1 = tpu.unpack_elementwise %r0, 1 {{source_type = i16}} : {v} -> {v}"""
    words, second = simulate(
        body, [("i32", np.array([1, -1])), ("i32", np.array([2, -3]))], [("i32", (2,))] * 2
    )
    assert (words.tolist(), second.tolist()) == ([0x20001, -0x20001], [2, -3])


def test_random_bits_repeat_with_their_seed():
    draw = '"tpu.prng_random_bits"() : () -> vector<64xi32>'
    seed = '"tpu.prng_set_seed_32"(%n) : (i32) -> ()'
    body = f"%n = arith.constant 7 : i32\n{seed}\n%r0 = {draw}\n%r1 = {draw}\n{seed}\n%r2 = {draw}"
    first, second, again = simulate(body, results=[("i32", (64,))] * 3)
    assert (first == again).all() and (first != second).all()
