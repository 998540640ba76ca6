"""Where a view's elements are in its buffer.

Memory with no layout is row-major. Views of it keep their logical meaning, even where no strides
could express it, so a kernel computes the same before and after its memrefs are given layouts.

Here a 2x2 corner of a 3x4 array is flattened. Its addresses have no one stride, so the result is a
function of the index:

>>> corner = Strided.row_major(32, (3, 4)).shift((1, 2))
>>> corner
Strided(width=32, offset=6, strides=(4, 1))
>>> reshape(corner, (2, 2), (4,)).locate([np.arange(4)]).tolist()
[[6], [7], [10], [11]]
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple, Protocol

import numpy as np

from mosaic_opt.sim.elements import Array

Index = Sequence[Array]
"""One integer or array for each dimension. The arrays broadcast together."""

NOWHERE = -1
"""The address of padding that the buffer has no room for."""


class Placement(Protocol):
    """A map from indices to addresses. A backend adds one for each kind of layout that it has."""

    @property
    def width(self) -> int:
        """The bits in each of the pieces that an address counts."""

    def locate(self, index: Index) -> Array:
        """Returns the addresses of some elements, as an array of shape (*elements, pieces)."""

    def shift(self, start: Sequence[int]) -> "Placement":
        """Returns the placement of a slice that begins at `start`."""

    def round_up(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Returns a shape with the padding that this layout gives it."""


def as_single_pieces(addresses: Array) -> Array:
    """Adds the axis of pieces to the addresses of elements that are one piece each."""
    return np.asarray(addresses, np.int64)[..., np.newaxis]


class Strided(NamedTuple):
    """The placement with a fixed stride for each dimension. Accesses to it list no addresses."""

    width: int
    offset: int
    strides: tuple[int, ...]

    @classmethod
    def row_major(cls, width: int, shape: Sequence[int], offset: int = 0) -> "Strided":
        return cls(width, offset, _row_major_strides(shape))

    def address(self, index: Index) -> Array:
        return sum(map(mul, index, self.strides), self.offset)

    def locate(self, index: Index) -> Array:
        return as_single_pieces(self.address(index))

    def shift(self, start: Sequence[int]) -> "Strided":
        return Strided(self.width, self.address(start), self.strides)

    def round_up(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


@dataclass(frozen=True)
class Mapped:
    """The placement that any function gives. It is the slowest, and serves where no other does."""

    width: int
    function: Callable[[Index], Array]

    def locate(self, index: Index) -> Array:
        return self.function(index)

    def shift(self, start: Sequence[int]) -> "Mapped":
        def locate(index: Index) -> Array:
            return self.function([first + i for first, i in zip(start, index, strict=True)])

        return Mapped(self.width, locate)

    def round_up(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


def pad(placement: Placement, shape: Sequence[int]) -> Placement:
    """Returns a placement in which the indices beyond `shape` are `NOWHERE`."""

    def locate(index: Index) -> Array:
        clamped = [np.minimum(i, size - 1) for i, size in zip(index, shape, strict=True)]
        excess = sum(i - limit for i, limit in zip(index, clamped, strict=True))
        return np.where(as_single_pieces(excess) > 0, NOWHERE, placement.locate(clamped))

    return Mapped(placement.width, locate)


def reshape(placement: Placement, old: Sequence[int], new: Sequence[int]) -> Placement:
    """Returns the placement of the same elements, in row-major order, under a new shape."""
    if isinstance(placement, Strided) and (strided := _reshape_strides(placement, old, new)):
        return strided
    old_strides, new_strides = _row_major_strides(old), _row_major_strides(new)

    def locate(index: Index) -> Array:
        position = sum(map(mul, index, new_strides))
        return placement.locate(
            [position // stride % size for size, stride in zip(old, old_strides, strict=True)]
        )

    return Mapped(placement.width, locate)


def _reshape_strides(placement: Strided, old: Sequence[int], new: Sequence[int]) -> Strided | None:
    """Keeps strides where only dimensions of 1 come or go, or where the elements have no gaps."""
    sizes = [size for size in old if size != 1]
    strides = [stride for size, stride in zip(old, placement.strides, strict=True) if size != 1]
    if sizes == [size for size in new if size != 1]:
        remaining = iter(strides)
        new_strides = tuple(0 if size == 1 else next(remaining) for size in new)
        return placement._replace(strides=new_strides)
    if tuple(strides) == _row_major_strides(sizes):
        return Strided.row_major(placement.width, new, placement.offset)
    return None


def _row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
