"""Where a view's elements are in its buffer.

Memory with no layout is row-major. Views of it keep their logical meaning, even where no strides
could express it, so a kernel computes the same before and after its memrefs are tiled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import mul
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.sim.elements import Array

Index = Sequence[Array]
"""One integer or array for each dimension. The arrays broadcast together."""


def _one_piece(addresses: Array) -> Array:
    return np.asarray(addresses, np.int64)[..., np.newaxis]


class Strided(NamedTuple):
    width: int
    offset: int
    strides: tuple[int, ...]

    @classmethod
    def row_major(cls, width: int, shape: Sequence[int], offset: int = 0) -> "Strided":
        return cls(width, offset, tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape))))

    def address(self, index: Index) -> Array:
        return sum(map(mul, index, self.strides), self.offset)

    def locate(self, index: Index) -> Array:
        return _one_piece(self.address(index))


@dataclass(frozen=True)
class Tiled:
    width: int
    offset: int
    layout: TiledLayout
    start: tuple[int, ...]
    """Where a slice begins. It stays an index, since it need not be on a tile's boundary."""

    def locate(self, index: Index) -> Array:
        shifted = [first + i for first, i in zip(self.start, index, strict=True)]
        return _one_piece(self.offset + self.layout.address(shifted))


@dataclass(frozen=True)
class Mapped:
    width: int
    """Of the pieces that `locate` lists, of which an element may have several."""
    locate: Callable[[Index], Array]


Placement = Strided | Tiled | Mapped


def base_bit(placement: Placement, rank: int) -> int:
    return int(placement.locate((0,) * rank)[0]) * placement.width


def sliced(placement: Placement, start: Sequence[int]) -> Placement:
    if isinstance(placement, Strided):
        return Strided(placement.width, placement.address(start), placement.strides)
    if isinstance(placement, Tiled):
        return replace(placement, start=tuple(map(sum, zip(placement.start, start, strict=True))))

    def locate(index: Index) -> Array:
        return placement.locate([first + i for first, i in zip(start, index, strict=True)])

    return Mapped(placement.width, locate)


def padded(placement: Placement, shape: Sequence[int]) -> Placement:
    """Indices beyond the shape get negative addresses."""

    def locate(index: Index) -> Array:
        inside = [np.minimum(i, size - 1) for i, size in zip(index, shape, strict=True)]
        beyond = sum(i - each for i, each in zip(index, inside, strict=True))
        return np.where(_one_piece(beyond) > 0, -1, placement.locate(inside))

    return Mapped(placement.width, locate)


def reshaped(placement: Placement, old: Sequence[int], new: Sequence[int]) -> Placement:
    if isinstance(placement, Strided):
        real = [
            (size, stride) for size, stride in zip(old, placement.strides, strict=True) if size != 1
        ]
        sizes, strides = [size for size, _ in real], iter([stride for _, stride in real])
        if sizes == [size for size in new if size != 1]:
            return placement._replace(strides=tuple(0 if n == 1 else next(strides) for n in new))
        if tuple(strides) == Strided.row_major(0, sizes).strides:
            return Strided.row_major(placement.width, new, placement.offset)

    def locate(index: Index) -> Array:
        position = Strided.row_major(0, new).address(index)
        strides = Strided.row_major(0, old).strides
        return placement.locate(
            [position // stride % size for size, stride in zip(old, strides, strict=True)]
        )

    return Mapped(placement.width, locate)


def regrouped(placement: Placement, old_width: int, new_width: int) -> Placement:
    """Splits each row into narrower ones, or joins consecutive rows."""
    if new_width > old_width:
        rows = new_width // old_width

        def join_rows(index: Index) -> Array:
            *leading, row, column = index
            parts = [placement.locate([*leading, row * rows + k, column]) for k in range(rows)]
            return np.concatenate(parts, axis=-1)

        return Mapped(placement.width, join_rows)

    rows, width = old_width // new_width, min(placement.width, new_width)
    finer, count = placement.width // width, new_width // width

    def split_rows(index: Index) -> Array:
        *leading, row, column = index
        whole = placement.locate([*leading, row // rows, column])
        pieces = (whole[..., np.newaxis] * finer + np.arange(finer)).reshape(*whole.shape[:-1], -1)
        wanted = np.asarray(row % rows)[..., np.newaxis] * count + np.arange(count)
        return np.take_along_axis(pieces, np.broadcast_to(wanted, (*whole.shape[:-1], count)), -1)

    return Mapped(width, split_rows)
