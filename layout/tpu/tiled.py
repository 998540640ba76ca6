"""The layout of a memref: `#tpu.tiled`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple


class _Digit(NamedTuple):
    """One axis of a tile in memory. Along it, an element is at `index // divisor % base`."""

    dim: int
    """The dimension of the memref whose index that is."""
    divisor: int
    base: int


@dataclass(frozen=True)
class TiledLayout:
    """Where the elements of a memref are in memory.

    The minor dimensions are cut into tiles of shape `tiles[0]`, and each tile is contiguous. Every
    further entry of `tiles` cuts up the inside of the tiles before it in the same way.

    Here 16-bit elements are in tiles of 8x128, two tiles across. Inside a tile, `(2,1)` puts the
    elements of two rows next to each other, so that they share a 32-bit word:

    >>> layout = TiledLayout.parse("(8,128)(2,1),[2,1]")
    >>> [layout.address(index) for index in [(0, 0), (1, 0), (0, 1), (2, 0), (0, 128), (8, 0)]]
    [0, 1, 2, 256, 1024, 2048]
    >>> layout.padded((10, 200)), layout.extent((10, 200))
    ((16, 256), 4096)
    """

    tiles: tuple[tuple[int, ...], ...]
    strides: tuple[int | None, ...]
    """For each dimension, the distance from one tile to the next, in tiles. None stands for `?`."""

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "TiledLayout":
        """Reads what `str` writes, such as `(8,128)(2,1),[2,1]`."""
        tiles_text, _, strides_text = text.partition("[")
        tiles = [re.findall(r"\d+", tile) for tile in tiles_text.split("(")[1:]]
        strides = re.findall(r"\?|-?\d+", strides_text)
        return cls(
            tiles=tuple(tuple(map(int, tile)) for tile in tiles),
            strides=tuple(None if stride == "?" else int(stride) for stride in strides),
        )

    def __str__(self) -> str:
        tiles = "".join(f"({','.join(map(str, tile))})" for tile in self.tiles)
        strides = ",".join("?" if stride is None else str(stride) for stride in self.strides)
        return f"{tiles},[{strides}]"

    @cached_property
    def first_tile(self) -> tuple[int, ...]:
        """The shape of the outermost tile, with a 1 for each dimension that is not tiled."""
        tile = self.tiles[0] if self.tiles else ()
        return ((1,) * len(self.strides) + tile)[len(tile) :]

    def padded(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Returns the shape, rounded up to whole tiles."""
        return tuple(
            -(-size // tile) * tile for size, tile in zip(shape, self.first_tile, strict=True)
        )

    def offset(self, dim: int, index: Any) -> Any:
        """Returns what an index along one dimension, or an array of them, adds to an address.

        An unknown stride counts as 0.
        """
        tile, in_tile = divmod(index, self.first_tile[dim])
        total = tile * ((self.strides[dim] or 0) * self._tile_size)
        for digit, weight in self._weighted_digits[dim]:
            total = total + in_tile // digit.divisor % digit.base * weight
        return total

    def address(self, index: Sequence[Any]) -> Any:
        """Returns how many elements from the base an element is. The indices may be arrays."""
        return sum(self.offset(dim, position) for dim, position in enumerate(index))

    def extent(self, shape: Sequence[int]) -> int:
        """Returns how many elements of memory a memref of this shape spans, padding included."""
        if 0 in shape:
            return 0
        last_tile = [
            size - tile for size, tile in zip(self.padded(shape), self.first_tile, strict=True)
        ]
        return int(self.address(last_tile)) + self._tile_size

    @cached_property
    def _digits(self) -> list[_Digit]:
        """The axes of the row-major array that one outermost tile is in memory.

        For `(8,128)(2,1)` that array is 4x128x2x1: pairs of rows, columns, and rows of a pair.
        """
        digits = [_Digit(dim, 1, size) for dim, size in enumerate(self.first_tile)]
        for tile in self.tiles[1:]:
            untouched = len(digits) - len(tile)
            between_tiles, inside_tile = [], []
            for (dim, divisor, base), size in zip(digits[untouched:], tile, strict=True):
                between_tiles.append(_Digit(dim, divisor * size, -(-base // size)))
                inside_tile.append(_Digit(dim, divisor, size))
            digits = digits[:untouched] + between_tiles + inside_tile
        return digits

    @cached_property
    def _tile_size(self) -> int:
        """The elements of memory that one outermost tile takes."""
        return math.prod(digit.base for digit in self._digits)

    @cached_property
    def _weighted_digits(self) -> list[list[tuple[_Digit, int]]]:
        """For each dimension, those of its digits that vary, each with its stride in elements."""
        by_dim: list[list[tuple[_Digit, int]]] = [[] for _ in self.strides]
        for position, digit in enumerate(self._digits):
            if digit.base > 1:
                weight = math.prod(later.base for later in self._digits[position + 1 :])
                by_dim[digit.dim].append((digit, weight))
        return by_dim
