"""The ops of `arith` and `math`, which each thread applies to its own registers."""

import math
from collections.abc import Sequence

from mosaic_opt.core.ir import element_type, is_vector
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith
from mosaic_opt.passes.gpu.lower.conversions import convert_narrow, is_narrow_float
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.writer import Element, Output, require
from mosaic_opt.passes.rewrite import vector_type

_ARITH = """
    addf addi andi bitcast ceildivsi ceildivui cmpf cmpi divf divsi divui extf extsi extui
    floordivsi fptosi fptoui maximumf maxnumf maxsi maxui minimumf minnumf minsi minui mulf muli
    negf ori remf remsi remui select shli shrsi shrui sitofp subf subi truncf trunci uitofp xori
"""
_MATH = """
    absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh ctlz ctpop cttz erf
    erfc exp exp2 expm1 floor fma log log10 log1p log2 powf round roundeven rsqrt sin sinh sqrt tan
    tanh trunc
"""
_CONVERSIONS = (arith.ExtFOp, arith.TruncFOp, arith.SIToFPOp, arith.UIToFPOp)
_APPROXIMATIONS = {
    "math.exp": ("ex2.approx.ftz", math.log2(math.e), 1.0),
    "math.exp2": ("ex2.approx.ftz", 1.0, 1.0),
    "math.log": ("lg2.approx.ftz", 1.0, math.log(2)),
    "math.log2": ("lg2.approx.ftz", 1.0, 1.0),
    **{f"math.{name}": (f"{name}.approx", 1.0, 1.0) for name in ("sin", "cos", "tanh", "rsqrt")},
}
"""The instruction that `fastmath<afn>` allows, and the factors before and after it."""


@lowers("arith.constant")
def lower_constant(op: arith.ConstantOp, w: Lowering) -> Sequence[Result]:
    value = op.attributes["value"]
    is_splat = isinstance(value, ir.DenseElementsAttr) and value.is_splat
    require(is_splat, "has elements that differ; pass them to the kernel as an operand")
    scalar = w.op("arith.constant", element_type(op.result), value=value.get_splat_value())
    return [Registers.splat(Element(scalar))]


@lowers(*(f"arith.{name}" for name in _ARITH.split()), *(f"math.{name}" for name in _MATH.split()))
def lower_elementwise(op: ir.OpView, w: Lowering) -> Sequence[Result]:
    table, type = w.result_table, element_type(op.result)
    if all(w.held(x, waits=False).is_splat for x in op.operands if is_vector(x)):
        table = table[:, :1, :1] * 0
    operands = [w.in_layout(x, table) if is_vector(x) else x for x in op.operands]
    if any(is_narrow_float(element_type(x)) for x in (*op.operands, op.result)):
        if isinstance(op, _CONVERSIONS):
            return [Registers(table, convert_narrow(w, op, operands[0]), not table.any())]
        moves_bits = isinstance(op, arith.SelectOp | arith.BitcastOp)
        require(moves_bits, "cannot compute in floats of under 16 bits; extend them first")
    if _is_approximate(op):
        results = [_approximate(w, w.scalar(element)) for element in operands[0].elements]
        return [Registers.of(table, results)]

    columns = [w.vectors(x) if isinstance(x, Registers) else [x] * table.shape[1] for x in operands]
    attributes = {name: op.attributes[name] for name in op.attributes}
    register = vector_type([table.shape[2]], type)
    results = [
        w.op(op.operation.name, register, *own, **attributes) for own in zip(*columns, strict=True)
    ]
    return [Registers.of(table, results)]


def _is_approximate(op: ir.OpView) -> bool:
    if op.operation.name not in _APPROXIMATIONS or isinstance(element_type(op.result), ir.F64Type):
        return False
    return any(flag in str(op.attributes.get("fastmath")) for flag in ("afn", "<fast>"))


def _approximate(w: Lowering, value: ir.Value) -> ir.Value:
    instruction, before, after = _APPROXIMATIONS[w.old.name]
    number = w.resize(value, ir.F32Type.get())
    if before != 1:
        number = w.with_constant("arith.mulf", number, before)
    (number,) = w.ptx(f"{instruction}.f32 ?, ?;", Output(number.type), number, is_pure=True)
    if after != 1:
        number = w.with_constant("arith.mulf", number, after)
    return w.resize(number, value.type)
