"""Patterns: what one result vreg takes from the source vregs. Read `cells.py` first.

A large vector has thousands of vregs, but few of them differ in more than *which* source vregs
they read. So a map of cells is cut up in two steps, and equal pieces are merged after each:

1. A *block* is the part of the vector that fills one sublane of the result. `Blocks` has them all.
2. Eight blocks make a result vreg. Its `Pattern` lists their cells, counted from the first source
   vreg that it reads, its *base*. A `Stamp` is a pattern with all the vregs that have it.

The planner then works once for each pattern, whatever the size of the vector.

Throughout, `sublane_size` is the number of cells in one sublane of the sources: 128 times their
packing. It may differ from the result's, as when 32-bit sources are to be packed.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, group_equal_rows
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

# Two marks stand in the place of a cell. They lie so far from the real cells that they are still
# marks after a few terms have been added to them, and padding plus zero is padding.
PADDING = -(1 << 58)
"""The mark of an element that may hold anything."""
ZERO = 1 << 54
"""The mark of an element that must be zero."""
_REAL_LIMIT = 1 << 53


def is_real(cells: np.ndarray) -> np.ndarray:
    """Returns a flag for each entry: whether it is a cell, and neither `PADDING` nor `ZERO`."""
    return np.asarray(np.abs(cells) < _REAL_LIMIT)


def normalize(cells: np.ndarray) -> np.ndarray:
    """Returns the cells with each mark exactly `PADDING` or `ZERO`, whatever was added to it."""
    return np.where(is_real(cells), cells, np.where(cells < 0, PADDING, ZERO))


class Pattern:
    """What each position of one result vreg takes: a cell of the sources, `PADDING` or `ZERO`.

    A pattern is immutable. Here the result's first sublane takes the second sublane of source 3:

    >>> cells = np.full((8, 128), PADDING)
    >>> cells[0] = (3 * 8 + 1) * 128 + np.arange(128)
    >>> pattern = Pattern(cells, sublane_size=128)
    >>> pattern.sources, pattern.is_full, pattern.is_in_place
    ([3], False, False)
    """

    def __init__(self, cells: np.ndarray, sublane_size: int) -> None:
        self.cells = cells.reshape(-1, LANES)
        """Of shape (8 * the result's packing, 128): a row for each subelement of each sublane."""
        self.sublane_size = sublane_size
        self.real = is_real(self.cells)
        """Which positions take a cell. It has the shape of `cells`."""
        self.sources = distinct(self.cells[self.real] // (SUBLANES * sublane_size))
        """The numbers of the source vregs that it reads, in rising order."""

    @cached_property
    def key(self) -> bytes:
        """The pattern as the planner takes it, equal for patterns that one plan serves.

        It holds `cells` as 32-bit integers, with the sources renumbered 0, 1, 2 and so on. Zeros
        come from one more source after those, and padding is -1.
        """
        vreg_size = SUBLANES * self.sublane_size
        source, position = divmod(self.cells, vreg_size)
        renumbered = np.searchsorted(self.sources, source) * vreg_size + position
        zeros = len(self.sources) * vreg_size + np.arange(LANES)
        marks = np.where(self.cells < 0, -1, zeros)
        return bytes(np.where(self.real, renumbered, marks).astype(np.int32).tobytes())

    @cached_property
    def is_full(self) -> bool:
        """Whether every position takes a cell."""
        return bool(self.real.all())

    @cached_property
    def has_zeros(self) -> bool:
        return bool((self.cells == ZERO).any())

    @cached_property
    def is_in_place(self) -> bool:
        """Whether one source vreg, as it is, can serve as the result."""
        if len(self.sources) != 1 or self.has_zeros:
            return False
        unmoved = self.sources[0] * self.cells.size + np.arange(self.cells.size)
        return bool(((self.cells.ravel() == unmoved) | ~self.real.ravel()).all())

    @cached_property
    def moves_per_source(self) -> int:
        """About how many moves of one vreg the planner looks at for each source of this pattern.

        If elements change their places in their words, each source is unpacked to several vregs,
        and each of those may go to each slot of the result.
        """
        packing = self.sublane_size // LANES
        if packing == 1:
            return 1
        rows = np.arange(len(self.cells))[:, None]
        changes_place = self.real & ((self.cells // LANES - rows) % packing != 0)
        return packing**2 if changes_place.any() else 1

    @cached_property
    def depth(self) -> int:
        """The most sublanes of the sources that any one sublane of the result reads."""
        sublanes = np.where(self.real, self.cells // self.sublane_size, -1).reshape(SUBLANES, -1)
        is_new = np.diff(np.sort(sublanes), prepend=-1) > 0
        return int(is_new.sum(1).max())

    @cached_property
    def unpacked(self) -> "list[Pattern]":
        """The patterns of the 32-bit vregs that compressed packing makes into this vreg."""
        parts = self.cells.reshape(-1, SUBLANES, LANES)
        return [Pattern(part, self.sublane_size) for part in parts]


class Stamp(NamedTuple):
    """A pattern, and the result vregs that have it.

    Result vreg `results[i]` reads source vreg `bases[i] + s` for each `s` in `pattern.sources`.
    """

    pattern: Pattern
    results: list[int]
    bases: list[int]


class Blocks(NamedTuple):
    """A vector cut into blocks, each of which fills one sublane of the result.

    Blocks whose cells differ only by a whole number of source sublanes are of one *kind*. The
    cells of block `b` are `cells[kinds[b]] + bases[b] * sublane_size`.
    """

    kinds: np.ndarray
    """Of shape (blocks,): each block's row in `cells`."""
    bases: np.ndarray
    """Of shape (blocks,): the first source sublane that each block reads."""
    cells: np.ndarray
    """Of shape (kinds, elements in a block): each kind's cells, counted from its base."""
    sublane_size: int

    @classmethod
    def from_terms(
        cls,
        terms: Sequence[np.ndarray],
        grid: tuple[int, ...],
        block_shape: tuple[int, int],
        sublane_size: int,
    ) -> "Blocks":
        """Cuts the sum of `terms` into blocks, without ever forming that sum.

        `grid` is (*leading, down, across), and `block_shape` is (height, width). Each term
        broadcasts to (*leading, down * height, across * width).

        Each term is cut up alone, which is cheap. Two blocks are of one kind if their parts of
        every term are, so the kinds are refined term by term.
        """
        bases = np.zeros(grid, np.int64)
        kinds = np.zeros(grid, np.int64)
        kind_cells = np.zeros((1, *block_shape), np.int64)  # (kinds, height, width)
        for term in terms:
            # Along an axis that the term does not vary along, the grid and the block have size 1.
            height = block_shape[0] if term.shape[-2] > 1 else 1
            width = block_shape[1] if term.shape[-1] > 1 else 1
            parts = term.reshape(*term.shape[:-2], -1, height, term.shape[-1] // width, width)
            parts = parts.swapaxes(-2, -3)  # (*leading, down, across, height, width)
            term_grid = parts.shape[:-2]
            term_bases, relative = _rebase(parts.reshape(-1, height * width), sublane_size)
            term_kinds, term_cells = group_equal_rows(relative)
            bases += term_bases.reshape(term_grid)

            # A new kind is a pair that occurs: a kind so far, and a kind of this term.
            pairs = kinds * len(term_cells) + term_kinds.reshape(term_grid)
            used = np.array(distinct(pairs))
            kinds = np.searchsorted(used, pairs)
            so_far, of_term = divmod(used, len(term_cells))
            kind_cells = kind_cells[so_far] + term_cells[of_term].reshape(-1, height, width)

        # Different terms may have equal sums, so merge once more.
        kind_bases, relative = _rebase(kind_cells.reshape(len(kind_cells), -1), sublane_size)
        merged, cells = group_equal_rows(relative)
        return cls(merged[kinds].ravel(), (bases + kind_bases[kinds]).ravel(), cells, sublane_size)

    def stamps(self, vreg_blocks: np.ndarray) -> list[Stamp]:
        """Puts the blocks together into result vregs, and groups those by their patterns.

        `vreg_blocks`, of shape (vregs, 8), has the block that fills each sublane, or -1 for none.
        """
        # The kind -1, the last row, is a block of padding.
        cells = np.concatenate([self.cells, np.full_like(self.cells[:1], PADDING)])
        kinds = np.where(vreg_blocks < 0, -1, self.kinds[vreg_blocks])  # (vregs, 8)
        reads = np.asarray(is_real(cells).any(1))[kinds]  # (vregs, 8)
        sublanes = self.bases[vreg_blocks]  # (vregs, 8)
        first_sublanes = np.where(reads, sublanes, _REAL_LIMIT).min(1)  # (vregs,)
        bases = np.where(reads.any(1), first_sublanes // SUBLANES, 0)  # (vregs,)
        offsets = np.where(reads, sublanes - bases[:, None] * SUBLANES, 0)  # (vregs, 8)

        # Vregs have one pattern if they have the same kinds of block, as far from their bases.
        groups, group_rows = group_equal_rows(np.concatenate([kinds, offsets], axis=1))
        by_group = np.argsort(groups, kind="stable")
        stamps, start = [], 0
        for row, count in zip(group_rows, np.bincount(groups).tolist(), strict=True):
            group_kinds, group_offsets = row[:SUBLANES], row[SUBLANES:, None]
            pattern_cells = normalize(cells[group_kinds] + group_offsets * self.sublane_size)
            pattern = Pattern(pattern_cells, self.sublane_size)
            results = by_group[start : start + count]
            stamps.append(Stamp(pattern, results.tolist(), bases[results].tolist()))
            start += count
        return stamps


def _rebase(cells: np.ndarray, sublane_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first sublane that each row of cells reads, and the cells counted from there.

    `cells` and the second result have shape (n, width), and the first result (n,). A row that has
    only marks counts from sublane 0.
    """
    real = is_real(cells)
    if real.all():
        bases = cells.min(1) // sublane_size
        return bases, cells - bases[:, None] * sublane_size
    bases = np.where(real.any(1), np.where(real, cells, _REAL_LIMIT).min(1) // sublane_size, 0)
    return bases, normalize(cells - bases[:, None] * sublane_size)
