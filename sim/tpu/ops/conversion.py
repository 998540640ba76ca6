"""Conversions between element types, and packing several elements into a word."""

import numpy as np

from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.mlir.dialects.arith import RoundingMode
from mosaic_opt.sim.elements import F32, Array, Element
from mosaic_opt.sim.errors import expect, expect_agreement
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.conversion import converter, neighbours, to_integer
from mosaic_opt.sim.values import Value, arrange, derive, join, split

RULES = RuleSet()

_ROUNDING_MODES = {
    "towards_zero": RoundingMode.toward_zero,
    "to_nearest_even": RoundingMode.to_nearest_even,
}
"""By the cases of `#tpu.rounding_mode`."""

_RANDOM_LIMIT = 2.0**32
"""A stochastic conversion takes a 32-bit random number for each element."""


@RULES.add("tpu.extf")
def extend(op: Op[tpu.ExtFOp]) -> Compute:
    convert = converter(op.type(op.view.in_).element, op.result.element)
    return lambda frame, value: convert(value)


@RULES.add("tpu.truncf", "tpu.sitofp", "tpu.uitofp", "tpu.fptosi", "tpu.fptoui")
def convert_rounding(
    op: Op[tpu.TruncFOp | tpu.SIToFPOp | tpu.UIToFPOp | tpu.FPToSIOp | tpu.FPToUIOp],
) -> Compute:
    convert = converter(
        op.type(op.view.in_).element,
        op.result.element,
        signed=not isinstance(op.view, tpu.UIToFPOp | tpu.FPToUIOp),
        mode=_ROUNDING_MODES[tpu.RoundingModeAttr(op.view.rounding_mode).value],
    )
    return lambda frame, value: convert(value)


def _stated_element(op: Op, attribute: ir.TypeAttr) -> Element:
    return op.interpreter.type(attribute.value).element


def _round_at_random(target: Element, result: Element) -> Compute:
    """Returns the compute that rounds an f32 away from zero as often as it is near to that side.

    The bits of the `target` type go in the low bits of the `result` type.
    """

    def compute(frame: Frame, value: Value, random: Value) -> Value:
        exact = F32.number(value.bits).astype(np.float64)
        if target.float_type:
            inner, outer = neighbours(exact, target)
            near, far = (target.number(bits).astype(np.float64) for bits in (inner, outer))
        else:
            near = np.trunc(exact)
            far = near + np.sign(exact)
            inner = to_integer(near, target, RoundingMode.toward_zero, signed=True)
            outer = to_integer(far, target, RoundingMode.toward_zero, signed=True)
        goes_out = random.bits / _RANDOM_LIMIT < (exact - near) / (far - near)
        bits: Array = np.where(goes_out, outer, inner)
        return derive(bits.astype(result.storage), result.width, value, random)

    return compute


@RULES.add("tpu.stochastic_convert")
def stochastic_convert(op: Op[tpu.StochasticConvertOp]) -> Compute:
    return _round_at_random(op.result.element, op.result.element)


@RULES.add("tpu.stochastic_convert_elementwise")
def stochastic_convert_elementwise(op: Op[tpu.StochasticConvertElementwiseOp]) -> Compute:
    return _round_at_random(_stated_element(op, op.view.dst_type), op.result.element)


@RULES.add("tpu.pack_elementwise")
def pack_elementwise(op: Op[tpu.PackElementwiseOp]) -> Compute:
    """Each source fills one field of every word, the first the lowest."""
    field, word = _stated_element(op, op.view.target_type), op.result.element
    expect(word.width % field.width == 0, "needs fields that fill the word")
    narrow = converter(op.type(op.view.sources[0]).element, field)

    def stack(*fields: Array) -> Array:
        return np.stack(fields, axis=-1)

    return lambda frame, *sources: join(arrange(stack, *map(narrow, sources)), field.width)


@RULES.add("tpu.unpack_elementwise")
def unpack_elementwise(op: Op[tpu.UnpackElementwiseOp]) -> Compute:
    field, word = _stated_element(op, op.view.source_type), op.type(op.view.source).element
    index, count = op.view.index.value, word.width // field.width
    expect_agreement(0 <= index < count, f"a word of {word.name} has no field {index}")
    widen = converter(field, op.result.element)
    return lambda frame, words: widen(split(words, field.width, count)[..., index])
