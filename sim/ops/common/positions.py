"""Vectors that are made from their elements' positions, and bitcasts, which renumber them."""

from collections.abc import Sequence

import numpy as np

from mosaic_opt.sim.elements import I1, Array, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute
from mosaic_opt.sim.values import Value, regroup


def positions(shape: Sequence[int], dims: Sequence[int]) -> Array:
    """Returns each element's row-major position over `dims`, in an array that broadcasts to shape.

    >>> positions((2, 3), [1]).tolist(), positions((2, 3), [1, 0]).tolist()
    ([[0, 1, 2]], [[0, 2, 4], [1, 3, 5]])
    """
    grids = np.indices(shape, sparse=True)
    position = np.zeros((), np.int64)
    for dim in dims:
        position = position * shape[dim] + grids[dim]
    return position


def iota(type: Type, dims: Sequence[int]) -> Compute:
    """Returns the compute of a vector that counts along `dims`."""
    value = Value(type.element.bits(positions(type.shape, dims))).broadcast(type.shape)
    return lambda frame: value


def box_mask(shape: tuple[int, ...], low: Sequence[int], high: Sequence[int]) -> Value:
    """Returns a mask that is true where `low <= index < high`, in as many leading dimensions."""
    inside = np.ones(shape, np.bool_)
    for grid, first, end in zip(np.indices(shape, sparse=True), low, high, strict=False):
        inside &= (first <= grid) & (grid < end)
    return Value(I1.bits(inside))


def expect_dividing_widths(a: int, b: int) -> None:
    expect(max(a, b) % min(a, b) == 0, "needs widths of which one divides the other")


def bitcast_along(axis: int, source: Type, result: Type) -> Compute:
    """Returns the compute that splits or joins elements along a negative axis."""
    width, new_width = source.element.width, result.element.width
    expect_dividing_widths(width, new_width)
    return lambda frame, value: regroup(value, width, new_width, axis)
