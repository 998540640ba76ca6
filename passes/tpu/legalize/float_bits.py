"""Conversions in integer ops, where libtpu's back end has none.

It lacks `f16`, `bf16` on the scalar unit, formats of a chosen precision, and fields within words.

| Type | Sign | Exponent | Mantissa | Bias |
| f32  | 1    | 8        | 23       | 127  |
| bf16 | 1    | 8        | 7        | 127  |
| f16  | 1    | 5        | 10       | 15   |

A *magnitude* is a float's bits without the sign. Magnitudes compare as the floats do, and that of
a NaN is above that of infinity.
"""

from mosaic_opt.core.ir import element_type
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter
from mosaic_opt.passes.tpu.queries import rounding_mode

RULES = RuleSet[TpuWriter]()

_F32_MANTISSA_BITS, _F32_EXPONENT_BITS, _F32_BIAS = 23, 8, 127
_F32_MAGNITUDE, _F32_INFINITY = 0x7FFFFFFF, 0x7F800000
_F16_MANTISSA_BITS, _F16_BIAS = 10, 15
_F16_MAGNITUDE, _F16_INFINITY, _F16_NAN, _BF16_NAN = 0x7FFF, 0x7C00, 0x7E00, 0x7FC0
_F16_LEAST_NORMAL = 1 << _F16_MANTISSA_BITS
_F16_LEAST_SUBNORMAL = 2.0**-24
_HALF_BITS, _HALF_SIGN = 16, 0x8000
_SPARE_BITS = _F32_MANTISSA_BITS - _F16_MANTISSA_BITS
_REBIAS = (_F32_BIAS - _F16_BIAS) << _F32_MANTISSA_BITS
"""What turns an `f16` exponent into an `f32` one, once it is in the place of the latter."""


def _has_no_conversion(value: ir.Value) -> bool:
    """Says whether a value is of `f16`, or is a scalar `bf16`."""
    return isinstance(element_type(value), ir.F16Type) or isinstance(value.type, ir.BF16Type)


def _shift_right_rounding(w: TpuWriter, bits: ir.Value, dropped: int) -> ir.Value:
    """Drops the low bits, and rounds to the nearest, with ties to even."""
    is_odd = w.with_constant("arith.andi", w.with_constant("arith.shrui", bits, dropped), 1)
    almost_half = (1 << dropped - 1) - 1
    biased = w.same("arith.addi", w.with_constant("arith.addi", bits, almost_half), is_odd)
    return w.with_constant("arith.shrui", biased, dropped)


@RULES.add("arith.extf", "tpu.extf")
def widen_by_bits(op: arith.ExtFOp | tpu.ExtFOp, w: TpuWriter) -> Replacement:
    f32 = element_type(op.out)
    if not _has_no_conversion(op.in_) or not isinstance(f32, ir.F32Type):
        return None
    half = w.widen(w.bitcast(op.in_, integer_type(_HALF_BITS)), signed=False)
    if isinstance(op.in_.type, ir.BF16Type):
        return w.bitcast(w.with_constant("arith.shli", half, _HALF_BITS), f32)

    magnitude = w.with_constant("arith.andi", half, _F16_MAGNITUDE)
    shifted = w.with_constant("arith.shli", magnitude, _SPARE_BITS)
    # A subnormal's magnitude counts multiples of the least subnormal.
    count = w.convert("arith.sitofp", magnitude, f32)
    subnormal = w.with_constant("arith.mulf", count, _F16_LEAST_SUBNORMAL)
    normal = w.with_constant("arith.addi", shifted, _REBIAS)
    is_subnormal = w.compare("slt", magnitude, _F16_LEAST_NORMAL)
    finite = w.select(is_subnormal, w.bitcast(subnormal, integer_type(32)), normal)
    not_finite = w.with_constant("arith.ori", shifted, _F32_INFINITY)
    bits = w.select(w.compare("sge", magnitude, _F16_INFINITY), not_finite, finite)
    sign = w.with_constant("arith.andi", half, _HALF_SIGN)
    sign = w.with_constant("arith.shli", sign, _HALF_BITS)
    return w.bitcast(w.same("arith.ori", bits, sign), f32)


