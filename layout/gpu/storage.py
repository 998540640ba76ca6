"""Where the elements of an array lie in memory, with its tiles, and as views of it see them.

A 16x4 array in tiles of 8x2 has four tiles of 16 elements, and its element (9, 3) is in the last:

>>> storage = Storage.dense((16, 4), tile=(8, 2))
>>> storage.dims
(Dim(size=16, stride=2, tile=8, tile_stride=32), Dim(size=4, stride=1, tile=2, tile_stride=16))
>>> int(storage.offsets(np.array(9 * 4 + 3)))
51
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mosaic_opt.layout.gpu.registers import LayoutError, Shape


class Dim(NamedTuple):
    """One dimension. Index i is `i // tile * tile_stride + i % tile * stride` elements on."""

    size: int
    stride: int
    tile: int | None = None
    tile_stride: int = 0

    def offset(self, index: np.ndarray) -> np.ndarray:
        if self.tile is None:
            return np.asarray(index * self.stride)
        return np.asarray(index // self.tile * self.tile_stride + index % self.tile * self.stride)

    def simplified(self) -> "Dim":
        """Returns the same dimension without its tile, if that changes no offset."""
        if (
            self.tile is None
            or self.size <= self.tile
            or self.tile_stride == self.tile * self.stride
        ):
            return Dim(self.size, self.stride)
        return Dim(self.size, self.tile_stride) if self.tile == 1 else self


class Storage(NamedTuple):
    """The dimensions of an array, or of a view of one, whose first element is at offset 0."""

    dims: tuple[Dim, ...]

    @classmethod
    def dense(cls, shape: Shape, tile: Shape = (), order: Sequence[int] | None = None) -> Self:
        """Tiles the trailing dimensions. `order` lists the dimensions from major to minor."""
        kept = len(shape) - len(tile)
        if kept < 0 or any(size % part for size, part in zip(shape[kept:], tile, strict=True)):
            raise LayoutError(f"the tile {list(tile)} does not divide the shape {list(shape)}")
        minor_first = list(reversed(order or range(len(shape))))
        parts = [None] * kept + list(tile)
        inner, outer, step = {}, {}, 1
        for dim in minor_first:
            inner[dim], step = step, step * (parts[dim] or 1)
        for dim in minor_first:
            outer[dim], step = step, step * shape[dim] // (parts[dim] or 1)
        return cls(
            tuple(
                Dim(size, inner[dim], part, outer[dim]) if part else Dim(size, outer[dim])
                for dim, (size, part) in enumerate(zip(shape, parts, strict=True))
            )
        )

    @property
    def shape(self) -> Shape:
        return tuple(dim.size for dim in self.dims)

    def offsets(self, flat: np.ndarray) -> np.ndarray:
        """Returns the offsets of the elements with these row-major indices."""
        total = np.zeros_like(flat)
        for dim in reversed(self.dims):
            flat, index = np.divmod(flat, dim.size)
            total = total + dim.offset(index)
        return total

    def reshaped(self, shape: Shape) -> "Storage":
        """Returns the same elements in another shape. Raises `LayoutError` if no strides fit.

        >>> Storage.dense((16, 4), tile=(8, 2)).reshaped((2, 8, 4)).dims[0]
        Dim(size=2, stride=32, tile=None, tile_stride=0)
        """
        runs = self._runs()
        tiled = [dim for dim in self.dims if dim.tile]
        dims = []
        for size in reversed(shape):
            taken = _take(runs, size)
            if len(taken) > 2:
                raise LayoutError(f"its elements have no strides in the shape {list(shape)}")
            dim = Dim(size, taken[0][1] if taken else 0)
            if len(taken) == 2:
                dim = Dim(size, dim.stride, taken[0][0], taken[1][1])
            elif not taken:
                dim = Dim(size, 1)
            same = (old for old in tiled if old.tile and size % old.tile == 0)
            dims.append(
                next(
                    (new for old in same if (new := old._replace(size=size)).simplified() == dim),
                    dim,
                )
            )
        return Storage(tuple(reversed(dims)))

    def _runs(self) -> list[tuple[int, int]]:
        """Returns the size and stride of each evenly spaced run of indices, the minor first."""
        runs: list[tuple[int, int]] = []
        for dim in map(Dim.simplified, reversed(self.dims)):
            if dim.tile and dim.size % dim.tile:
                raise LayoutError("it ends inside a tile")
            own = [(dim.size, dim.stride)]
            if dim.tile:
                own = [(dim.tile, dim.stride), (dim.size // dim.tile, dim.tile_stride)]
            for size, stride in own:
                if runs and math.prod(runs[-1]) == stride:
                    runs[-1] = (runs[-1][0] * size, runs[-1][1])
                elif size > 1:
                    runs.append((size, stride))
        return runs

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements follow one another in row-major order."""
        return [stride for _, stride in self._runs()] in ([], [1])


def _take(runs: list[tuple[int, int]], count: int) -> list[tuple[int, int]]:
    """Removes the minor `count` indices from the runs, and returns their own runs."""
    taken = []
    while count > 1:
        size, stride = runs.pop(0)
        part = min(size, count)
        if size % part or count % part:
            raise LayoutError("a dimension of the new shape would end inside a tile or a row")
        if part < size:
            runs.insert(0, (size // part, stride * part))
        taken.append((part, stride))
        count //= part
    return taken
