"""Elementwise ops and conversions: everything narrow goes through 32 bits."""

from collections.abc import Sequence

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, is_float, is_vector
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes
from mosaic_opt.passes.tpu.op_classes import BITWISE, FLOAT_ARITHMETIC, INTEGER_ARITHMETIC

Result = ir.Value | Sequence[ir.Value] | None
_CONVERSIONS = ("sitofp", "uitofp", "fptosi", "fptoui", "extf", "truncf")
ON_SCALARS_TOO = {*FLOAT_ARITHMETIC, *INTEGER_ARITHMETIC, *BITWISE, "arith.cmpi", "arith.cmpf"} | {
    f"arith.{name}" for name in _CONVERSIONS
}
"""The scalar unit, too, computes in 32 bits only."""


@legalizes(*FLOAT_ARITHMETIC)
def widen_floats(op: ir.Operation, b: Rewriter) -> Result:
    element = Kind.of(op.operands[0]).element
    is_native = element == "bf16" and op.name in b.target.bf16_ops and is_vector(op.operands[0])
    if Kind.of(op.operands[0]).width >= 32 or is_native:
        return None
    b.allow_widening(element)
    result = Kind.of(op.result)
    wide = result if result.element == "i1" else result.like("f32")
    return b.resize(b.again([wide], [b.widen(each) for each in op.operands])[0], result.element)


def _widen_scalar(b: Rewriter, value: ir.Value, signed: bool) -> ir.Value:
    """With shifts, as canonicalization would narrow an op on plain extensions again."""
    spare = 32 - Kind.of(value).width
    high = b.with_constant("arith.shli", b.widen(value, not signed), spare)
    return b.with_constant("arith.shrsi" if signed else "arith.shrui", high, spare)


@legalizes(*INTEGER_ARITHMETIC, *BITWISE, "arith.cmpi")
def widen_integers(op: ir.Operation, b: Rewriter) -> Result:
    source, result = Kind.of(op.operands[0]), Kind.of(op.result)
    if source.width >= 32 and source.element != "i1":
        return None
    if op.name in BITWISE and (source.shape is not None or source.element == "i1"):
        return None
    unsigned = (
        op.name.endswith(("ui", "ctpop", "ctlz", "cttz")) or attribute(op, "predicate", 0) >= 6
    )
    widen = _widen_scalar if source.shape is None and source.element != "i1" else Rewriter.widen
    operands = [widen(b, each, not unsigned) for each in op.operands]
    bits = 1 if source.element == "i1" else source.width
    if op.name == "math.cttz":
        operands = [b.with_constant("arith.ori", operands[0], 1 << bits)]
    if op.name == "arith.cmpi":
        return b.again([result], operands)
    wide = b.same(op.name, *operands)
    if op.name == "math.ctlz":
        wide = b.with_constant("arith.subi", wide, 32 - bits)
    return b.resize(wide, result.element)


@legalizes("arith.cmpf")
def compare_in_f32(op: ir.Operation, b: Rewriter) -> Result:
    """Masks then have one flag for each word, whatever they came from."""
    if Kind.of(op.operands[0]).width >= 32:
        return None
    return b.again([Kind.of(op.result)], [b.widen(each) for each in op.operands])


@legalizes("arith.select")
def select_words(op: ir.Operation, b: Rewriter) -> Result:
    kind, (mask, *choices) = Kind.of(op.result), op.operands
    if kind.element == "i1":
        mask = mask if is_vector(mask) else b.broadcast(mask, kind.shape or ())
        other = b.same("arith.andi", b.with_constant("arith.xori", mask, "true"), choices[1])
        return b.same("arith.ori", b.same("arith.andi", mask, choices[0]), other)
    if kind.width >= 32 or not is_vector(mask):
        return None
    integer = f"i{kind.width}"
    wide = b.same("arith.select", mask, *(b.widen(b.bitcast(each, integer)) for each in choices))
    return b.bitcast(b.resize(wide, integer), kind.element)


@legalizes(
    "arith.extf",
    "arith.truncf",
    "arith.extsi",
    "arith.extui",
    "arith.trunci",
    "tpu.extf",
    "tpu.truncf",
)
def resize_through_32_bits(op: ir.Operation, b: Rewriter) -> Result:
    value, result = op.operands[0], Kind.of(op.result)
    source, signed = Kind.of(value), op.name != "arith.extui"
    if source.element == "i1":
        one, zero = (b.constant(result.like("i32"), number) for number in (-1 if signed else 1, 0))
        return b.resize(b.same("arith.select", value, one, zero), result.element)
    if result.element == "i1":
        return b.compare("ne", b.with_constant("arith.andi", b.widen(value), 1), 0)
    if source == result:
        return value
    if max(source.width, result.width) >= 32:
        return None
    wide = b.widen(value, signed)
    return (
        b.again([result], [wide]) if op.name.endswith("truncf") else b.resize(wide, result.element)
    )


