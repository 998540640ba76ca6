"""The instructions that compute on one thread's registers. The approximate ones are exact here."""

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.gpu.lanes import renaming, resize
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, PtxType
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import (
    SHADOW,
    Value,
    arrange,
    choose,
    derive,
    join,
    make_value,
    split,
    with_bits,
    worst_shadow,
)

Function = Callable[..., Array]

_UNARY: dict[str, Function] = {
    "abs": np.abs,
    "neg": operator.neg,
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
}
_BINARY: dict[str, Function] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def flush(numbers: Array, type: PtxType) -> Array:
    """Returns floats with a zero of the same sign for each subnormal."""
    smallest = ml_dtypes.finfo(type.element.float_type).smallest_normal
    return np.where(np.abs(numbers) < np.float32(smallest), np.copysign(0, numbers), numbers)


def _elementwise(instruction: Instruction, function: Function) -> Execute:
    type, flushes = instruction.type(), instruction.flag("ftz")
    instruction.ignore("approx", "rn", "lo")
    instruction.require(type.element.float_type or not flushes)

    def with_flushing(*numbers: Array) -> Array:
        return flush(function(*(flush(x, type) for x in numbers)), type)

    return lambda warp, *operands: type.map(with_flushing if flushes else function, *operands)


@INSTRUCTIONS.add(*_UNARY, operands="ds")
def unary(instruction: Instruction) -> Execute:
    return _elementwise(instruction, _UNARY[instruction.opcode])


@INSTRUCTIONS.add(*_BINARY, operands="dss")
def binary(instruction: Instruction) -> Execute:
    return _elementwise(instruction, _BINARY[instruction.opcode])


@INSTRUCTIONS.add("mad", "fma", operands="dsss")
def multiply_add(instruction: Instruction) -> Execute:
    def fused(a: Array, b: Array, c: Array) -> Array:
        return (a.astype(np.float64) if a.dtype.kind == "f" else a) * b + c

    return _elementwise(instruction, fused)


def extreme(is_maximum: bool, keeps_nan: bool) -> Function:
    """Returns `max` or `min`, for which 0 is above -0. A NaN loses, unless it is kept."""
    functions = (np.minimum, np.maximum) if keeps_nan else (np.fmin, np.fmax)

    def function(a: Array, b: Array) -> Array:
        of_zeros = a + b if is_maximum else -(-a - b)
        return np.where((a == 0) & (b == 0), of_zeros, functions[is_maximum](a, b))

    return function


@INSTRUCTIONS.add("max", "min", operands="dss")
def maximum(instruction: Instruction) -> Execute:
    return _elementwise(instruction, extreme(instruction.opcode == "max", instruction.flag("NaN")))


_COMPARISONS: dict[str, Function] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


@INSTRUCTIONS.add(*(f"setp.{name}" for name in _COMPARISONS), operands="dss")
def compare(instruction: Instruction) -> Execute:
    function, type = _COMPARISONS[instruction.opcode.removeprefix("setp.")], instruction.type()
    instruction.require(type.count == 1)

    def execute(warp: Warp, *registers: Value) -> Value:
        a, b = map(type.unpack, registers)
        truth = function(type.element.number(a.bits), type.element.number(b.bits))
        return derive(truth.view(np.uint8), 1, a, b)

    return execute


@INSTRUCTIONS.add("selp", operands="dsss")
def select(instruction: Instruction) -> Execute:
    width = instruction.type().width

    def execute(warp: Warp, a: Value, b: Value, condition: Value) -> Value:
        chosen = choose(condition.bits != 0, resize(a, width), resize(b, width))
        return (
            derive(chosen.bits, width, chosen, condition)
            if condition.shadow is not None
            else chosen
        )

    return execute


# Bits. Their definedness is tracked one by one.

_TRUTH_TABLES = {"and": 0xC0, "or": 0xFC, "xor": 0x3C, "not": 0x0F}
"""Each op as a `lop3`, whose table is indexed by `4a + 2b + c`."""


