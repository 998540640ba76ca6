"""Computes that treat each element by itself. Narrow floats compute in f32, and round once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.values import (
    SHADOW,
    TRACKED_WIDTH,
    Value,
    choose,
    derive,
    make_value,
    with_bits,
)


def pass_through(frame: Frame, operand: Any) -> Any:
    """Is the compute of an op whose result is its operand."""
    return operand


def do_nothing(frame: Frame, *operands: Any) -> None:
    """Is the compute of an op that changes nothing that is simulated."""


def keep_bits(op: Op, source: ir.Value) -> Compute:
    """Returns the compute of an op that gives its operand another type of the same size."""
    expect(is_interchangeable(op, source, op.source.result), "must keep its type")
    expect(op.type(source).shape == op.result.shape, "must keep its type")
    return pass_through


def is_memref(value: ir.Value) -> bool:
    return isinstance(value.type, ir.MemRefType)


def is_interchangeable(op: Op, a: ir.Value, b: ir.Value) -> bool:
    """Says whether what the simulator holds for one value can stand for the other."""
    first, second = op.type(a), op.type(b)
    if is_memref(a) != is_memref(b) or first.element.width != second.element.width:
        return False
    return len(first.shape) == len(second.shape) if is_memref(a) else first.shape == second.shape


def map_numbers(op: Op, function: Callable[..., Array]) -> Compute:
    """Returns the compute that applies a function to the operands, each read as its numbers."""
    readers = [operand.element.number for operand in op.operands]
    result = op.result.element

    def compute(frame: Frame, *operands: Value) -> Value:
        numbers = [read(operand.bits) for read, operand in zip(readers, operands, strict=True)]
        return derive(result.bits(function(*numbers)), result.width, *operands)

    return compute


def _shift_right_signed(element: Element, bits: Array, places: Array) -> Array:
    return element.signed(bits) >> places.astype(np.int8)


SHIFTS: dict[str, Callable[[Element, Array, Array], Array]] = {
    "arith.shli": lambda element, bits, places: bits << places,
    "arith.shrui": lambda element, bits, places: bits >> places,
    "arith.shrsi": _shift_right_signed,
}


def shift_out(op: Op) -> Compute:
    """Returns the compute of one of `SHIFTS`, in which a large amount shifts every bit out.

    The amount is unsigned. Undefined bits move with the rest.
    """
    element, function = op.result.element, SHIFTS[op.name]

    def move(bits: Array, places: Array) -> Array:
        return element.bits(function(element, bits, places))

    def compute(frame: Frame, value: Value, amount: Value) -> Value:
        places = np.minimum(amount.bits, element.width)
        bits = move(value.bits, places)
        if value.shadow is None or element.width > TRACKED_WIDTH:
            result = derive(bits, element.width, value)
        else:
            undefined = move(value.undefined_bits().astype(element.storage), places)
            result = make_value(bits, with_bits(value.shadow, undefined.astype(SHADOW)))
        if amount.shadow is None:
            return result
        return choose(amount.shadow == 0, result, derive(bits, element.width, amount))

    return compute
