"""Scalars and vectors, with a record of which of their bits are undefined.

A value's *shadow* has one `uint64` for each element. Its low half marks the undefined bits (all or
none, for a 64-bit element). Its high half is the number of their *origin*, which `Poison` can
explain. It is zero where the element is defined, and a value that is defined throughout has no
shadow at all.

Here the second of two bytes is undefined, from origin 7. Joined, they make a word whose upper byte
alone is undefined, and arithmetic on that word spoils all of it:

>>> pair = Value(np.array([0x12, 0], np.uint8), np.array([0, 7 << 32 | 0xFF], SHADOW))
>>> word = join(pair, 8)
>>> hex(word.bits), hex(word.shadow)
('0x12', '0x70000ff00')
>>> hex(derive(word.bits // 3, 16, word).shadow)
'0x70000ffff'
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from mosaic_opt.sim.elements import Array, Element, storage

SHADOW = np.uint64
TRACKED_WIDTH = 32
"""The widest element whose bits are tracked one by one. It is also where an origin starts."""
BITS = SHADOW((1 << TRACKED_WIDTH) - 1)
"""The half of a shadow that marks undefined bits."""
ORIGIN = ~BITS
"""The half of a shadow that numbers the origin."""


class Value:
    """The bits of a scalar or a vector, and its shadow, which has the same shape.

    A value is never changed once it is made, so values may share arrays.
    """

    __slots__ = ("bits", "shadow")

    def __init__(self, bits: Array, shadow: Array | None = None) -> None:
        self.bits = bits
        self.shadow = shadow

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bits.shape  # type: ignore[no-any-return]

    def peek(self) -> "Value":
        """Returns the same, for a look that is none of the kernel's and so can be no fault."""
        return self

    def move(self, function: Callable[[Array], Array]) -> "Value":
        """Applies a function that picks, copies or reorders elements, to the bits and shadow."""
        return Value(function(self.bits), None if self.shadow is None else function(self.shadow))

    def reshape(self, shape: tuple[int, ...]) -> "Value":
        return self.move(lambda array: array.reshape(shape))

    def broadcast(self, shape: tuple[int, ...]) -> "Value":
        if self.shape == shape:
            return self
        return self.move(lambda array: repeated(array, shape))

    def __getitem__(self, index: object) -> "Value":
        return self.move(lambda array: array[index])

    def undefined_bits(self) -> Array:
        """Returns the mask of each element's undefined bits, or one 0 for all of them."""
        return SHADOW(0) if self.shadow is None else self.shadow & BITS

    def full_shadow(self) -> Array:
        """Returns the shadow as an array, even if nothing is undefined."""
        return np.zeros(self.shape, SHADOW) if self.shadow is None else self.shadow


def make_value(bits: Array, shadow: Array | None) -> Value:
    """Returns a value that has no shadow if nothing is undefined, which keeps later ops fast."""
    return Value(bits, shadow if shadow is not None and shadow.any() else None)


# Moving elements. Each takes its shadow along.


def arrange(function: Callable[..., Array], *values: Value) -> Value:
    """Is `Value.move` for a function of several arrays."""
    bits = function(*(value.bits for value in values))
    if all(value.shadow is None for value in values):
        return Value(bits)
    return make_value(bits, function(*(value.full_shadow() for value in values)))


def choose(condition: Array, chosen: Value, other: Value) -> Value:
    """Returns `chosen` where the condition is true, and `other` elsewhere."""
    return arrange(lambda a, b: np.where(condition, a, b), chosen, other)


def place(part: Value, where: Array | tuple[int | slice, ...], whole: Value) -> Value:
    """Returns a copy of `whole`, with `part` at the positions that a mask or an index picks."""

    def put(new: Array, old: Array) -> Array:
        result = old.copy()
        result[where] = new
        return result

    return arrange(put, part, whole)


# The shadows of computed results.


def all_bits(width: int) -> Array:
    """Returns the low half of the shadow of an element that is wholly undefined."""
    return SHADOW((1 << min(width, TRACKED_WIDTH)) - 1)


def with_bits(shadow: Array, undefined: Array) -> Array:
    """Returns the shadow that has these undefined bits, and the origins of `shadow`."""
    return np.where(undefined, (shadow & ORIGIN) | undefined, SHADOW(0))


