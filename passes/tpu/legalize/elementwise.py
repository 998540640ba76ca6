"""Arithmetic on narrow types goes through 32 bits, unless the chip computes in that type."""

from mosaic_opt.core.ir import element_type, is_integer, is_vector, shape_of
from mosaic_opt.dialects.tpu.types import WORD_BITS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, math, tpu, vector
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type, type_like
from mosaic_opt.passes.tpu.legalize.writer import ChipWriter, TpuWriter, word_type
from mosaic_opt.passes.tpu.op_classes import BITWISE, FLOAT_ARITHMETIC, INTEGER_ARITHMETIC
from mosaic_opt.passes.tpu.queries import element_bitwidth, is_mask

RULES = RuleSet[ChipWriter]()
_UNSIGNED_OPS = {
    *("arith.divui", "arith.remui", "arith.ceildivui", "arith.maxui", "arith.minui", "arith.shrui"),
    *("math.ctpop", "math.ctlz", "math.cttz"),
}
_UNSIGNED_PREDICATES = {arith.CmpIPredicate[name] for name in ("ult", "ule", "ugt", "uge")}


def significant_bits(value: ir.Value) -> int:
    """Returns how many bits of each element count: 1 for a mask, though its flag takes a word."""
    return 1 if is_mask(value) else element_bitwidth(value)


def is_narrow(value: ir.Value) -> bool:
    """Says whether a value is a mask, or has elements of fewer than 32 bits."""
    return significant_bits(value) < WORD_BITS


@RULES.add(*FLOAT_ARITHMETIC)
def widen_floats(op: ir.OpView, w: ChipWriter) -> Replacement:
    """Computes in `f32` what the chip cannot compute in a narrower float type."""
    first = op.operands[0]
    if element_bitwidth(first) >= WORD_BITS:
        return None
    element = element_type(first)
    if isinstance(element, ir.BF16Type) and op.name in w.target.bf16_ops and is_vector(first):
        return None
    w.check_may_widen(element)
    result = op.result
    type = result.type if is_mask(result) else type_like(result, ir.F32Type.get())
    wide = w.recreate(type, *[w.widen(operand) for operand in op.operands])
    return w.resize(wide, element_type(result))


@RULES.add(*INTEGER_ARITHMETIC, *BITWISE, "arith.cmpi")
def widen_integers(op: ir.OpView, w: ChipWriter) -> Replacement:
    """Computes on narrow integers in `i32`. Bitwise ops on vectors and on flags need not."""
    first = op.operands[0]
    if not is_narrow(first):
        return None
    is_narrow_scalar = not is_vector(first) and not is_mask(first)
    if op.name in BITWISE and not is_narrow_scalar:
        return None
    if op.name in w.target.i16_ops and is_vector(first) and is_integer(element_type(first), 16):
        return None
    signed = not _reads_unsigned(op)
    if is_narrow_scalar:
        operands = [_widen_scalar(w, operand, signed=signed) for operand in op.operands]
    else:
        operands = [w.widen(operand, signed=signed) for operand in op.operands]
    if isinstance(op, arith.CmpIOp):
        return w.recreate(op.result.type, *operands)

    bits = significant_bits(first)
    if isinstance(op, math.CountTrailingZerosOp):  # A 1 above the element ends the count for 0.
        operands = [w.with_constant("arith.ori", operands[0], 1 << bits)]
    wide = w.same(op.name, *operands)
    if isinstance(op, math.CountLeadingZerosOp):
        wide = w.with_constant("arith.subi", wide, WORD_BITS - bits)
    return w.resize(wide, element_type(op.result))


def _reads_unsigned(op: ir.OpView) -> bool:
    if isinstance(op, arith.CmpIOp):
        return ir.IntegerAttr(op.predicate).value in _UNSIGNED_PREDICATES
    return op.name in _UNSIGNED_OPS


def _widen_scalar(w: TpuWriter, value: ir.Value, *, signed: bool) -> ir.Value:
    """Extends by two shifts, as canonicalization would narrow an op on plain extensions again."""
    spare_bits = WORD_BITS - element_bitwidth(value)
    high = w.with_constant("arith.shli", w.widen(value, signed=not signed), spare_bits)
    return w.with_constant("arith.shrsi" if signed else "arith.shrui", high, spare_bits)


@RULES.add("arith.addui_extended")
def carry_by_comparing(op: arith.AddUIExtendedOp, w: TpuWriter) -> Replacement:
    """Splits a narrow sum from its carry, which is a mask of words and so has another layout."""
    if not is_narrow(op.lhs):
        return None
    total = w.same("arith.addi", op.lhs, op.rhs)
    return [total, w.compare("ult", total, op.lhs)]


@RULES.add("arith.cmpf")
def compare_in_f32(op: arith.CmpFOp, w: TpuWriter) -> Replacement:
    """Widens on every chip, so that a mask has one flag for each word, whatever it came from."""
    if not is_narrow(op.lhs):
        return None
    return w.recreate(op.result.type, w.widen(op.lhs), w.widen(op.rhs))


@RULES.add("arith.select")
def select_words(op: arith.SelectOp, w: TpuWriter) -> Replacement:
    """Selects between masks by logic, and between narrow elements as the words that flags cover."""
    condition: ir.Value = op.condition
    if is_mask(op.result):
        if not is_vector(condition):
            condition = w.broadcast(condition, shape_of(op.result))
        negation = w.with_constant("arith.xori", condition, True)
        otherwise = w.same("arith.andi", negation, op.false_value)
        return w.same("arith.ori", w.same("arith.andi", condition, op.true_value), otherwise)
    if not is_narrow(op.result) or not is_vector(condition):
        return None
    bits = integer_type(element_bitwidth(op.result))
    choices = [w.widen(w.bitcast(choice, bits)) for choice in (op.true_value, op.false_value)]
    return w.bitcast(w.resize(w.select(condition, *choices), bits), element_type(op.result))


@RULES.add("tpu.iota")
def count_in_words(op: tpu.IotaOp, w: TpuWriter) -> Replacement:
    if element_bitwidth(op.output) >= WORD_BITS:
        return None
    wide = w.recreate(type_like(op.output, integer_type(WORD_BITS)))
    return w.resize(wide, element_type(op.output))


@RULES.add("vector.broadcast")
def broadcast_words(op: vector.BroadcastOp, w: TpuWriter) -> Replacement:
    """Broadcasts a narrow scalar, or a flag, as the word that the scalar unit holds it in."""
    if is_vector(op.source) or not is_narrow(op.vector):
        return None
    shape = shape_of(op.vector)
    if is_mask(op.vector):
        return w.compare("ne", w.broadcast(w.widen(op.source, signed=False), shape), 0)
    return w.resize(w.broadcast(w.widen(op.source), shape), element_type(op.vector))


@RULES.add("vector.extract")
def extract_words(op: vector.ExtractOp, w: TpuWriter) -> Replacement:
    """Extracts a narrow scalar, or a flag, from the widened vector."""
    if is_vector(op.result) or not is_narrow(op.result):
        return None
    element = op.result.type
    wide = w.recreate(word_type(element), w.widen(op.source), *op.dynamic_position)
    return w.resize(wide, element)
