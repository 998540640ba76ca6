"""Ops that are rewritten into others compute what the simulator says of the original."""

import re

import numpy as np
import pytest
from programs import Program, Value, is_float, join

FLOATS = np.array(
    [0, -0.0, 1, -1.5, 0.1, -2.7, 1e-3, 6e-8, -3e-6, 6.1e-5, 65504, 65520, -1e9, np.inf, -np.inf, np.nan],
    np.float32,
)  # fmt: skip
INTEGERS = np.array([1, -2, 2, 3, -3, 7, -7, 8, 12, -12, 64, 100, -100, 127, -128, 5], np.int32)


def check(text, operands, result, rtol=0.0, numbers=None):
    """Checks one op on every pair of the numbers, and returns the text of the lowered kernel.

    `operands` and `result` are element types. In the op's text, `$a` stands for the operands, `$t`
    for the first one's type, and `{}` for the result's.
    """
    p = Program()
    values = [p.load((16, 16), element) for element in operands]
    text = text.replace("$a", join(values))
    p.store(p.op(text.replace("$t", values[0].type), (16, 16), result))
    numbers = (FLOATS if is_float(operands[0]) else INTEGERS) if numbers is None else numbers
    grids = np.meshgrid(numbers, numbers)[: len(operands)]
    return str(p.check("v5e", rtol, **{f"in{n + 1}": grid for n, grid in enumerate(grids)}))


@pytest.mark.parametrize("predicate", ["ueq", "ugt", "uge", "ult", "ule", "uno", "ord"])
def test_unordered_comparisons(predicate):
    assert f"cmpf {predicate}" not in check(f"arith.cmpf {predicate}, $a : $t", ["f32"] * 2, "i1")


@pytest.mark.parametrize("name", ["arith.maxnumf", "arith.minnumf", "math.copysign"])
def test_binary_float_ops(name):
    assert name not in check(f"{name} $a : $t", ["f32"] * 2, "f32")


@pytest.mark.parametrize("name", ["math.isnan", "math.isinf", "math.isfinite"])
def test_classification(name):
    assert name not in check(f"{name} $a : $t", ["f32"], "i1")


def test_expm1_keeps_its_precision_near_zero():
    assert "expm1" not in check("math.expm1 $a : $t", ["f32"], "f32", rtol=1e-6)


@pytest.mark.parametrize("element", ["i32", "i8"])
@pytest.mark.parametrize(
    "name", ["arith.floordivsi", "arith.ceildivsi", "arith.ceildivui", "arith.remsi"]
)
def test_division(name, element):
    assert name not in check(f"{name} $a : $t", [element] * 2, element)


@pytest.mark.parametrize("element", ["i32", "i8"])
def test_trailing_zeros(element):
    assert "cttz" not in check(
        "math.cttz $a : $t", [element], element, numbers=np.arange(-8, 8) * 8
    )


@pytest.mark.parametrize("element", ["bf16", "f16", "f8E5M2"])
def test_rounding_towards_zero(element):
    text = "tpu.truncf $a {rounding_mode = #tpu.rounding_mode<towards_zero>} : $t -> {}"
    assert "towards_zero" not in check(text, ["f32"], element)


@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize(("exponent", "mantissa"), [(5, 10), (8, 7), (4, 0), (2, 23)])
def test_reduced_precision(exponent, mantissa, element):
    stated = f"exponent_bits = {exponent} : i32, mantissa_bits = {mantissa} : i32"
    text = f'"tpu.reduce_precision"($a) <{{{stated}}}> : ($t) -> {{}}'
    assert "reduce_precision" not in check(text, [element], element)


@pytest.mark.parametrize(
    ("wide", "field", "word"), [("f32", "bf16", "i32"), ("i32", "i16", "i32"), ("i8", "i4", "i8")]
)
def test_fields_within_words(wide, field, word):
    text = f'"tpu.pack_elementwise"($a) <{{target_type = {field}}}> : ($t, $t) -> {{}}'
    assert "elementwise" not in check(text, [wide] * 2, word)
    for index in 0, 1:
        stated = f"source_type = {field}, index = {index} : i32"
        text = f'"tpu.unpack_elementwise"($a) <{{{stated}}}> : ($t) -> {{}}'
        numbers = INTEGERS * (0x123456 if word == "i32" else 1)
        assert "elementwise" not in check(text, [word], wide, numbers=numbers)


def test_f16_never_reaches_a_vreg():
    narrowed = check("arith.truncf $a : $t to {}", ["f32"], "f16")
    widened = check("arith.extf $a : $t to {}", ["f16"], "f32", numbers=FLOATS.clip(-6e4, 6e4))
    assert not re.search(r"vector<[\dx]*xf16", narrowed + widened)