def spread(shadow: Array | None, width: int) -> Array | None:
    """Returns the shadow of a result in which any undefined bit spoils its whole element."""
    if shadow is None:
        return None
    return np.where(shadow, (shadow & ORIGIN) | all_bits(width), SHADOW(0))


def worst_shadow(*values: Value) -> Array:
    """Returns, for each element, the shadow of a value that is undefined there.

    At least one of the values must have a shadow.
    """
    return reduce(np.maximum, [value.shadow for value in values if value.shadow is not None])


def repeated(array: Array, shape: tuple[int, ...]) -> Array:
    """Is `np.broadcast_to`, in a fifth of its time for the arrays that kernels broadcast most."""
    array = np.asarray(array)
    if array.shape == shape:
        return array
    if array.ndim not in (0, len(shape)) or not array.flags.c_contiguous or not array.size:
        return np.broadcast_to(array, shape)
    strides = [0] * len(shape)
    for dim, size in enumerate(array.shape):
        if size == shape[dim]:
            strides[dim] = array.strides[dim]
        elif size != 1:
            return np.broadcast_to(array, shape)  # It says what is wrong.
    view = np.ndarray(shape, array.dtype, array, strides=strides)
    view.flags.writeable = False
    return view


def without_repeats(array: Array) -> Array:
    """Undoes a broadcast, so that what is computed from the array is computed once."""
    if all(array.strides):
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def derive(bits: Array, width: int, *operands: Value) -> Value:
    """Returns the result of elementwise arithmetic, which is undefined wherever an operand is."""
    for operand in operands:
        if operand.shadow is not None:
            shadow = np.broadcast_to(worst_shadow(*operands), bits.shape)
            return Value(bits, spread(shadow, width))
    return Value(bits)


def add(element: Element, a: Value, b: Value) -> Value:
    """Returns the elementwise sum of two values of one element type."""
    total = element.number(a.bits) + element.number(b.bits)
    return derive(element.bits(total), element.width, a, b)


# The same bits, in elements of another width.


def join(parts: Value, width: int) -> Value:
    """Makes one element of each `count` that are `width` bits wide: (..., count) -> (...).

    The first part gives the lowest bits.
    """
    count = parts.shape[-1]
    if count == 1:
        return parts[..., 0]
    shifts = np.arange(count, dtype=np.uint8) * np.uint8(width)
    bits = np.bitwise_or.reduce(parts.bits.astype(storage(width * count)) << shifts, axis=-1)
    if parts.shadow is None:
        return Value(bits)
    worst = parts.shadow.max(axis=-1)
    if width * count > TRACKED_WIDTH:
        return Value(bits, spread(worst, width * count))
    undefined = np.bitwise_or.reduce((parts.shadow & BITS) << shifts, axis=-1)
    return Value(bits, (worst & ORIGIN) | undefined)


def split(whole: Value, width: int, count: int) -> Value:
    """Cuts each element into `count` that are `width` bits wide: (...) -> (..., count)."""
    whole = whole[..., np.newaxis]
    if count == 1:
        return whole
    shifts = np.arange(count, dtype=np.uint8) * np.uint8(width)
    bits = ((whole.bits >> shifts) & ((1 << width) - 1)).astype(storage(width))
    if whole.shadow is None:
        return Value(bits)
    if width * count > TRACKED_WIDTH:
        return Value(bits, spread(np.broadcast_to(whole.shadow, bits.shape), width))
    return make_value(bits, with_bits(whole.shadow, (whole.shadow >> shifts) & all_bits(width)))


def regroup(value: Value, width: int, new_width: int, axis: int) -> Value:
    """Returns the same bits in elements of another width, split or joined along a negative axis."""
    if width == new_width:
        return value
    value = value.move(lambda array: np.moveaxis(array, axis, -1))
    leading = value.shape[:-1]
    if new_width < width:
        value = split(value, new_width, width // new_width).reshape((*leading, -1))
    else:
        value = join(value.reshape((*leading, -1, new_width // width)), width)
    return value.move(lambda array: np.moveaxis(array, -1, axis))