@RULES.add("arith.truncf", "tpu.truncf")
def narrow_by_bits(op: arith.TruncFOp | tpu.TruncFOp, w: TpuWriter) -> Replacement:
    if (
        not _has_no_conversion(op.out)
        or not isinstance(element_type(op.in_), ir.F32Type)
        or rounding_mode(op) == "towards_zero"
    ):
        return None
    word = w.bitcast(op.in_, integer_type(32))
    magnitude = w.with_constant("arith.andi", word, _F32_MAGNITUDE)
    if isinstance(op.out.type, ir.BF16Type):
        bits, nan = _shift_right_rounding(w, magnitude, _HALF_BITS), _BF16_NAN
    else:
        bits, nan = _f16_magnitude(w, magnitude), _F16_NAN
    is_nan = w.compare("sgt", magnitude, _F32_INFINITY)
    bits = w.select(is_nan, w.constant(bits.type, nan), bits)
    sign = w.with_constant("arith.shrui", word, _HALF_BITS)
    sign = w.with_constant("arith.andi", sign, _HALF_SIGN)
    half = w.resize(w.same("arith.ori", bits, sign), integer_type(_HALF_BITS))
    return w.bitcast(half, element_type(op.out))


def _f16_magnitude(w: TpuWriter, magnitude: ir.Value) -> ir.Value:
    """Rounds the magnitude of an `f32` that is no NaN to that of an `f16`."""
    rebiased = w.with_constant("arith.subi", magnitude, _REBIAS)
    rounded = _shift_right_rounding(w, rebiased, _SPARE_BITS)
    normal = w.with_constant("arith.minsi", rounded, _F16_INFINITY)
    # The last place of 0.5 is that of an f16 subnormal, so the addition rounds for us. It may
    # round up to the least normal number, which has one more bit.
    total = w.with_constant("arith.addf", w.bitcast(magnitude, ir.F32Type.get()), 0.5)
    total = w.bitcast(total, integer_type(32))
    subnormal = w.with_constant("arith.andi", total, 2 * _F16_LEAST_NORMAL - 1)
    is_subnormal = w.compare("slt", magnitude, _REBIAS + (1 << _F32_MANTISSA_BITS))
    return w.select(is_subnormal, subnormal, normal)


@RULES.add("tpu.reduce_precision")
def round_by_bits(op: tpu.ReducePrecisionOp, w: TpuWriter) -> Replacement:
    """Rounds the mantissa, and then limits the exponent. The smaller format has no subnormals."""
    word = w.bitcast(w.widen(op.input), integer_type(32))
    magnitude = bits = w.with_constant("arith.andi", word, _F32_MAGNITUDE)
    dropped = _F32_MANTISSA_BITS - op.mantissa_bits.value
    if 0 < dropped <= _F32_MANTISSA_BITS:
        bits = w.with_constant("arith.shli", _shift_right_rounding(w, bits, dropped), dropped)
    if 0 < (exponent_bits := op.exponent_bits.value) < _F32_EXPONENT_BITS:
        bias = (1 << exponent_bits - 1) - 1
        overflows = w.compare("sge", bits, (_F32_BIAS + bias + 1) << _F32_MANTISSA_BITS)
        bits = w.select(overflows, w.constant(bits.type, _F32_INFINITY), bits)
        underflows = w.compare("slt", bits, (_F32_BIAS - bias + 1) << _F32_MANTISSA_BITS)
        bits = w.select(underflows, w.constant(bits.type, 0), bits)
    sign = w.same("arith.xori", word, magnitude)
    signed = w.same("arith.ori", bits, sign)
    result = w.select(w.compare("sgt", magnitude, _F32_INFINITY), word, signed)
    return w.resize(w.bitcast(result, ir.F32Type.get()), element_type(op.input))


@RULES.add("tpu.pack_elementwise")
def pack_by_shifting(op: tpu.PackElementwiseOp, w: TpuWriter) -> Replacement:
    """Narrows each source to a field of the word. The first source takes the lowest bits."""
    field = op.target_type.value
    width = bitwidth(field)
    fields = []
    for position, source in enumerate(op.sources):
        if isinstance(field, ir.FloatType):
            source = w.bitcast(w.resize(source, field), integer_type(width))
        bits = w.with_constant("arith.andi", w.widen(source, signed=False), (1 << width) - 1)
        fields.append(w.with_constant("arith.shli", bits, position * width))
    word = fields[0]
    for bits in fields[1:]:
        word = w.same("arith.ori", word, bits)
    return w.resize(word, element_type(op.output))


@RULES.add("tpu.unpack_elementwise")
def unpack_by_shifting(op: tpu.UnpackElementwiseOp, w: TpuWriter) -> Replacement:
    """Shifts the field to the top of the word. There a `bf16` is an `f32`; an integer goes down."""
    field, element = op.source_type.value, element_type(op.output)
    width = bitwidth(field)
    bits_above = WORD_BITS - width * (op.index.value + 1)
    top = w.with_constant("arith.shli", w.widen(op.source), bits_above)
    if isinstance(field, ir.BF16Type):
        return w.bitcast(w.with_constant("arith.andi", top, -1 << _HALF_BITS), element)
    return w.resize(w.with_constant("arith.shrsi", top, WORD_BITS - width), element)
