"""Rows for the ops that change an element's type."""

import numpy as np

from references.row import Row
from references.values import (
    bf16,
    edge_values,
    f32,
    f32_bits,
    i32,
    mask,
    round_to,
    satisfying,
    signed,
    split_bits,
    typed,
    unsigned,
    width_of,
)

ROUNDINGS = {"to_nearest_even": False, "towards_zero": True}
"""Whether each of the `tpu` dialect's rounding modes goes towards zero."""

TIES = [1 + 2.0**-8, 1 + 3 * 2.0**-8, 1 + 2.0**-11, 1.125, 1.375, 1.0625, 464, 65519, 2.0**-25, 3e-6]  # fmt: skip
"""Floats that lie midway between two of a narrow type, or at an end of its range."""

HARD_INTEGERS = [257, 259, 2**24 + 1, 2**24 + 3, -(2**24) - 3, 2**24 + 2**16 + 1]
"""Integers that a float cannot hold. The last shows whether a bf16 is rounded once or twice."""


def _convert(op, source, result, mode=None, case="", **settings):
    arrow = "->" if op.startswith("tpu.") else "to"
    attributes = f"{{rounding_mode = #tpu.rounding_mode<{mode}>}}" if mode else ""
    body = f"%r = {op} %a {attributes} : $a {arrow} $r"
    return Row(op, body, [source], [result], case=mode or case, **settings)


def _between_integers():
    for narrow, wide in ("i8", "i32"), ("i4", "i16"):
        x = typed(narrow, edge_values(narrow))
        yield _convert("arith.extsi", x, typed(wide, x.values))
        yield _convert("arith.extui", x, typed(wide, unsigned(x.values, width_of(narrow))))
        x = typed(wide, edge_values(wide))
        yield _convert("arith.trunci", x, typed(narrow, x.values))
    yield _convert("arith.extsi", mask([0, 1]), i32([0, -1]))
    yield _convert("arith.trunci", i32([0, 1, 2, -1]), mask([0, 1, 0, 1]))
    for op, wide in ("arith.index_cast", -100), ("arith.index_castui", 156):
        body = f"""%narrow = arith.trunci %a : i32 to i8
                   %index = {op} %narrow : i8 to index
                   %r = {op} %index : index to i32"""
        yield Row(op, body, [i32(-100)], [i32(wide)])


def _between_floats():
    x = f32([*edge_values("f32"), *TIES])
    for element in "bf16", "f16", "f8E5M2", "f8E4M3FN":
        narrow = typed(element, x.values)
        yield _convert("arith.truncf", x, narrow)
        yield _convert("arith.extf", narrow, f32(narrow.values))
    yield _convert("tpu.extf", bf16(x.values), f32(bf16(x.values).values))
    half, byte = bf16(x.values), typed("f8E5M2", x.values)
    yield _convert("arith.truncf", half, typed("f8E5M2", half.values))
    yield _convert("arith.extf", byte, bf16(byte.values))
    yield _convert("arith.truncf", f32(TIES[1]), bf16(TIES[1]), case="scalar")
    for mode, towards_zero in ROUNDINGS.items():
        for element in "bf16", "f16":
            result = typed(element, round_to(element, x.values, towards_zero))
            yield _convert("tpu.truncf", x, result, mode)

    # As in XLA, what would be subnormal in the smaller format is flushed to zero.
    rounded = round_to("f16", x.values)
    rounded = np.where(np.abs(x.values) < 2.0**-14, np.copysign(0, x.values), rounded)
    body = "%r = tpu.reduce_precision %a {exponent_bits = 5 : i32, mantissa_bits = 10 : i32} : $a -> $r"
    yield Row("tpu.reduce_precision", body, [x], [f32(rounded)])


def _saturate(whole, element, is_signed):
    """Returns whole floats as integers. They saturate and NaN gives 0; see docs/simulator.md."""
    count = 1 << width_of(element)
    low = -count // 2 if is_signed else 0
    return typed(element, np.clip(np.nan_to_num(whole), low, low + count - 1).astype(np.int64))


