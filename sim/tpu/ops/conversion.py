"""Conversions between element types."""

from collections.abc import Callable

import numpy as np

from mosaic_opt.sim.elements import F32, Array, Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.tpu.ops.integer import reader
from mosaic_opt.sim.values import (
    SHADOW,
    Value,
    arrange,
    checked,
    derived,
    join,
    split,
    with_bits,
)

_ARITH_MODES = ("to_nearest_even", "downward", "upward", "towards_zero", "to_nearest_away")


def _neighbours(exact: Array, to: Element) -> tuple[Array, Array]:
    """The bits of the floats next to `exact`: the one nearer to zero, and the one further."""
    nearest = to.bits(exact)
    too_far = ~(np.abs(to.number(nearest)) <= np.abs(exact)) & np.isfinite(exact)
    inner = np.where(too_far, nearest - 1, nearest)
    is_exact = (to.number(inner) == exact) | ~np.isfinite(exact)
    return inner, np.where(is_exact, inner, inner + 1)


def _to_float(exact: Array, to: Element, mode: str) -> Array:
    if mode == "to_nearest_even":
        return to.bits(exact)
    inner, outer = _neighbours(exact, to)
    if mode == "to_nearest_away":
        middle = (to.number(inner).astype(np.float64) + to.number(outer)) / 2
        return np.where(exact == middle, outer, to.bits(exact))
    away = {"towards_zero": False, "upward": exact > 0, "downward": exact < 0}[mode]
    return np.where(away, outer, inner)


def _to_integer(number: Array, to: Element, mode: str, signed: bool) -> Array:
    """Saturates, and takes NaN to 0, as JAX does."""
    whole = (np.rint if mode == "to_nearest_even" else np.trunc)(number).astype(np.float64)
    low, limit = (-(1 << to.width - 1), 1 << to.width - 1) if signed else (0, 1 << to.width)
    wide = np.int64 if signed else np.uint64
    inside = np.where((whole < limit) & (whole >= low), whole, 0).astype(wide)
    return to.bits(
        np.where(whole >= limit, wide(limit - 1), np.where(whole < low, wide(low), inside))
    )


def converter(
    source: Element, to: Element, signed: bool = True, mode: str = "to_nearest_even"
) -> Callable[[Value], Value]:
    """`signed` is about whichever side is an integer."""
    read = source.number if source.float_type else reader(source, signed)

    def convert(value: Value) -> Value:
        number = read(value.bits)
        if to.float_type:
            exact = number if source.float_type else number.astype(np.float64)
            return derived(_to_float(exact, to, mode), to.width, value)
        if source.float_type:
            return derived(_to_integer(number, to, mode, signed), to.width, value)
        if value.shadow is None or max(source.width, to.width) > 32:
            return derived(to.bits(number), to.width, value)
        undefined = to.bits(read(value.undefined_bits().astype(source.storage))).astype(SHADOW)
        return checked(to.bits(number), with_bits(value.shadow, undefined))

    return convert


@runs(
    *(f"arith.{name}" for name in ("extsi", "extui", "trunci", "index_cast", "index_castui")),
    *(
        f"{dialect}.{name}"
        for dialect in ("arith", "tpu")
        for name in ("extf", "truncf", "sitofp", "uitofp", "fptosi", "fptoui")
    ),
)
def convert(op: Op) -> Compute:
    default = 3 if op.name.startswith("arith.fpto") else 0
    mode = op.attribute("rounding_mode") or _ARITH_MODES[op.attribute("roundingmode", default)]
    return converter(op.operands[0].element, op.result.element, "ui" not in op.name, mode)


@runs("tpu.stochastic_convert", "tpu.stochastic_convert_elementwise")
def stochastic_convert(op: Op) -> Compute:
    to, result = op.attribute("dst_type", op.result.element), op.result.element

    def compute(value: Value, random: Value) -> Value:
        exact = F32.number(value.bits).astype(np.float64)
        if to.float_type:
            inner, outer = _neighbours(exact, to)
            near, far = (to.number(bits).astype(np.float64) for bits in (inner, outer))
        else:
            near = np.trunc(exact)
            far = near + np.sign(exact)
            inner, outer = (_to_integer(each, to, "towards_zero", True) for each in (near, far))
        goes_out = random.bits / 2.0**32 < (exact - near) / (far - near)
        bits: Array = np.where(goes_out, outer, inner)
        return derived(bits.astype(result.storage), result.width, value, random)

    return compute


@runs("tpu.pack_elementwise")
def pack_elementwise(op: Op) -> Compute:
    field, word = op.attribute("target_type"), op.result.element
    expect(word.width % field.width == 0, "needs fields that fill the word")
    narrow = converter(op.operands[0].element, field)
    stack = lambda *arrays: np.stack(arrays, axis=-1)  # noqa: E731
    return lambda *sources: join(arrange(stack, *map(narrow, sources)), field.width)


@runs("tpu.unpack_elementwise")
def unpack_elementwise(op: Op) -> Compute:
    field, index = op.attribute("source_type"), op.attribute("index")
    count, widen = op.operands[0].element.width // field.width, converter(field, op.result.element)
    return lambda words: widen(split(words, field.width, count)[..., index])
