"""The layout of a memref: `#tpu.tiled`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any


@dataclass(frozen=True)
class TiledLayout:
    tiles: tuple[tuple[int, ...], ...]
    strides: tuple[int | None, ...]
    """In first-level tiles. None stands for `?`."""

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "TiledLayout":
        """Reads what `str` writes: `(8,128)(2,1),[2,1]`."""
        tiles, _, strides = text.partition("[")
        return cls(
            tuple(tuple(map(int, re.findall(r"\d+", tile))) for tile in tiles.split("(")[1:]),
            tuple(None if each == "?" else int(each) for each in re.findall(r"\?|-?\d+", strides)),
        )

    def __str__(self) -> str:
        tiles = "".join(f"({','.join(map(str, tile))})" for tile in self.tiles)
        return f"{tiles},[{','.join('?' if each is None else str(each) for each in self.strides)}]"

    @cached_property
    def first_tile(self) -> tuple[int, ...]:
        """With a 1 for each dimension that is not tiled."""
        tile = self.tiles[0] if self.tiles else ()
        return ((1,) * len(self.strides) + tile)[len(tile) :]

    def padded(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape, rounded up to whole tiles."""
        return tuple(
            -(-size // tile) * tile for size, tile in zip(shape, self.first_tile, strict=True)
        )

    @cached_property
    def _digits(self) -> tuple[int, list[list[tuple[int, int, int]]]]:
        """A tile's size in memory, and what each dimension's place in it adds to the address.

        A digit `(divisor, base, weight)` adds `index // divisor % base * weight`.
        """
        axes = [(dim, 1, size) for dim, size in enumerate(self.first_tile)]
        for tile in self.tiles[1:]:
            cut = list(zip(axes[len(axes) - len(tile) :], tile, strict=True))
            del axes[len(axes) - len(tile) :]
            axes += [(dim, unit * size, -(-base // size)) for (dim, unit, base), size in cut]
            axes += [(dim, unit, size) for (dim, unit, _), size in cut]
        digits: list[list[tuple[int, int, int]]] = [[] for _ in self.strides]
        for position, (dim, divisor, base) in enumerate(axes):
            if base > 1:
                weight = math.prod(later for *_, later in axes[position + 1 :])
                digits[dim].append((divisor, base, weight))
        return math.prod(base for *_, base in axes), digits

    def offset(self, dim: int, index: Any) -> Any:
        """What an index, or an array of them, adds to an element's address along one dimension."""
        tile_size, digits = self._digits
        tile, place = divmod(index, self.first_tile[dim])
        total = tile * ((self.strides[dim] or 0) * tile_size)
        for divisor, base, weight in digits[dim]:
            total = total + place // divisor % base * weight
        return total

    def address(self, index: Sequence[Any]) -> Any:
        """In elements from the base."""
        return sum(self.offset(dim, each) for dim, each in enumerate(index))

    def extent(self, shape: Sequence[int]) -> int:
        """How many elements of memory a memref of this shape spans, padding included."""
        if 0 in shape:
            return 0
        corner = [
            size - tile for size, tile in zip(self.padded(shape), self.first_tile, strict=True)
        ]
        return int(self.address(corner)) + self._digits[0]