@legalizes("arith.sitofp", "arith.uitofp", "tpu.sitofp", "tpu.uitofp")
def integers_to_floats(op: ir.Operation, b: Rewriter) -> Result:
    value, result, signed = op.operands[0], Kind.of(op.result), "sitofp" in op.name
    source = Kind.of(value).element
    if max(Kind.of(value).width, result.width) > 32:
        return None
    if op.name == "tpu.sitofp" and (source, result.element) == ("i32", "f32"):
        return None
    mode = f"#tpu.rounding_mode<{attribute(op, 'rounding_mode', 'to_nearest_even')}>"

    def convert(integers: ir.Value) -> ir.Value:
        return b.op("tpu.sitofp", result.like("f32"), integers, rounding_mode=mode)

    if signed or source != "i32":
        return b.resize(convert(b.widen(value, signed)), result.element)
    # Both halves convert exactly, so their sum rounds once.
    high = b.with_constant(
        "arith.mulf", convert(b.with_constant("arith.shrui", value, 16)), 65536.0
    )
    low = convert(b.with_constant("arith.andi", value, 0xFFFF))
    return b.resize(b.same("arith.addf", high, low), result.element)


@legalizes("arith.fptosi", "arith.fptoui", "tpu.fptosi", "tpu.fptoui")
def floats_to_integers(op: ir.Operation, b: Rewriter) -> Result:
    """The conversion saturates."""
    result, signed = Kind.of(op.result), "fptosi" in op.name
    mode = attribute(op, "rounding_mode", "towards_zero")
    if max(Kind.of(op.operands[0]).width, result.width) > 32:
        return None
    if op.name == "tpu.fptosi" and (Kind.of(op.operands[0]).element, result.element, mode) == (
        "f32",
        "i32",
        "towards_zero",
    ):
        return None
    value, bits = b.widen(op.operands[0]), 1 if result.element == "i1" else result.width
    value = b.same("math.roundeven", value) if mode == "to_nearest_even" else value

    def convert(floats: ir.Value) -> ir.Value:
        return b.op(
            "tpu.fptosi",
            result.like("i32"),
            floats,
            rounding_mode="#tpu.rounding_mode<towards_zero>",
        )

    whole = convert(value)
    if signed and bits == 32:
        return whole
    whole = b.with_constant("arith.maxsi", whole, -(1 << bits - 1) if signed else 0)
    if bits < 32:
        return b.resize(
            b.with_constant("arith.minsi", whole, (1 << bits - signed) - 1), result.element
        )
    half = b.constant(Kind.of(value), float(1 << 31))
    upper = b.with_constant("arith.xori", convert(b.same("arith.subf", value, half)), -(1 << 31))
    return b.same(
        "arith.select",
        b.op("arith.cmpf", result.like("i1"), value, half, predicate="3"),
        upper,
        whole,
    )


@legalizes("arith.remsi", "arith.remui")
def remainder_by_division(op: ir.Operation, b: Rewriter) -> Result:
    x, y = op.operands
    if not is_vector(x):
        return None
    return b.same(
        "arith.subi", x, b.same("arith.muli", b.same(op.name.replace("rem", "div"), x, y), y)
    )


@legalizes("tpu.logistic")
def logistic_by_exp(op: ir.Operation, b: Rewriter) -> Result:
    one = b.constant(Kind.of(op.result), 1.0)
    return b.same(
        "arith.divf",
        one,
        b.same("arith.addf", b.same("math.exp", b.same("arith.negf", op.operands[0])), one),
    )


@legalizes("tpu.stochastic_convert")
def stochastic_in_words(op: ir.Operation, b: Rewriter) -> Result:
    result = Kind.of(op.result)
    words = b.op(
        "tpu.stochastic_convert_elementwise",
        result.like("i32"),
        *op.operands,
        dst_type=result.element,
    )
    return b.bitcast(b.resize(words, f"i{result.width}"), result.element)


@legalizes("tpu.iota")
def count_in_words(op: ir.Operation, b: Rewriter) -> Result:
    result = Kind.of(op.result)
    return (
        None
        if result.width >= 32
        else b.resize(b.again([result.like("i32")], [])[0], result.element)
    )


@legalizes("vector.broadcast")
def broadcast_words(op: ir.Operation, b: Rewriter) -> Result:
    (value,), result = op.operands, Kind.of(op.result)
    if is_vector(value) or (result.width >= 32 and result.element != "i1"):
        return None
    wide = b.broadcast(b.widen(value, signed=result.element != "i1"), result.shape or ())
    return b.compare("ne", wide, 0) if result.element == "i1" else b.resize(wide, result.element)


@legalizes("vector.extract")
def extract_words(op: ir.Operation, b: Rewriter) -> Result:
    result, (vector, *position) = Kind.of(op.result), op.operands
    if result.shape is not None or (result.width >= 32 and result.element != "i1"):
        return None
    wide = result.like("f32" if is_float(result.element) else "i32")
    return b.resize(b.again([wide], [b.widen(vector), *position])[0], result.element)
