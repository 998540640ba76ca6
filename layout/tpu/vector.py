"""The layout of a vector in vregs: `#tpu.vpad`. `docs/glossary.md` has a picture."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

SUBLANES, LANES = 8, 128
"""A vreg is this many sublanes by this many lanes of 32-bit words, on every chip."""

T = TypeVar("T")


@dataclass(frozen=True)
class VectorLayout:
    """How the two minor dimensions of a vector are spread over vregs.

    They are shifted by `offsets` and cut into tiles. A vreg holds as many tiles as fit, which lie
    side by side in the vector. Each index of the leading dimensions has vregs of its own.

    Here 16-bit elements are in tiles of 4 rows, so a vreg holds four tiles. A vector of 6 rows
    that starts in row 3 reaches into a third row of vregs:

    >>> layout = VectorLayout.parse("16,{3,0},(4,128)")
    >>> layout.packing, layout.vreg_slice
    (2, (4, 512))
    >>> layout.vreg_grid((6, 1000))
    (3, 2)

    Row 3 of the second tile is the vreg's row 7, the upper half of the words of sublane 3:

    >>> layout.locate(row=3, column=130)
    (3, 2, 1)
    """

    bitwidth: int
    """The bits that each element takes in a vreg."""
    offsets: tuple[int | None, int | None]
    """The row and column of the first element in the first vreg's slice.

    None means that the vector is replicated: it is the same all along that dimension, and every
    position along it holds a copy.
    """
    tiling: tuple[int, int]
    """The rows and columns of a tile."""
    implicit: tuple[int, ...] = ()
    """Which of the two minor dimensions, -2 and -1, have size 1 and are not in the shape."""

    @classmethod
    @lru_cache(maxsize=1024)
    def native(cls, bitwidth: int, rank: int = 2) -> "VectorLayout":
        """Returns the layout with no offsets in which one tile fills a vreg."""
        implicit = (-2, -1)[: max(2 - rank, 0)]
        return cls(bitwidth, (0, 0), (SUBLANES * 32 // bitwidth, LANES), implicit)

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "VectorLayout | None":
        """Reads what `str` writes, such as `32,{*,0},(8,128),-2`. `none` gives None."""
        if text == "none":
            return None
        bitwidth, row, column, tile_rows, tile_columns, *implicit = re.findall(r"\*|-?\d+", text)
        return cls(
            bitwidth=int(bitwidth),
            offsets=(None if row == "*" else int(row), None if column == "*" else int(column)),
            tiling=(int(tile_rows), int(tile_columns)),
            implicit=tuple(map(int, implicit)),
        )

    def __str__(self) -> str:
        row, column = ("*" if offset is None else offset for offset in self.offsets)
        implicit = "".join(f",{dim}" for dim in self.implicit)
        return f"{self.bitwidth},{{{row},{column}}},({self.tiling[0]},{self.tiling[1]}){implicit}"

    @property
    def packing(self) -> int:
        """The number of elements in a 32-bit word."""
        return 32 // self.bitwidth

    @property
    def vreg_slice(self) -> tuple[int, int]:
        """The rows and columns of the vector that one vreg covers."""
        return self.tiling[0], SUBLANES * LANES * self.packing // self.tiling[0]

    def with_implicit(self, items: Sequence[T], filler: T) -> tuple[T, ...]:
        """Returns a shape or an index with `filler` put in for each implicit dimension.

        >>> VectorLayout.native(32, rank=1).with_implicit((300,), filler=1)
        (1, 300)
        """
        full = list(items)
        if -1 in self.implicit:
            full.append(filler)
        if -2 in self.implicit:
            full.insert(len(full) - 1, filler)
        return tuple(full)

    def vreg_grid(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Returns the shape of the array of vregs that holds a vector: (*leading, down, across)."""
        *leading, rows, columns = self.with_implicit(shape, 1)
        row_offset, column_offset = self.offsets
        height, width = self.vreg_slice
        down = 1 if row_offset is None else -(-(row_offset + rows) // height)
        across = 1 if column_offset is None else -(-(column_offset + columns) // width)
        return (*leading, down, across)

    def vreg_count(self, shape: Sequence[int]) -> int:
        return math.prod(self.vreg_grid(shape))

    def concrete(self) -> "VectorLayout":
        """Returns this layout with offset 0 in the place of replication."""
        return replace(self, offsets=(self.offsets[0] or 0, self.offsets[1] or 0))

    def locate(self, row: Any, column: Any) -> tuple[Any, Any, Any]:
        """Returns the sublane, lane and subelement of a position in a vreg's slice.

        `row` and `column` include the offsets. They are integers, or arrays that broadcast.
        """
        tile_rows, tile_columns = self.tiling
        tile, column_in_tile = divmod(column, tile_columns)
        vreg_row, lane = divmod((tile * tile_rows + row) * tile_columns + column_in_tile, LANES)
        sublane, subelement = divmod(vreg_row, self.packing)
        return sublane, lane, subelement

    def generalizes(self, other: "VectorLayout") -> bool:
        """Says whether vregs in this layout serve for the other as they are, whatever the shape.

        That is so if the two differ only where this one is replicated.
        """
        return (
            self.bitwidth == other.bitwidth
            and self.tiling == other.tiling
            and self.implicit == other.implicit
            and self.offsets[0] in (None, other.offsets[0])
            and self.offsets[1] in (None, other.offsets[1])
        )
