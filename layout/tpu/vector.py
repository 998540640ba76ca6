"""The layout of a vector in vregs: `#tpu.vpad`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

SUBLANES, LANES = 8, 128
T = TypeVar("T")


@dataclass(frozen=True)
class VectorLayout:
    bitwidth: int
    offsets: tuple[int | None, int | None]
    """Of the first element. None means replicated."""
    tiling: tuple[int, int]
    implicit: tuple[int, ...] = ()
    """Which of the two minor dimensions, -2 and -1, have size 1 and are not in the shape."""

    @classmethod
    @lru_cache(maxsize=1024)
    def native(cls, bitwidth: int, rank: int = 2) -> "VectorLayout":
        return cls(
            bitwidth, (0, 0), (SUBLANES * 32 // bitwidth, LANES), (-2, -1)[: max(2 - rank, 0)]
        )

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "VectorLayout | None":
        """Reads what `str` writes, such as `32,{*,0},(8,128),-2`. `none` gives None."""
        if text == "none":
            return None
        bitwidth, *words = re.findall(r"\*|-?\d+", text)
        row, column = (None if word == "*" else int(word) for word in words[:2])
        tiling = int(words[2]), int(words[3])
        return cls(int(bitwidth), (row, column), tiling, tuple(map(int, words[4:])))

    def __str__(self) -> str:
        row, column = ("*" if offset is None else offset for offset in self.offsets)
        implicit = "".join(f",{dim}" for dim in self.implicit)
        return f"{self.bitwidth},{{{row},{column}}},({self.tiling[0]},{self.tiling[1]}){implicit}"

    @property
    def packing(self) -> int:
        return 32 // self.bitwidth

    @property
    def vreg_slice(self) -> tuple[int, int]:
        """The rows and columns that one vreg covers."""
        return self.tiling[0], SUBLANES * LANES * self.packing // self.tiling[0]

    def with_implicit(self, items: Sequence[T], filler: T) -> tuple[T, ...]:
        """A shape or an index, with the implicit dimensions put in."""
        full = list(items)
        if -1 in self.implicit:
            full.append(filler)
        if -2 in self.implicit:
            full.insert(len(full) - 1, filler)
        return tuple(full)

    def vreg_grid(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of the array of vregs that holds a vector."""
        *leading, rows, columns = self.with_implicit(shape, 1)
        counts = (
            1 if offset is None else -(-(offset + size) // window)
            for offset, size, window in zip(
                self.offsets, (rows, columns), self.vreg_slice, strict=True
            )
        )
        return (*leading, *counts)

    def concrete(self) -> "VectorLayout":
        """With offset 0 in place of replication."""
        return replace(self, offsets=(self.offsets[0] or 0, self.offsets[1] or 0))

    def vreg_count(self, shape: Sequence[int]) -> int:
        return math.prod(self.vreg_grid(shape))

    def locate(self, row: Any, column: Any) -> tuple[Any, Any, Any]:
        """The sublane, lane and subelement of a position in a vreg's window."""
        tile, within = divmod(column, self.tiling[1])
        packed_row, lane = divmod((tile * self.tiling[0] + row) * self.tiling[1] + within, LANES)
        sublane, subelement = divmod(packed_row, self.packing)
        return sublane, lane, subelement

    def generalizes(self, other: "VectorLayout") -> bool:
        """Whether vregs in this layout serve for the other as they are, whatever the shape."""
        same = (self.bitwidth, self.tiling, self.implicit) == (
            other.bitwidth,
            other.tiling,
            other.implicit,
        )
        return same and all(
            mine in (None, theirs) for mine, theirs in zip(self.offsets, other.offsets, strict=True)
        )

    window, place = vreg_slice, locate  # TRANSITIONAL
