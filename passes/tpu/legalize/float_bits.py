"""Conversions in integer ops, where libtpu's back end has none.

It lacks f16, bf16 on the scalar unit, formats of a chosen precision, and fields within words.
"""

from functools import reduce

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, is_float, width_of
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes

_INFINITY, _HALF_INFINITY = 0x7F800000, 0x7C00
_REBIAS = (127 - 15) << 23
_SPARE_BITS = 13
"""Of the mantissa of f32, beyond that of f16."""


def _lacks(kind: Kind) -> bool:
    return kind.element == "f16" or kind == Kind(None, "bf16")


def _rounded(b: Rewriter, bits: ir.Value, dropped: int) -> ir.Value:
    """Shifts right, with ties to even."""
    odd = b.with_constant("arith.andi", b.with_constant("arith.shrui", bits, dropped), 1)
    biased = b.same("arith.addi", b.with_constant("arith.addi", bits, (1 << dropped - 1) - 1), odd)
    return b.with_constant("arith.shrui", biased, dropped)


@legalizes("arith.extf", "tpu.extf")
def widen_by_bits(op: ir.Operation, b: Rewriter) -> Result:
    source, result = Kind.of(op.operands[0]), Kind.of(op.result)
    if not _lacks(source) or result.element != "f32":
        return None
    half = b.widen(b.bitcast(op.operands[0], "i16"), signed=False)
    if source.element == "bf16":
        return b.bitcast(b.with_constant("arith.shli", half, 16), "f32")
    size = b.with_constant("arith.andi", half, 0x7FFF)
    moved = b.with_constant("arith.shli", size, _SPARE_BITS)
    tiny = b.with_constant("arith.mulf", b.op("arith.sitofp", result, size), f"{2.0**-24:.17e}")
    bits = b.with_constant("arith.addi", moved, _REBIAS)
    bits = b.same("arith.select", b.compare("slt", size, 1 << 10), b.bitcast(tiny, "i32"), bits)
    special = b.with_constant("arith.ori", moved, _INFINITY)
    bits = b.same("arith.select", b.compare("sge", size, _HALF_INFINITY), special, bits)
    sign = b.with_constant("arith.shli", b.with_constant("arith.andi", half, 0x8000), 16)
    return b.bitcast(b.same("arith.ori", bits, sign), "f32")


@legalizes("arith.truncf", "tpu.truncf")
def narrow_by_bits(op: ir.Operation, b: Rewriter) -> Result:
    (value,), result = op.operands, Kind.of(op.result)
    is_to_nearest = attribute(op, "rounding_mode") != "towards_zero"
    if not _lacks(result) or Kind.of(value).element != "f32" or not is_to_nearest:
        return None
    word = b.bitcast(value, "i32")
    size = b.with_constant("arith.andi", word, 0x7FFFFFFF)
    if result.element == "bf16":
        bits, nan = _rounded(b, size, 16), 0x7FC0
    else:
        bits, nan = _rounded(b, b.with_constant("arith.subi", size, _REBIAS), _SPARE_BITS), 0x7E00
        bits = b.with_constant("arith.minsi", bits, _HALF_INFINITY)
        # The last place of 0.5 is that of an f16 subnormal, so the addition rounds for us.
        tiny = b.bitcast(b.with_constant("arith.addf", b.bitcast(size, "f32"), 0.5), "i32")
        tiny = b.with_constant("arith.andi", tiny, 0x7FF)
        bits = b.same("arith.select", b.compare("slt", size, _REBIAS + (1 << 23)), tiny, bits)
    is_nan = b.compare("sgt", size, _INFINITY)
    bits = b.same("arith.select", is_nan, b.constant(Kind.of(bits), nan), bits)
    sign = b.with_constant("arith.andi", b.with_constant("arith.shrui", word, 16), 0x8000)
    return b.bitcast(b.resize(b.same("arith.ori", bits, sign), "i16"), result.element)


@legalizes("tpu.reduce_precision")
def round_by_bits(op: ir.Operation, b: Rewriter) -> Result:
    """The smaller format has no subnormals."""
    (value,), dropped = op.operands, 23 - attribute(op, "mantissa_bits")
    word = b.bitcast(b.widen(value), "i32")
    size = bits = b.with_constant("arith.andi", word, 0x7FFFFFFF)
    if 0 < dropped <= 23:
        bits = b.with_constant("arith.shli", _rounded(b, size, dropped), dropped)
    if 0 < (exponent_bits := attribute(op, "exponent_bits")) < 8:
        bias = (1 << exponent_bits - 1) - 1
        for predicate, exponent, becomes in ("sge", 128 + bias, _INFINITY), ("slt", 128 - bias, 0):
            outside = b.compare(predicate, bits, exponent << 23)
            bits = b.same("arith.select", outside, b.constant(Kind.of(bits), becomes), bits)
    signed = b.same("arith.ori", bits, b.same("arith.xori", word, size))
    result = b.same("arith.select", b.compare("sgt", size, _INFINITY), word, signed)
    return b.resize(b.bitcast(result, "f32"), Kind.of(value).element)


@legalizes("tpu.pack_elementwise")
def pack_by_shifting(op: ir.Operation, b: Rewriter) -> Result:
    field = str(op.attributes["target_type"])
    width, words = width_of(field), []
    for n, source in enumerate(op.operands):
        if is_float(field):
            source = b.bitcast(b.resize(source, field), f"i{width}")
        bits = b.with_constant("arith.andi", b.widen(source, signed=False), (1 << width) - 1)
        words.append(b.with_constant("arith.shli", bits, n * width))
    whole = reduce(lambda x, y: b.same("arith.ori", x, y), words)
    return b.resize(whole, Kind.of(op.result).element)


@legalizes("tpu.unpack_elementwise")
def unpack_by_shifting(op: ir.Operation, b: Rewriter) -> Result:
    field, result = str(op.attributes["source_type"]), Kind.of(op.result).element
    width = width_of(field)
    above = 32 - width * (attribute(op, "index") + 1)
    top = b.with_constant("arith.shli", b.widen(op.operands[0]), above)
    if field == "bf16":
        return b.bitcast(b.with_constant("arith.andi", top, -1 << 16), result)
    return b.resize(b.with_constant("arith.shrsi", top, 32 - width), result)
