"""Scalars and vectors, with a record of which of their bits are undefined.

A value's *shadow* has one `uint64` for each element. Its low half marks the undefined bits (all or
none, for a 64-bit element), and its high half numbers the place that they came from. It is zero
where the element is defined, and a value that is defined throughout has no shadow at all.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from mosaic_opt.sim.elements import Array, Element, storage

SHADOW = np.uint64
BITS, ORIGIN = SHADOW(0xFFFFFFFF), SHADOW(0xFFFFFFFF << 32)


class Value:
    """Never changed once made, so values may share arrays."""

    __slots__ = ("bits", "shadow")

    def __init__(self, bits: Array, shadow: Array | None = None) -> None:
        self.bits, self.shadow = bits, shadow

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bits.shape  # type: ignore[no-any-return]

    def move(self, arrange: Callable[[Array], Array]) -> "Value":
        """Applies a function that picks, copies or reorders elements."""
        return Value(arrange(self.bits), None if self.shadow is None else arrange(self.shadow))

    def reshape(self, shape: tuple[int, ...]) -> "Value":
        return self.move(lambda array: array.reshape(shape))

    def broadcast(self, shape: tuple[int, ...]) -> "Value":
        return (
            self if self.shape == shape else self.move(lambda array: np.broadcast_to(array, shape))
        )

    def __getitem__(self, index: object) -> "Value":
        return self.move(lambda array: array[index])

    def undefined_bits(self) -> Array:
        return SHADOW(0) if self.shadow is None else self.shadow & BITS

    def full_shadow(self) -> Array:
        return np.zeros(self.shape, SHADOW) if self.shadow is None else self.shadow


def checked(bits: Array, shadow: Array | None) -> Value:
    """A value that drops its shadow if nothing is undefined, which keeps later ops fast."""
    return Value(bits, shadow if shadow is not None and shadow.any() else None)


def arrange(function: Callable[..., Array], *values: Value) -> Value:
    """`Value.move` for several sources."""
    bits = function(*(value.bits for value in values))
    if all(value.shadow is None for value in values):
        return Value(bits)
    return checked(bits, function(*(value.full_shadow() for value in values)))


def choose(condition: Array, chosen: Value, other: Value) -> Value:
    return arrange(lambda a, b: np.where(condition, a, b), chosen, other)


def placed(found: Value, where: Array | tuple[int | slice, ...], elsewhere: Value) -> Value:
    """Puts elements at the positions that a mask or an index picks."""

    def put(new: Array, old: Array) -> Array:
        result = old.copy()
        result[where] = new
        return result

    return arrange(put, found, elsewhere)


def all_bits(width: int) -> Array:
    return SHADOW((1 << min(width, 32)) - 1)


def with_bits(shadow: Array, undefined: Array) -> Array:
    """The shadow that has these undefined bits, and the origins of `shadow`."""
    return np.where(undefined, shadow & ORIGIN | undefined, SHADOW(0))


def spread(shadow: Array | None, width: int) -> Array | None:
    """The shadow of a result in which any undefined bit spoils its whole element."""
    if shadow is None:
        return None
    return np.where(shadow, shadow & ORIGIN | all_bits(width), SHADOW(0))


def worst(*values: Value) -> Array | None:
    """For each element, the shadow of an operand that is undefined there."""
    shadows = [value.shadow for value in values if value.shadow is not None]
    return reduce(np.maximum, shadows) if shadows else None


def derived(bits: Array, width: int, *operands: Value) -> Value:
    """The result of elementwise arithmetic."""
    for operand in operands:
        if operand.shadow is not None:
            return Value(bits, spread(np.broadcast_to(worst(*operands), bits.shape), width))  # type: ignore[arg-type]
    return Value(bits)


def add(element: Element, a: Value, b: Value) -> Value:
    """Returns the elementwise sum of two values of one element type."""
    total = element.number(a.bits) + element.number(b.bits)
    return derived(element.bits(total), element.width, a, b)


def join(parts: Value, width: int) -> Value:
    """Makes one element of those along the last axis, each `width` bits wide, lowest first."""
    count = parts.shape[-1]
    if count == 1:
        return parts[..., 0]
    wide, shifts = storage(width * count), np.arange(count, dtype=np.uint8) * np.uint8(width)
    bits = np.bitwise_or.reduce(parts.bits.astype(wide) << shifts, axis=-1)
    if parts.shadow is None:
        return Value(bits)
    if width * count > 32:
        return Value(bits, spread(parts.shadow.max(axis=-1), 64))
    undefined = np.bitwise_or.reduce((parts.shadow & BITS) << shifts, axis=-1)
    return Value(bits, parts.shadow.max(axis=-1) & ORIGIN | undefined)


def split(whole: Value, width: int, count: int) -> Value:
    """The inverse of `join`."""
    whole = whole[..., np.newaxis]
    if count == 1:
        return whole
    shifts = np.arange(count, dtype=np.uint8) * np.uint8(width)
    bits = (whole.bits >> shifts & (1 << width) - 1).astype(storage(width))
    if whole.shadow is None:
        return Value(bits)
    if width * count > 32:
        return Value(bits, spread(np.broadcast_to(whole.shadow, bits.shape), width))
    return checked(bits, with_bits(whole.shadow, whole.shadow >> shifts & all_bits(width)))


def regroup(value: Value, width: int, new_width: int, axis: int) -> Value:
    """The same bits in elements of another width, split or joined along a negative axis."""
    if width == new_width:
        return value
    value = value.move(lambda array: np.moveaxis(array, axis, -1))
    leading = value.shape[:-1]
    if new_width < width:
        value = split(value, new_width, width // new_width).reshape((*leading, -1))
    else:
        value = join(value.reshape((*leading, -1, new_width // width)), width)
    return value.move(lambda array: np.moveaxis(array, -1, axis))