def test_narrow_scalars_compute_in_32_bits():
    p = Program()
    a, b = (
        p.op(f"arith.trunci {p.number(n, 'i32', hidden=True)} : i32 to i16", None, "i16")
        for n in (-1001, 259)
    )
    least = p.op(f"arith.minui {a}, {b} : i16", None, "i16")
    half = p.op(f"arith.sitofp {least} : i16 to bf16", None, "bf16")
    square = p.op(f"arith.mulf {half}, {half} : bf16", None, "bf16")
    p.store(p.op(f"vector.broadcast {square} : bf16 to {{}}", (2, 3), "bf16"))
    assert not re.search(r"minui.*i16|mulf.*bf16|truncf", str(p.check("v6e")))


@pytest.mark.parametrize(
    ("image", "weights", "result", "attributes"),
    [
        ((2, 9, 4), (3, 4, 5), (2, 7, 5), {}),
        ((1, 9, 4), (3, 4, 5), (1, 4, 5), {"strides": 2, "padding": "2, 1", "rhs": 2}),
        ((1, 5, 4), (2, 4, 5), (1, 7, 5), {"lhs": 2, "padding": "-1, 0", "reversed": "true"}),
        ((2, 6, 4), (2, 2, 6), (2, 5, 6), {"groups": ", feature_group_count = 2"}),
        ((4, 6, 3), (2, 3, 6), (2, 5, 6), {"groups": ", batch_group_count = 2"}),
    ],
)
def test_convolution(image, weights, result, attributes):
    p = Program()
    values = [p.load(shape, "f32") for shape in (image, weights, result)]
    plain = {"strides": 1, "padding": "0, 0", "lhs": 1, "rhs": 1, "reversed": "false", "groups": ""}
    stated = (
        "dimension_numbers = #tpu.conv_dimension_numbers<0, 2, [1], 1, 2, [0], 0, 2, [1]>, "
        "window_strides = array<i64: {strides}>, padding = array<i64: {padding}>, "
        "lhs_dilation = array<i64: {lhs}>, rhs_dilation = array<i64: {rhs}>, "
        "window_reversal = array<i1: {reversed}>{groups}"
    ).format(**plain | attributes)
    names, types = join(values), join(value.type for value in values)
    p.store(p.op(f'"tpu.conv"({names}) <{{{stated}}}> : ({types}) -> {{}}', result, "f32"))
    assert "tpu.conv" not in str(p.check("v5e"))


@pytest.mark.parametrize("dims", [("ik", "kj", "ij"), ("ki", "jk", "ji"), ("ibk", "kjb", "jbi")])
def test_contraction(dims):
    p, sizes = Program(), {"i": 5, "j": 7, "k": 11, "b": 2}
    values = [p.load(tuple(sizes[dim] for dim in own), "f32") for own in dims]
    loops = sorted({*"".join(dims)})
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(own)})>" for own in dims)
    kinds = ", ".join('"reduction"' if dim == "k" else '"parallel"' for dim in loops)
    text = f"vector.contract {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
    text += f"{join(values)} : {values[0].type}, {values[1].type} into {{}}"
    p.store(p.op(text, values[2].shape, "f32"))
    p.check("v5e")


@pytest.mark.parametrize(
    ("text", "shape", "element"),
    [
        ("vector.shuffle $a, $b [1, 2, 11, 0, 7] : $t, $t", (5,), "i32"),
        ("vector.interleave $a, $b : $t -> {}", (12,), "i32"),
        ("vector.constant_mask [2, 130] : {}", (3, 200), "i1"),
        ("vector.create_mask $i, $i : {}", (9, 200), "i1"),
        ("vector.from_elements $n, $m, $m, $n : {}", (2, 2), "i32"),
        ("vector.maskedload %in0[$z], $f, $b : $r, vector<6xi1>, $t into $t", (6,), "i32"),
    ],
)
def test_other_vector_ops(text, shape, element):
    p = Program()
    a, b = p.load((6,), "i32"), p.load((6,), "i32")
    names = {"a": a, "b": b, "t": a.type, "r": p.buffers["in"][0], "z": p.number(0)}
    names |= {
        "i": p.number(4, hidden=True),
        "n": p.number(3, "i32", hidden=True),
        "m": p.number(9, "i32"),
    }
    names["f"] = p.op(f"arith.cmpi slt, {a}, {b} : {a.type}", (6,), "i1")
    p.store(p.op(re.sub(r"\$(.)", lambda found: str(names[found[1]]), text), shape, element))
    p.check("v5e")


def test_vector_ops_without_exactly_one_result():
    p = Program()
    a, mask = p.load((6,), "i32"), p.op("vector.constant_mask [4] : {}", (6,), "i1")
    p.lines.append(f"%even, %odd = vector.deinterleave {a} : vector<6xi32> -> vector<3xi32>")
    p.lines.append("%element:3 = vector.to_elements %odd : vector<3xi32>")
    p.store(Value("%even", (3,), "i32"))
    p.store(p.op("vector.broadcast %element#2 : i32 to {}", (6,), "i32"))
    p.lines.append(
        f"vector.maskedstore %out1[{p.number(0)}], {mask}, {a} : {p.buffers['out'][1]}, vector<6xi1>, vector<6xi32>"
    )
    p.check("v5e")
