"""The rules for `--chip-numerics`, which depart from IEEE arithmetic as Pallas says a TPU does.

- The matrix unit multiplies `bf16`. Unless a matmul or convolution asks for a higher precision,
  wider operands are rounded to that first.
- Arithmetic takes a subnormal operand for zero, and gives zero for a subnormal result. Ops that
  only move, select or convert numbers keep them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from mosaic_opt.dialects.tpu.precision import DEFAULT, PRODUCTS, precision_of
from mosaic_opt.sim.elements import F32, Element
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.rules import Rule
from mosaic_opt.sim.tpu import ops
from mosaic_opt.sim.values import Value

_MATRIX_UNIT_STEPS = ("tpu.matmul_push_rhs", "tpu.matmul_acc_lhs", "tpu.matmul_lhs_fifo")
_ARITHMETIC = (
    *("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.remf", "arith.cmpf"),
    *("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"),
    *("tpu.reciprocal", "tpu.logistic", "tpu.reduce", "tpu.all_reduce", "tpu.reduce_index"),
    *("tpu.scan", "vector.multi_reduction", "vector.reduction", "vector.fma"),
)
_MATH_ON_BITS = ("math.absf", "math.copysign")
_BF16_SIGNIFICAND = 8
"""The bits of precision in a `bf16`. An operand with no more than that needs no rounding."""

Change = Callable[[Value], Value]


def _unchanged(value: Value) -> Value:
    return value


def _flusher(element: Element) -> Change:
    """Returns what flushes a type's subnormals. Narrower floats are normal once widened."""
    if element.float_type not in (np.float32, ml_dtypes.bfloat16):
        return _unchanged
    sign = element.storage.type(1 << (element.width - 1))
    exponent = element.bits(np.inf)
    return lambda value: Value(
        np.where(value.bits & exponent, value.bits, value.bits & sign), value.shadow
    )


def _rounder(element: Element) -> Change:
    """Returns what rounds an operand of the matrix unit to `bf16`, and keeps its type."""
    if element.width <= _BF16_SIGNIFICAND or element.float_type is ml_dtypes.bfloat16:
        return _flusher(element)
    flush = _flusher(element)

    def to_bf16(value: Value) -> Value:
        numbers = element.number(value.bits).astype(np.float32).astype(ml_dtypes.bfloat16)
        rounded = numbers.astype(np.float32)
        if element.float_type is None:  # The largest integers round up, to one that does not fit.
            rounded = np.minimum(rounded.astype(np.int64), (1 << (element.width - 1)) - 1)
        return flush(Value(element.bits(rounded), value.shadow))

    return to_bf16


def _changes_of_operands(op: Op) -> Sequence[Change]:
    changes = [_flusher(operand.element) for operand in op.operands]
    if op.name in _MATRIX_UNIT_STEPS and op.operands[0].element == F32:
        changes[0] = _rounder(F32)
    elif (
        op.name in PRODUCTS and op.result.element.float_type and precision_of(op.source) == DEFAULT
    ):
        changes[:2] = [_rounder(operand.element) for operand in op.operands[:2]]
    return changes


def _as_on_the_chip(exact_rule: Rule) -> Rule:
    def rule(op: Op) -> Compute:
        exact, changes = exact_rule(op), _changes_of_operands(op)
        flush = _flusher(op.result.element) if op.results else _unchanged

        def compute(frame: Frame, *operands: Value) -> Any:
            changed = (change(value) for change, value in zip(changes, operands, strict=True))
            return flush(exact(frame, *changed))

        return compute

    return rule


def _make_rules() -> RuleSet:
    overrides = RuleSet()
    for name, rule in ops.RULES.items():
        is_math = name.startswith("math.") and name not in _MATH_ON_BITS
        if is_math or name in (*PRODUCTS, *_MATRIX_UNIT_STEPS, *_ARITHMETIC):
            overrides.override(name)(_as_on_the_chip(rule))
    return RuleSet(ops.RULES, overrides)


RULES = _make_rules()
