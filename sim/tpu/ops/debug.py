"""Printing, profiling and random bits."""

import re
import sys

import numpy as np

from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import Element, integer_element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.ops.common.elementwise import do_nothing
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_PLACEHOLDER = re.compile(r"\{\}|\$(?P<style>[suf]?)(?P<number>\d{1,4})")
"""In a formatted tag, `{}` is the next value, and `$u1` is value 1, read as unsigned."""


def format_value(value: Value, element: Element) -> str:
    """Returns every element, a row to a line, with `?` for an undefined one."""
    numbers = np.asarray(element.number(value.bits)).astype(str)
    return np.array2string(
        np.where(value.full_shadow() != 0, "?", numbers),
        max_line_width=sys.maxsize,
        separator=", ",
        formatter={"all": str},
        threshold=sys.maxsize,
    )


def _fill_tag(tag: str, values: list[tuple[Value, Element]]) -> str:
    in_turn = iter(values)

    def fill(placeholder: re.Match[str]) -> str:
        if placeholder["number"] is None:
            return format_value(*next(in_turn))
        number = int(placeholder["number"])
        if number >= len(values):
            return placeholder[0]
        value, element = values[number]
        if placeholder["style"] == "u":
            element = integer_element(element.width, "ui")
        return format_value(value, element)

    return _PLACEHOLDER.sub(fill, tag)


@RULES.add("tpu.log")
def log(op: Op[tpu.LogOp]) -> Compute:
    tag, is_formatted = op.view.tag.value, op.view.formatted.value
    elements = [operand.element for operand in op.operands]
    if is_formatted:
        expect(tag.count("{}") in (0, len(elements)), "needs one value for each {} in its tag")

    def compute(frame: Frame[Core], *operands: Value | View) -> None:
        values = [
            (operand.read_all() if isinstance(operand, View) else operand, element)
            for operand, element in zip(operands, elements, strict=True)
        ]
        if is_formatted:
            frame.agent.log(_fill_tag(tag, values))
        else:
            words = [tag, *(format_value(value, element) for value, element in values)]
            frame.agent.log(" ".join(word for word in words if word))

    return compute


@RULES.add("tpu.log_buffer")
def log_buffer(op: Op[tpu.LogBufferOp]) -> Compute:
    tag, shape = op.view.tag.value, tuple(op.view.shape)
    expect(min(shape, default=0) >= 0, "has a negative size in its shape")

    def compute(frame: Frame[Core], view: View) -> None:
        contents = view.read((0,) * len(shape), shape)
        frame.agent.log(f"{tag} {format_value(contents, view.element)}")

    return compute


@RULES.add(
    "tpu.trace_start", "tpu.trace_stop", "tpu.trace_value", "tpu.delay", "tpu.request_p_state"
)
def only_takes_time(op: Op) -> Compute:
    return do_nothing


@RULES.add("tpu.prng_set_seed_32")
def set_seed(op: Op) -> Compute:
    def compute(frame: Frame[Core], *seeds: Value) -> None:
        words = [int(op.poison.require(seed, "a seed")) for seed in seeds]
        # numpy ignores zeros at the end of a seed, so the count tells (1,) from (1, 0).
        frame.agent.random = np.random.default_rng([*words, len(words)])

    return compute


@RULES.add("tpu.prng_random_bits")
def random_bits(op: Op) -> Compute:
    shape, element = op.result.shape, op.result.element

    def compute(frame: Frame[Core]) -> Value:
        rng = frame.agent.random
        return Value(rng.integers(1 << element.width, size=shape, dtype=element.storage))

    return compute
