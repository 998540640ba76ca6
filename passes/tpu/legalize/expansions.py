"""Elementwise ops that libtpu's back end lacks, in terms of those that it has."""

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, is_vector
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes

_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split()  # noqa: SIM905
_OPPOSITES = {"ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "ord": "uno"}
_SIGN = -(1 << 31)


def _compare(b: Rewriter, predicate: str, x: ir.Value, y: ir.Value) -> ir.Value:
    number = str(_FLOAT_PREDICATES.index(predicate))
    return b.op("arith.cmpf", Kind.of(x).like("i1"), x, y, predicate=number)


def _not(b: Rewriter, flag: ir.Value) -> ir.Value:
    return b.same("arith.xori", flag, b.constant(Kind.of(flag), "true" if is_vector(flag) else 1))


def _is_nan(b: Rewriter, x: ir.Value) -> ir.Value:
    return _compare(b, "une", x, x)


@legalizes("arith.cmpf")
def unordered_comparisons(op: ir.Operation, b: Rewriter) -> Result:
    predicate, (x, y) = _FLOAT_PREDICATES[attribute(op, "predicate")], op.operands
    if predicate in _OPPOSITES:
        return _not(b, _compare(b, _OPPOSITES[predicate], x, y))
    if predicate == "uno":
        return b.same("arith.ori", _is_nan(b, x), _is_nan(b, y))
    if predicate == "ueq":
        return b.same("arith.ori", _compare(b, "uno", x, y), _compare(b, "oeq", x, y))
    return None


@legalizes("math.isnan", "math.isinf", "math.isfinite")
def classify(op: ir.Operation, b: Rewriter) -> Result:
    (x,) = op.operands
    if op.name == "math.isnan":
        return _is_nan(b, x)
    if Kind.of(x).element != "f32":
        return None
    infinity = b.constant(Kind.of(x), "0x7F800000")
    return _compare(
        b, "oeq" if op.name == "math.isinf" else "olt", b.same("math.absf", x), infinity
    )


@legalizes("arith.maxnumf", "arith.minnumf")
def extreme_of_numbers(op: ir.Operation, b: Rewriter) -> Result:
    x, y = op.operands
    x, y = b.same("arith.select", _is_nan(b, x), y, x), b.same("arith.select", _is_nan(b, y), x, y)
    return b.same(op.name.replace("numf", "imumf"), x, y)


@legalizes("math.copysign")
def sign_by_bits(op: ir.Operation, b: Rewriter) -> Result:
    if Kind.of(op.result).element != "f32":
        return None
    size, sign = (
        b.with_constant("arith.andi", b.bitcast(each, "i32"), bits)
        for each, bits in zip(op.operands, (~_SIGN, _SIGN), strict=True)
    )
    return b.bitcast(b.same("arith.ori", size, sign), "f32")


@legalizes("math.expm1")
def expm1_without_cancelling(op: ir.Operation, b: Rewriter) -> Result:
    (x,) = op.operands
    half = b.same("math.tanh", b.with_constant("arith.mulf", x, 0.5))
    return b.same("arith.mulf", half, b.with_constant("arith.addf", b.same("math.exp", x), 1.0))


@legalizes("arith.floordivsi", "arith.ceildivsi", "arith.ceildivui")
def rounded_division(op: ir.Operation, b: Rewriter) -> Result:
    x, y = op.operands
    quotient = b.same(f"arith.div{op.name[-2:]}", x, y)
    moves, down = b.compare("ne", b.same("arith.muli", quotient, y), x), "floor" in op.name
    if op.name.endswith("si"):
        signs = b.compare("slt" if down else "sge", b.same("arith.xori", x, y), 0)
        moves = b.same("arith.andi", moves, signs)
    moved = b.with_constant("arith.addi", quotient, -1 if down else 1)
    return b.same("arith.select", moves, moved, quotient)


@legalizes("math.cttz")
def trailing_zeros(op: ir.Operation, b: Rewriter) -> Result:
    (x,) = op.operands
    below = b.with_constant("arith.subi", x, 1), b.with_constant("arith.xori", x, -1)
    return b.same("math.ctpop", b.same("arith.andi", *below))


@legalizes("tpu.truncf")
def round_towards_zero(op: ir.Operation, b: Rewriter) -> Result:
    """Rounds to the nearest, and steps back where that went outwards."""
    if attribute(op, "rounding_mode") != "towards_zero":
        return None
    result, x = Kind.of(op.result), op.operands[0]
    nearest, integer = b.resize(x, result.element), f"i{result.width}"
    inside = _compare(b, "ole", b.same("math.absf", b.widen(nearest)), b.same("math.absf", x))
    bits = b.widen(b.bitcast(nearest, integer))
    keeps = b.same("arith.ori", inside, _is_nan(b, x))
    bits = b.same("arith.select", keeps, bits, b.with_constant("arith.subi", bits, 1))
    return b.bitcast(b.resize(bits, integer), result.element)


@legalizes("math.powf", "math.trunc", "math.ctpop")
def on_the_vector_unit(op: ir.Operation, b: Rewriter) -> Result:
    """The scalar unit lacks these."""
    result = Kind.of(op.result)
    if result.shape is not None or result.element not in ("f32", "i32"):
        return None
    vector = b.same(op.name, *(b.broadcast(each, (1, 1)) for each in op.operands))
    return b.op("vector.extract", result, vector, static_position="array<i64: 0, 0>")
