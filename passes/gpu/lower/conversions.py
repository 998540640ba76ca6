"""Conversions to and from floats of under 16 bits, for which LLVM has no types.

They saturate, as JAX's do on a GPU: what is too large becomes the largest finite number.
"""

from mosaic_opt.core.ir import element_type
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers
from mosaic_opt.passes.gpu.lower.writer import Element, Output, Refusal, bit_width, require
from mosaic_opt.passes.rewrite import integer_type

PTX_NAMES: dict[type[ir.Type], str] = {
    ir.F16Type: "f16",
    ir.BF16Type: "bf16",
    ir.F32Type: "f32",
    ir.F64Type: "f64",
    ir.Float8E4M3FNType: "e4m3",
    ir.Float8E5M2Type: "e5m2",
    ir.Float8E8M0FNUType: "ue8m0",
    ir.Float4E2M1FNType: "e2m1",
}
"""PTX's name for each class of float types."""


def is_narrow_float(type: ir.Type) -> bool:
    return isinstance(type, ir.FloatType) and type.width < 16


def _name(type: ir.Type) -> str:
    if type.__class__ not in PTX_NAMES:
        raise Refusal(f"cannot convert {type}, for which a GPU has no instruction")
    return PTX_NAMES[type.__class__]


def convert_narrow(w: Lowering, op: ir.OpView, source: Registers) -> list[Element]:
    """Goes through `f32`, which has every number of the narrower types."""
    f32, target = ir.F32Type.get(), element_type(op.result)
    require(bit_width(source.type) <= 32, f"cannot convert {source.type} to {target}")
    rounds_to_nearest = "roundingmode" not in op.attributes or _name(target) == "ue8m0"
    require(rounds_to_nearest, f"cannot choose how to round to {target}")
    elements = list(source.elements)
    pairs = [(elements + elements[-1:])[n : n + 2] for n in range(0, len(elements), 2)]
    converted = []
    for pair in pairs:
        if is_narrow_float(source.type):
            wide = _widen(w, pair, source.type)
        elif isinstance(op, arith.SIToFPOp | arith.UIToFPOp):
            wide = [w.convert(op.operation.name, w.scalar(x), f32) for x in pair]
        else:
            wide = [w.resize(w.scalar(x), f32) for x in pair]
        if is_narrow_float(target):
            converted += _narrow(w, wide, target)
        else:
            converted += [Element(w.resize(x, target)) for x in wide]
    return converted[: len(elements)]


def _widen(w: Lowering, pair: list[Element], type: ir.Type) -> list[ir.Value]:
    name, f32, i32 = _name(type), ir.F32Type.get(), integer_type(32)
    if name in ("e4m3", "e5m2"):
        halves = w.ptx(f"cvt.rn.f16x2.{name}x2 ?, ?;", Output(i32), w.to_word(pair), is_pure=True)
        return [w.resize(w.scalar(x), f32) for x in w.from_words(halves, ir.F16Type.get())]
    codes = [w.resize(w.to_word([element]), i32, signed=False) for element in pair]
    return [(_from_e2m1 if name == "e2m1" else _from_e8m0)(w, code) for code in codes]


def _from_e2m1(w: Lowering, code: ir.Value) -> ir.Value:
    """Puts the fields at the low end of an `f16`'s exponent, and then makes up for the bias."""
    bits = w.add(w.shift_left(w.mask(code, 0b0111), 9), w.shift_left(w.mask(code, 0b1000), 12))
    half = w.bitcast(w.value(bits, 16), ir.F16Type.get())
    return w.with_constant("arith.mulf", w.resize(half, ir.F32Type.get()), 2.0**14)


def _from_e8m0(w: Lowering, code: ir.Value) -> ir.Value:
    """The code is an `f32`'s exponent. The first and the last need the top bit of the fraction."""
    is_extreme = w.compare("ult", w.value(w.mask(w.add(code, 1), 0xFF)), 2)
    bits = w.add(w.shift_left(code, 23), w.select(is_extreme, w.value(1 << 22), w.value(0)))
    return w.bitcast(w.value(bits), ir.F32Type.get())


def _narrow(w: Lowering, pair: list[ir.Value], type: ir.Type) -> list[Element]:
    """`cvt` puts its first source in the high half."""
    name, both = _name(type), Output(integer_type(16))
    if name == "e2m1":
        template = "{ .reg .b8 both; cvt.rn.satfinite.e2m1x2.f32 both, ?, ?; cvt.u16.u8 ?, both; }"
        (word,) = w.ptx(template, pair[1], pair[0], both, is_pure=True)
        return w.from_words([w.resize(word, integer_type(8))], type)
    rounding = "rn"
    if name == "ue8m0":
        mode = w.old.attributes.get("roundingmode")
        is_upward = isinstance(mode, ir.IntegerAttr) and mode.value == arith.RoundingMode.upward
        rounding = "rp" if is_upward else "rz"
    template = f"cvt.{rounding}.satfinite.{name}x2.f32 ?, ?, ?;"
    return w.from_words(w.ptx(template, both, pair[1], pair[0], is_pure=True), type)
