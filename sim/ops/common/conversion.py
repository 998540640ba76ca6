"""Converting between element types, in each of the ways to round."""

from collections.abc import Callable

import numpy as np

from mosaic_opt.mlir.dialects.arith import RoundingMode
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.values import SHADOW, TRACKED_WIDTH, Value, derive, make_value, with_bits


def converter(
    source: Element,
    target: Element,
    *,
    signed: bool = True,
    mode: RoundingMode = RoundingMode.to_nearest_even,
) -> Callable[[Value], Value]:
    """Returns the function that converts a value. `signed` is about whichever side is an integer.

    A float that no integer of the target is near saturates, and NaN gives 0.
    """
    read = source.reader(signed)

    def convert(value: Value) -> Value:
        number = read(value.bits)
        if target.float_type:
            exact = number if source.float_type else number.astype(np.float64)
            return derive(_to_float(exact, target, mode), target.width, value)
        if source.float_type:
            return derive(to_integer(number, target, mode, signed), target.width, value)
        if value.shadow is None or max(source.width, target.width) > TRACKED_WIDTH:
            return derive(target.bits(number), target.width, value)
        # The mask of undefined bits is extended or cut just as the integer is.
        undefined = target.bits(read(value.undefined_bits().astype(source.storage)))
        return make_value(target.bits(number), with_bits(value.shadow, undefined.astype(SHADOW)))

    return convert


def neighbours(exact: Array, target: Element) -> tuple[Array, Array]:
    """Returns the bits of the floats on each side of `exact`: the one nearer to zero first.

    A float's bits count up with its magnitude, so the neighbours differ by 1, or by 0 if the target
    holds the number exactly.

    >>> from mosaic_opt.sim.elements import float_element
    >>> F16 = float_element(np.float16)
    >>> [F16.number(bits).tolist() for bits in neighbours(np.array([-2049.0, 3.0]), F16)]
    [[-2048.0, 3.0], [-2050.0, 3.0]]
    """
    nearest = target.bits(exact)
    # The comparison is negated since an overflow gives NaN in a type with no infinity.
    too_far = ~(np.abs(target.number(nearest)) <= np.abs(exact)) & np.isfinite(exact)
    inner = np.where(too_far, nearest - 1, nearest)
    is_exact = (target.number(inner) == exact) | ~np.isfinite(exact)
    return inner, np.where(is_exact, inner, inner + 1)


def _to_float(exact: Array, target: Element, mode: RoundingMode) -> Array:
    if mode == RoundingMode.to_nearest_even:
        return target.bits(exact)
    inner, outer = neighbours(exact, target)
    if mode == RoundingMode.to_nearest_away:
        middle = (target.number(inner).astype(np.float64) + target.number(outer)) / 2
        return np.where(exact == middle, outer, target.bits(exact))
    if mode == RoundingMode.upward:
        return np.where(exact > 0, outer, inner)
    if mode == RoundingMode.downward:
        return np.where(exact < 0, outer, inner)
    return inner


def integer_range(element: Element, signed: bool) -> tuple[int, int]:
    """Returns the least integer of a type, and the one after the greatest."""
    if signed:
        return -(1 << (element.width - 1)), 1 << (element.width - 1)
    return 0, 1 << element.width


def to_integer(number: Array, target: Element, mode: RoundingMode, signed: bool) -> Array:
    """Returns the bits of floats rounded to nearest even or toward zero. They saturate."""
    round_to_whole = np.rint if mode == RoundingMode.to_nearest_even else np.trunc
    whole = round_to_whole(number).astype(np.float64)
    low, limit = integer_range(target, signed)
    wide = np.int64 if signed else np.uint64
    result = np.where((low <= whole) & (whole < limit), whole, 0).astype(wide)
    result = np.where(whole < low, wide(low), result)
    return target.bits(np.where(whole >= limit, wide(limit - 1), result))
