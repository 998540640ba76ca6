"""Conversions between element types, in terms of the few that a chip has.

A chip converts between 32 bits and a narrower type, from `i32` to `f32`, and from `f32` to `i32`
towards zero. Types wider than 32 bits are left for a later pass to refuse.
"""

from mosaic_opt.core.ir import element_type, is_integer
from mosaic_opt.dialects.tpu.types import WORD_BITS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type, type_like
from mosaic_opt.passes.tpu.legalize.elementwise import significant_bits
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter
from mosaic_opt.passes.tpu.queries import element_bitwidth, is_mask, rounding_mode

RULES = RuleSet[TpuWriter]()


def _wider_side(op: ir.OpView) -> int:
    """Returns the larger of the bitwidths that a conversion takes and gives."""
    (value,) = op.operands
    return max(element_bitwidth(value), element_bitwidth(op.result))


def _is_i32(value: ir.Value) -> bool:
    return is_integer(element_type(value), 32)


def _is_f32(value: ir.Value) -> bool:
    return isinstance(element_type(value), ir.F32Type)


@RULES.add("arith.extf", "arith.truncf", "tpu.extf", "tpu.truncf")
@RULES.add("arith.extsi", "arith.extui", "arith.trunci")
def resize_through_32_bits(op: ir.OpView, w: TpuWriter) -> Replacement:
    """Goes between two narrow types by way of 32 bits, to a mask by cmpi, from one by select."""
    (value,), result = op.operands, op.result
    element, signed = element_type(result), not isinstance(op, arith.ExtUIOp)
    if is_mask(value):
        words = type_like(result, integer_type(WORD_BITS))
        if_true, if_false = w.constant(words, -1 if signed else 1), w.constant(words, 0)
        return w.resize(w.select(value, if_true, if_false), element)
    if is_mask(result):
        return w.compare("ne", w.with_constant("arith.andi", w.widen(value), 1), 0)
    if value.type == result.type:
        return value
    if _wider_side(op) >= WORD_BITS:
        return None
    wide = w.widen(value, signed=signed)
    if isinstance(op, arith.TruncFOp | tpu.TruncFOp):
        return w.recreate(result.type, wide)  # It keeps its way of rounding.
    return w.resize(wide, element)


@RULES.add("arith.sitofp", "arith.uitofp", "tpu.sitofp", "tpu.uitofp")
def integers_to_floats(op: ir.OpView, w: TpuWriter) -> Replacement:
    """Goes through `tpu.sitofp` from `i32` to `f32`."""
    (value,), result = op.operands, op.result
    is_native = isinstance(op, tpu.SIToFPOp) and _is_i32(value) and _is_f32(result)
    if is_native or _wider_side(op) > WORD_BITS:
        return None
    mode, element = rounding_mode(op) or "to_nearest_even", element_type(result)
    signed = isinstance(op, arith.SIToFPOp | tpu.SIToFPOp)
    if signed or not _is_i32(value):
        floats = _signed_to_f32(w, w.widen(value, signed=signed), mode)
    else:
        floats = _unsigned_to_f32(w, value, mode)
    if mode == "towards_zero" and not _is_f32(result):
        return w.convert(
            "tpu.truncf", floats, element, rounding_mode=tpu.RoundingModeAttr.get(mode)
        )
    return w.resize(floats, element)


def _signed_to_f32(w: TpuWriter, words: ir.Value, mode: str) -> ir.Value:
    rounding = tpu.RoundingModeAttr.get(mode)
    return w.convert("tpu.sitofp", words, ir.F32Type.get(), rounding_mode=rounding)


def _unsigned_to_f32(w: TpuWriter, words: ir.Value, mode: str) -> ir.Value:
    if mode == "towards_zero":
        # A word of 2**31 or more loses its last bit anyway, so half of it converts as well.
        half = _signed_to_f32(w, w.with_constant("arith.shrui", words, 1), mode)
        large = w.same("arith.addf", half, half)
        return w.select(w.compare("slt", words, 0), large, _signed_to_f32(w, words, mode))
    # The two halves of the word convert exactly, so their sum rounds once, to the nearest.
    high = _signed_to_f32(w, w.with_constant("arith.shrui", words, 16), mode)
    high = w.with_constant("arith.mulf", high, 1 << 16)
    low = _signed_to_f32(w, w.with_constant("arith.andi", words, 0xFFFF), mode)
    return w.same("arith.addf", high, low)


@RULES.add("arith.fptosi", "arith.fptoui", "tpu.fptosi", "tpu.fptoui")
def floats_to_integers(op: ir.OpView, w: TpuWriter) -> Replacement:
    """Goes through `tpu.fptosi` from `f32` to `i32`. Like that op, the conversion saturates."""
    (value,), result = op.operands, op.result
    to_nearest = rounding_mode(op) == "to_nearest_even"
    is_native = isinstance(op, tpu.FPToSIOp) and _is_f32(value) and _is_i32(result)
    if (is_native and not to_nearest) or _wider_side(op) > WORD_BITS:
        return None

    def to_i32(floats: ir.Value) -> ir.Value:
        mode = tpu.RoundingModeAttr.get("towards_zero")
        return w.convert("tpu.fptosi", floats, integer_type(32), rounding_mode=mode)

    value = w.widen(value)
    if to_nearest:
        value = w.same("math.roundeven", value)
    whole = to_i32(value)
    bits, signed = significant_bits(result), isinstance(op, arith.FPToSIOp | tpu.FPToSIOp)
    if signed and bits == WORD_BITS:
        return whole
    least = -(1 << bits - 1) if signed else 0
    whole = w.with_constant("arith.maxsi", whole, least)
    if bits < WORD_BITS:
        most = least + (1 << bits) - 1
        return w.resize(w.with_constant("arith.minsi", whole, most), element_type(result))
    # An unsigned word of 2**31 or more: convert what is above 2**31, and set the top bit.
    top_bit = w.constant(value.type, 1 << 31)
    excess = to_i32(w.same("arith.subf", value, top_bit))
    upper = w.with_constant("arith.xori", excess, -(1 << 31))
    return w.select(w.compare_floats("oge", value, top_bit), upper, whole)


@RULES.add("tpu.stochastic_convert")
def convert_stochastically_in_words(op: tpu.StochasticConvertOp, w: TpuWriter) -> Replacement:
    """Uses the elementwise form, which leaves each narrow float in the low bits of a word."""
    element = element_type(op.output)
    words = w.op(
        "tpu.stochastic_convert_elementwise",
        type_like(op.output, integer_type(WORD_BITS)),
        op.input,
        op.random,
        dst_type=ir.TypeAttr.get(element),
    )
    return w.bitcast(w.resize(words, integer_type(element_bitwidth(op.output))), element)
