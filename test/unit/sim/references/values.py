"""Typed arrays for the rows, and the number formats that the references round to.

Whatever its element type, an array holds floats as float64 and integers as signed int64.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np


@dataclass(frozen=True)
class FloatFormat:
    """A binary float type. One without infinities overflows to NaN."""

    width: int
    mantissa_bits: int
    min_exponent: int
    largest: float
    has_infinity: bool = True


FORMATS = {
    "f32": FloatFormat(32, 23, -126, (2 - 2.0**-23) * 2.0**127),
    "bf16": FloatFormat(16, 7, -126, (2 - 2.0**-7) * 2.0**127),
    "f16": FloatFormat(16, 10, -14, 65504.0),
    "f8E5M2": FloatFormat(8, 2, -14, 57344.0),
    "f8E4M3FN": FloatFormat(8, 3, -6, 448.0, has_infinity=False),
}

FLOATS = [0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, -2.7, 3, 1e-3, 0.49999997, 300, -65520, 3e38]  # fmt: skip
FLOATS += [np.inf, -np.inf, np.nan]
"""Both zeros, ties for rounding, values that overflow narrow types, and the special values."""


@dataclass(frozen=True)
class Operand:
    """An input of a row's kernel, or what an output must be. Shape () makes it a scalar."""

    element: str
    values: np.ndarray
    undefined: np.ndarray | bool = False
    """The positions of an output that the op leaves undefined."""
    accepts: Callable[[np.ndarray], bool] | None = None
    """Judges an output that the op's definition leaves open, in place of `values`."""
    space: str | None = None
    tiling: str | None = None

    def undefined_where(self, where):
        return replace(self, undefined=np.broadcast_to(where, self.values.shape))

    def in_space(self, space):
        return replace(self, space=space)

    def tiled(self, tiling):
        return replace(self, tiling=tiling)


def width_of(element):
    return FORMATS[element].width if element in FORMATS else int(element[1:])


def round_to(element, values, towards_zero=False):
    """Returns the values rounded once to a float type: to nearest even, or towards zero."""
    format, values = FORMATS[element], np.asarray(values, np.float64)
    exponent = np.maximum(np.frexp(values)[1] - 1, format.min_exponent)
    spacing = np.ldexp(1.0, exponent - format.mantissa_bits)
    rounded = (np.trunc if towards_zero else np.rint)(values / spacing) * spacing
    too_large = np.inf if format.has_infinity else np.nan
    if towards_zero:
        too_large = np.where(np.isinf(values), too_large, format.largest)
    return np.where(np.abs(rounded) > format.largest, np.copysign(too_large, values), rounded)


def unsigned(values, width):
    return np.asarray(values) % (1 << width)


def signed(values, width):
    """Returns the low `width` bits of integers, read as two's complement."""
    half = 1 << (width - 1)
    return np.asarray((np.asarray(values) + half) % (2 * half) - half).astype(np.int64)


def typed(element, values):
    """Returns an operand whose values are rounded or wrapped to the element type."""
    if element in FORMATS:
        return Operand(element, round_to(element, values))
    if element == "i1":
        return Operand(element, np.asarray(values).astype(np.int64))
    return Operand(element, signed(values, width_of(element)))


f32, bf16 = partial(typed, "f32"), partial(typed, "bf16")
i32, i16, i8, mask = (partial(typed, element) for element in ("i32", "i16", "i8", "i1"))


def satisfying(element, shape, accepts):
    """Returns an output that is right if `accepts` says so."""
    return replace(typed(element, np.zeros(shape, np.int64)), accepts=accepts)


def edge_values(element):
    """Returns the values of a type at which arithmetic most often goes wrong, as a 1-D array."""
    if element in FORMATS:
        return round_to(element, FLOATS)
    width = width_of(element)
    top = 1 << (width - 1)
    values = [0, 1, -1, 2, -2, 3, -3, 7, -7, 12, 100, -100, width - 1, width, top - 1, -top]
    return signed([*values, top // 3, -top // 5], width)


def edge_pairs(element):
    """Returns two square arrays that hold every pair of edge values."""
    return np.meshgrid(edge_values(element), edge_values(element))


def numbered(*shape):
    """Returns 10, 11, 12, ... in row-major order, so that a misplaced element shows."""
    return np.arange(10, 10 + np.prod(shape, dtype=int)).reshape(shape)


def noise(*shape, seed=0, limit=8):
    """Returns small integers of both signs, whose float sums are exact in any order."""
    return np.random.default_rng(seed).integers(-limit, limit, shape)


def per_element(function, *arrays):
    """Applies a function of Python numbers, whose integers cannot overflow."""
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def f32_bits(values):
    return np.asarray(values, np.float32).view(np.uint32).astype(np.int64)


def split_bits(values, width, parts):
    """Returns each integer's fields of `width` bits along a new last axis, lowest first."""
    return signed(np.asarray(values)[..., None] >> (width * np.arange(parts)), width)