def _look_up(table: int, width: int, operands: list[Value]) -> Value:
    """A bit is undefined if the undefined bits of the operands could make it both 0 and 1."""
    operands = [resize(operand, width) for operand in operands]
    operands += [operands[0]] * (3 - len(operands))
    dtype = operands[0].bits.dtype
    unknown = [operand.undefined_bits().astype(dtype) for operand in operands]
    may_be = [(~x.bits | free, x.bits | free) for x, free in zip(operands, unknown, strict=True)]
    outcomes: list[Any] = [np.zeros_like(operands[0].bits) for _ in range(2)]
    for row in range(8):
        outcomes[table >> row & 1] |= (
            may_be[0][row >> 2] & may_be[1][row >> 1 & 1] & may_be[2][row & 1]
        )
    zeros, ones = (outcome & ((1 << width) - 1) for outcome in outcomes)
    if all(operand.shadow is None for operand in operands):
        return Value(ones)
    if width > 32:
        return derive(ones, width, *operands)
    return make_value(ones, with_bits(worst_shadow(*operands), (zeros & ones).astype(SHADOW)))


@INSTRUCTIONS.add("and", "or", "xor", operands="dss")
@INSTRUCTIONS.add("not", operands="ds")
def logic(instruction: Instruction) -> Execute:
    table, width = _TRUTH_TABLES[instruction.opcode], instruction.type().width
    return lambda warp, *operands: _look_up(table, width, list(operands))


@INSTRUCTIONS.add("lop3.b32", operands="dssss")
def logic_of_three(instruction: Instruction) -> Execute:
    return lambda warp, a, b, c, table: _look_up(warp.number_in(table, "a table"), 32, [a, b, c])


@INSTRUCTIONS.add("shl", "shr", operands="dss")
def shift(instruction: Instruction) -> Execute:
    element = instruction.type().element
    is_left = instruction.opcode == "shl"

    def move(bits: Array, places: Array) -> Array:
        numbers = element.number(bits)
        amounts = np.minimum(places, element.width).astype(numbers.dtype)
        return element.bits(numbers << amounts if is_left else numbers >> amounts)

    def execute(warp: Warp, register: Value, amount: Value) -> Value:
        value = resize(register, element.width)
        bits = move(value.bits, amount.bits)
        if value.shadow is None or amount.shadow is not None or element.width > 32:
            return derive(bits, element.width, value, amount)
        undefined = move(value.undefined_bits().astype(element.storage), amount.bits)
        return make_value(bits, with_bits(value.shadow, undefined.astype(SHADOW)))

    return execute


@INSTRUCTIONS.add("prmt.b32", operands="dsss")
def permute(instruction: Instruction) -> Execute:
    """Each nibble of the selector picks one of the 8 bytes. With its top bit, only the sign."""

    def execute(warp: Warp, a: Value, b: Value, selector: Value) -> Value:
        halves = (split(resize(register, 32), 8, 4) for register in (a, b))
        pool = arrange(lambda *parts: np.concatenate(parts, axis=-1), *halves)
        nibbles = split(resize(selector, 16), 4, 4)
        picked = pool.move(lambda array: np.take_along_axis(array, nibbles.bits & 7, axis=-1))
        signs = derive((picked.bits >> 7) * np.uint8(0xFF), 8, picked)
        chosen = choose(nibbles.bits >= 8, signs, picked)
        if nibbles.shadow is not None:
            chosen = derive(chosen.bits, 8, chosen, nibbles)
        return join(chosen, 8)

    return execute


@INSTRUCTIONS.add("mov", operands="dv")
def move(instruction: Instruction) -> Execute:
    """It also packs a list into a register, or unpacks one, the lowest bits first."""
    width, parts, sources = instruction.type().width, instruction.length(0), instruction.length(1)
    instruction.require(1 in (parts, sources) and width % (parts * sources) == 0)
    fit = renaming(lambda warp, register: resize(register, width))

    def execute(warp: Warp, source: Value | list[Value]) -> Value | list[Value]:
        if isinstance(source, list):
            pieces = (resize(register, width // sources) for register in source)
            source = join(arrange(lambda *lanes: np.stack(lanes, -1), *pieces), width // sources)
        if parts == 1:
            return fit(warp, source)  # type: ignore[no-any-return]
        whole = split(resize(source, width), width // parts, parts)
        return [whole[:, part] for part in range(parts)]

    return execute