def _floats_to_integers():
    x = f32([*edge_values("f32"), 127.5, 200, 2.0**31, -(2.0**31), 3e9])
    for name, is_signed in ("fptosi", True), ("fptoui", False):
        for element in "i32", "i8":
            yield _convert(f"arith.{name}", x, _saturate(np.trunc(x.values), element, is_signed))
        for mode, towards_zero in ROUNDINGS.items():
            whole = np.trunc(x.values) if towards_zero else np.rint(x.values)
            yield _convert(f"tpu.{name}", x, _saturate(whole, "i32", is_signed), mode)


def _to_float(integers, element, towards_zero):
    """Returns integers as floats. A chip converts them only to f32, so a bf16 is rounded twice."""
    return typed(element, round_to(element, round_to("f32", integers, towards_zero), towards_zero))


def _integers_to_floats():
    for source, element in ("i32", "f32"), ("i32", "bf16"), ("i8", "f32"):
        x = typed(source, [*edge_values(source), *HARD_INTEGERS])
        for name, exact in ("sitofp", x.values), ("uitofp", unsigned(x.values, width_of(source))):
            yield _convert(f"arith.{name}", x, _to_float(exact, element, towards_zero=False))
            for mode, towards_zero in ROUNDINGS.items():
                yield _convert(f"tpu.{name}", x, _to_float(exact, element, towards_zero), mode)


def _bits():
    x = f32(edge_values("f32")[:-1])  # Less NaN, whose bits are not fixed.
    yield _convert("arith.bitcast", x, i32(f32_bits(x.values)))
    yield _convert("arith.bitcast", typed("i16", f32_bits(x.values[:9]) >> 16), bf16(x.values[:9]))

    low, high = x.values, x.values[::-1]
    words = i32(f32_bits(bf16(low).values) >> 16 | f32_bits(bf16(high).values))
    pack = "%r = tpu.pack_elementwise %a, %b {{target_type = {}}} : $a, $b -> $r"
    unpack = """%r = tpu.unpack_elementwise %a, 0 {{source_type = {0}}} : $a -> $r
                %s = tpu.unpack_elementwise %a, 1 {{source_type = {0}}} : $a -> $s"""
    yield Row("tpu.pack_elementwise", pack.format("bf16"), [f32(low), f32(high)], [words])
    fields = [f32(bf16(low).values), f32(bf16(high).values)]
    yield Row("tpu.unpack_elementwise", unpack.format("bf16"), [words], fields)

    low, high = edge_values("i32"), edge_values("i32")[::-1]
    words = i32(unsigned(low, 16) | unsigned(high, 16) << 16)
    yield Row("tpu.pack_elementwise", pack.format("i16"), [i32(low), i32(high)], [words])
    fields = [i32(field) for field in split_bits(low, 16, 2).T]
    yield Row("tpu.unpack_elementwise", unpack.format("i16"), [i32(low)], fields)


def _stochastic():
    """Each row of the input repeats one value: a bf16, or a quarter of the way to the next."""
    shape, spacing = (8, 128), 2.0**-7
    below = np.broadcast_to([[1.0], [-1.5]] * 4, shape)
    step = np.sign(below) * spacing
    fraction = np.broadcast_to([[0.0]] * 2 + [[0.25]] * 6, shape)
    random_bits = i32(np.random.default_rng(0).integers(0, 2**32, shape))
    inputs = [f32(below + fraction * step), random_bits]

    def is_fair(results):
        went_up = results == below + step
        are_neighbours = (went_up | (results == below)).all()
        return are_neighbours and not went_up[:2].any() and 0.2 < went_up[2:].mean() < 0.3

    def is_fair_in_low_bits(words):
        return is_fair(signed(words.astype(np.int64) << 16, 32).astype(np.int32).view(np.float32))

    body = "%r = tpu.stochastic_convert %a, %b : $a, $b -> $r"
    yield Row("tpu.stochastic_convert", body, inputs, [satisfying("bf16", shape, is_fair)])
    body = "%r = tpu.stochastic_convert_elementwise %a, %b {dst_type = bf16} : $a, $b -> $r"
    output = satisfying("i32", shape, is_fair_in_low_bits)
    yield Row("tpu.stochastic_convert_elementwise", body, inputs, [output])


def rows():
    yield from _between_integers()
    yield from _between_floats()
    yield from _floats_to_integers()
    yield from _integers_to_floats()
    yield from _bits()
    yield from _stochastic()
