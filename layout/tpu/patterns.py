"""Patterns: what one vreg takes from others."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, group_equal_rows
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

PADDING, ZERO = -(1 << 58), 1 << 54
"""An element that may be anything, and one that is zero. They survive being added to."""
_LIMIT = 1 << 53


def is_real(cells: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(cells) < _LIMIT)


def normalize(cells: np.ndarray) -> np.ndarray:
    """With nothing added to padding and zeros."""
    return np.where(is_real(cells), cells, np.where(cells < 0, PADDING, ZERO))


def rebase(rows: np.ndarray, sublane_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's least sublane, and its cells counted from there."""
    real = is_real(rows)
    if real.all():
        least = rows.min(1) // sublane_size
        return least, rows - least[:, None] * sublane_size
    least = np.where(real.any(1), np.where(real, rows, _LIMIT).min(1) // sublane_size, 0)
    return least, normalize(rows - least[:, None] * sublane_size)


class Pattern:
    """For each position of one vreg, row by row: a cell, `PADDING` or `ZERO`."""

    def __init__(self, cells: np.ndarray, sublane_size: int) -> None:
        self.cells, self.sublane_size = cells.reshape(-1, LANES), sublane_size
        self.unit = sublane_size  # TRANSITIONAL
        self.real = is_real(self.cells)
        self.sources = distinct(self.cells[self.real] // (SUBLANES * sublane_size))
        """The vregs that it takes from."""

    @cached_property
    def key(self) -> bytes:
        """With the sources numbered from 0, then one for zeros, and padding as -1."""
        size = SUBLANES * self.sublane_size
        number, position = divmod(self.cells, size)
        local = np.searchsorted(self.sources, number) * size + position
        other = np.where(self.cells < 0, -1, len(self.sources) * size + np.arange(LANES))
        return bytes(np.where(self.real, local, other).astype(np.int32).tobytes())

    @cached_property
    def is_full(self) -> bool:
        return bool(self.real.all())

    @cached_property
    def has_zeros(self) -> bool:
        return bool((self.cells == ZERO).any())

    @cached_property
    def is_in_place(self) -> bool:
        if len(self.sources) != 1 or self.has_zeros:
            return False
        own = self.sources[0] * self.cells.size + np.arange(self.cells.size)
        return bool(((self.cells.ravel() == own) | ~self.real.ravel()).all())

    @cached_property
    def unpacked(self) -> "list[Pattern]":
        """The patterns of the vregs of words that compressed packing makes into this one."""
        return [
            Pattern(each, self.sublane_size) for each in self.cells.reshape(-1, SUBLANES, LANES)
        ]


class Stamp(NamedTuple):
    """The result vregs that share a pattern, and the source vreg from which each one counts."""

    pattern: Pattern
    results: list[int]
    bases: list[int]

    @property
    def places(self) -> list[int]:  # TRANSITIONAL
        return self.results

    @property
    def origins(self) -> list[int]:  # TRANSITIONAL
        return self.bases


class Blocks(NamedTuple):
    """Parts of a vector that each fill a sublane."""

    kinds: np.ndarray
    bases: np.ndarray
    """The source sublane from which the cells of each block's kind count."""
    cells: np.ndarray
    sublane_size: int

    @property
    def first(self) -> np.ndarray:  # TRANSITIONAL
        return self.bases

    def stamps(self, slots: np.ndarray) -> list[Stamp]:
        """`slots` names the block for each sublane of each vreg, or -1."""
        kinds = np.where(slots < 0, -1, self.kinds[slots])
        cells = np.concatenate([self.cells, np.full_like(self.cells[:1], PADDING)])
        real, first = np.asarray(is_real(cells).any(1))[kinds], self.bases[slots]
        origins = np.where(real.any(1), np.where(real, first, _LIMIT).min(1) // SUBLANES, 0)
        offsets = np.where(real, first - origins[:, None] * SUBLANES, 0)
        numbers, rows = group_equal_rows(np.concatenate([kinds, offsets], 1))
        order = np.argsort(numbers, kind="stable")
        ends = np.cumsum(np.bincount(numbers)).tolist()
        return [
            Stamp(
                Pattern(
                    normalize(cells[row[:SUBLANES]] + row[SUBLANES:, None] * self.sublane_size),
                    self.sublane_size,
                ),
                order[start:end].tolist(),
                origins[order[start:end]].tolist(),
            )
            for row, start, end in zip(rows, [0, *ends], ends, strict=False)
        ]
