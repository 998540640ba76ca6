"""Constants, selection, and arithmetic on integers, where definedness is tracked bit by bit."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mosaic_opt.core.ir import constant_bits
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import I1, Array, Element
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.values import (
    SHADOW,
    Value,
    all_bits,
    checked,
    choose,
    derived,
    spread,
    with_bits,
    worst,
)


@runs("arith.constant")
def constant(op: Op) -> Compute:
    raw = constant_bits(op.source.attributes["value"])
    expect(raw, "holds its elements in a form that cannot be simulated")
    bits = np.frombuffer(raw, np.uint64).astype(op.result.element.storage)
    shape = op.result.shape
    value = Value(
        bits.reshape(shape) if bits.size == op.result.size else np.broadcast_to(bits[0], shape)
    )
    return lambda: value


@runs("ub.poison")
def poison(op: Op) -> Compute:
    expect(not isinstance(op.source.result.type, ir.MemRefType), "of a memref cannot be simulated")
    origin = op.origin("the result")
    return lambda: op.poison.fill(op.result.shape, op.result.element.width, origin)


@runs("arith.select")
def select(op: Op) -> Compute:
    width = op.result.element.width

    def compute(condition: Value, chosen: Any, other: Any) -> Any:
        if not isinstance(chosen, Value):
            return chosen if op.mask(condition, "the choice of a memref") else other
        if not condition.shape and condition.shadow is None:
            return chosen if condition.bits else other
        result = choose(condition.bits.view(np.bool_), chosen, other)
        if condition.shadow is None:
            return result
        matters = (chosen.bits != other.bits) | (chosen.full_shadow() | other.full_shadow() != 0)
        spoiled = matters & (condition.shadow != 0)
        return checked(
            result.bits, np.where(spoiled, spread(condition.shadow, width), result.full_shadow())
        )

    return compute


def _bitwise(
    function: Callable[..., Array], undefined: Callable[..., Array]
) -> Callable[[Op], Compute]:
    """`undefined` gives the result's undefined bits from each operand's bits and undefined bits."""

    def rule(op: Op) -> Compute:
        element = op.result.element

        def compute(a: Value, b: Value) -> Value:
            bits = element.bits(function(a.bits, b.bits))
            if (a.shadow is None and b.shadow is None) or element.width > 32:
                return derived(bits, element.width, a, b)
            mask = undefined(
                a.bits.astype(SHADOW), a.undefined_bits(), b.bits.astype(SHADOW), b.undefined_bits()
            )
            return checked(bits, with_bits(worst(a, b), mask & all_bits(element.width)))

        return compute

    return rule


def _carried(_a: Array, undefined_a: Array, _b: Array, undefined_b: Array) -> Array:
    """A carry spoils every bit above the lowest undefined one."""
    either = undefined_a | undefined_b
    return either | ~either + SHADOW(1)


def _multiplied(a: Array, undefined_a: Array, b: Array, undefined_b: Array) -> Array:
    by_zero = ((a | undefined_a) == 0) | ((b | undefined_b) == 0)
    return np.where(by_zero, SHADOW(0), _carried(a, undefined_a, b, undefined_b))


runs("arith.andi")(_bitwise(operator.and_, lambda a, ua, b, ub: (ua | ub) & (a | ua) & (b | ub)))
runs("arith.ori")(_bitwise(operator.or_, lambda a, ua, b, ub: (ua | ub) & (~a | ua) & (~b | ub)))
runs("arith.xori")(_bitwise(operator.xor, lambda a, ua, b, ub: ua | ub))
runs("arith.addi")(_bitwise(operator.add, _carried))
runs("arith.subi")(_bitwise(operator.sub, _carried))
runs("arith.muli")(_bitwise(operator.mul, _multiplied))


@runs("arith.shli", "arith.shrui", "arith.shrsi")
def shift(op: Op) -> Compute:
    """As in XLA, an amount is unsigned, and one of the whole width or more shifts every bit out."""
    element = op.result.element

    def move(bits: Array, amount: Array) -> Array:
        if op.name == "arith.shrsi":
            return element.bits(element.signed(bits) >> amount.astype(np.int8))
        return element.bits(bits << amount if op.name == "arith.shli" else bits >> amount)

    def compute(value: Value, amount: Value) -> Value:
        places = np.minimum(amount.bits, element.width)
        bits = move(value.bits, places)
        if value.shadow is None or element.width > 32:
            result = derived(bits, element.width, value)
        else:
            undefined = move(value.undefined_bits().astype(element.storage), places).astype(SHADOW)
            result = checked(bits, with_bits(value.shadow, undefined))
        if amount.shadow is None:
            return result
        return choose(amount.shadow == 0, result, derived(bits, element.width, amount))

    return compute


def _towards_zero(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


_DIVISIONS: dict[str, Callable[[Array, Array], Array]] = {
    "div": _towards_zero,
    "rem": np.fmod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: a // b + (a % b != 0),
}


def reader(element: Element, signed: bool) -> Callable[[Array], Array]:
    return element.signed if signed else lambda bits: bits


@runs(
    *(f"arith.{name}{sign}i" for name in _DIVISIONS for sign in "su" if name + sign != "floordivu")
)
def divide(op: Op) -> Compute:
    element, origin = op.result.element, op.origin("a division by zero")
    read, function = reader(element, op.name.endswith("si")), _DIVISIONS[op.name[6:-2]]

    def compute(a: Value, b: Value) -> Value:
        valid = b.bits != 0
        bits = element.bits(function(read(a.bits), read(np.where(valid, b.bits, 1))))
        result = derived(bits, element.width, a, b)
        return op.poison.keep(valid | (b.full_shadow() != 0), result, element.width, origin)

    return compute


@runs("arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui")
def extreme(op: Op) -> Compute:
    element = op.result.element
    read = reader(element, op.name.endswith("si"))
    function = np.maximum if "max" in op.name else np.minimum
    return lambda a, b: derived(
        element.bits(function(read(a.bits), read(b.bits))), element.width, a, b
    )


@runs("arith.cmpi")
def compare(op: Op) -> Compute:
    predicate = op.attribute("predicate")
    orders = (operator.lt, operator.le, operator.gt, operator.ge)
    function = (operator.eq, operator.ne, *orders, *orders)[predicate]
    read = reader(op.operands[0].element, 2 <= predicate < 6)
    return lambda a, b: derived(I1.bits(function(read(a.bits), read(b.bits))), 1, a, b)


@runs("arith.mulsi_extended", "arith.mului_extended", "arith.addui_extended")
def extended(op: Op) -> Compute:
    low, high = (result.element for result in op.results)
    read = reader(low, "si_" in op.name)
    function = operator.add if "add" in op.name else operator.mul

    def compute(a: Value, b: Value) -> tuple[Value, Value]:
        exact = function(*(np.asarray(read(each.bits)).astype(object) for each in (a, b)))
        halves = (low, exact), (high, exact >> low.width)
        first, second = (
            derived(to.bits(np.asarray(half & (1 << to.width) - 1, np.uint64)), to.width, a, b)
            for to, half in halves
        )
        return first, second

    return compute


def _leading_zeros(element: Element, bits: Array) -> Array:
    for places in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> places if places < element.width else bits
    return element.width - np.bitwise_count(bits)


_COUNTS: dict[str, Callable[[Element, Array], Array]] = {
    "math.absi": lambda element, bits: np.abs(element.signed(bits)),
    "math.ctpop": lambda element, bits: np.bitwise_count(bits),
    "math.ctlz": _leading_zeros,
    "math.cttz": lambda element, bits: np.bitwise_count(element.bits(~bits & bits - 1)),
}


@runs(*_COUNTS)
def count_bits(op: Op) -> Compute:
    element, function = op.result.element, _COUNTS[op.name]
    return lambda a: derived(element.bits(function(element, a.bits)), element.width, a)


@runs("math.ipowi")
def power(op: Op) -> Compute:
    element = op.result.element

    def compute(a: Value, b: Value) -> Value:
        base, exponent = element.signed(a.bits), element.signed(b.bits)
        bits = element.bits(np.power(a.bits, np.where(exponent < 0, b.bits & 1, b.bits)))
        return derived(np.where((exponent < 0) & (np.abs(base) != 1), 0, bits), element.width, a, b)

    return compute


@runs("tpu.assume_multiple")
def assume_multiple(op: Op) -> Compute:
    multiple, element = op.attribute("multiple") % (1 << 32), op.result.element

    def compute(value: Value) -> Value:
        number = int(element.signed(value.bits))
        if value.shadow is None and number % multiple:
            raise Fault(f"promises a multiple of {multiple}, but the value is {number}")
        return value

    return compute
