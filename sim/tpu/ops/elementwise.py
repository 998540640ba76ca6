"""Arithmetic that MLIR's own dialects lack."""

from collections.abc import Callable

import numpy as np

from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.elementwise import map_numbers
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_F32_MANTISSA_BITS = 23
_F32_EXPONENT_BITS = 8
_F32_BIAS = 127

_FLOAT_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "tpu.weird": lambda x: ~np.isfinite(x),
    "tpu.reciprocal": lambda x: 1 / x,
    "tpu.logistic": lambda x: 1 / (1 + np.exp(-x.astype(np.float64))),
}


@RULES.add(*_FLOAT_FUNCTIONS)
def float_function(op: Op[tpu.WeirdOp | tpu.ReciprocalOp | tpu.LogisticOp]) -> Compute:
    expect(op.type(op.view.input).element.float_type, "needs floats")
    return map_numbers(op, _FLOAT_FUNCTIONS[op.name])


def _round_mantissa(bits: Array, dropped: int) -> Array:
    """Clears the low bits of floats, rounding to nearest even. A carry raises the exponent."""
    is_odd = (bits >> dropped) & 1
    just_under_half = (1 << (dropped - 1)) - 1
    return ((bits + is_odd + just_under_half) >> dropped) << dropped


@RULES.add("tpu.reduce_precision")
def reduce_precision(op: Op[tpu.ReducePrecisionOp]) -> Compute:
    exponent_bits, mantissa_bits = op.view.exponent_bits.value, op.view.mantissa_bits.value
    expect(
        exponent_bits >= 1 and mantissa_bits >= 0, "needs an exponent bit, and no negative count"
    )

    def reduce(x: Array) -> Array:
        bits = x.view(np.uint32)
        if mantissa_bits < _F32_MANTISSA_BITS:
            bits = _round_mantissa(bits, _F32_MANTISSA_BITS - mantissa_bits)
        rounded = bits.view(np.float32)
        if exponent_bits < _F32_EXPONENT_BITS:  # As in XLA, the smaller format has no subnormals.
            exponent = ((bits >> _F32_MANTISSA_BITS) & 0xFF).astype(np.int32) - _F32_BIAS
            bias = (1 << (exponent_bits - 1)) - 1
            rounded = np.where(exponent > bias, np.copysign(np.inf, x), rounded)
            rounded = np.where(exponent <= -bias, np.copysign(0, x), rounded)
        return np.where(np.isnan(x), x, rounded)

    return map_numbers(op, reduce)


@RULES.add("tpu.assume_multiple")
def assume_multiple(op: Op[tpu.AssumeMultipleOp]) -> Compute:
    multiple = op.view.multiple.value % (1 << 32)  # The attribute is an i32, read as unsigned.
    element = op.result.element

    def compute(frame: Frame, value: Value) -> Value:
        number = int(element.signed(value.bits))
        if value.shadow is None and number % multiple:
            message = f"promises a multiple of {multiple}, but the value is {number}"
            op.interpreter.report(Fault(message))
        return value

    return compute
