"""Which sublanes of memory a store gathers in each vreg, and the store ops that then write them.

One op can take the sublanes of a vreg to any evenly spaced sublanes of memory. So a store does not
need its value in a layout. It needs only a `Grouping`, and it tries a few.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, group_equal_rows, memoize
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import PADDING, Blocks, Pattern, Stamp
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.footprints import Footprint
from mosaic_opt.passes.tpu.apply.rounding import ceil_div, round_up
from mosaic_opt.passes.tpu.apply.runs import SublaneRun, cover_with_runs
from mosaic_opt.passes.tpu.apply.sources import Source

_EMPTY = -1
"""A sublane of a vreg that no sublane of memory is assigned to."""


class StoredSublanes:
    """The sublanes of memory that a store writes, and the elements that go in each.

    Each of them takes some rows by some columns of the stored value: 1 by 128 for f32, and 2 by 128
    for bf16. They form a grid, and are numbered through it row by row.

    A 2x256 value of f32, stored in tiles of 8 rows, has a grid of 2x2. Its two halves are in
    different tiles:

    >>> from mosaic_opt.layout.tpu.tiled import TiledLayout
    >>> from mosaic_opt.passes.tpu.apply.footprints import AxisIndices
    >>> axes = tuple(AxisIndices(range(size), range(size)) for size in (2, 256))
    >>> sublanes = StoredSublanes(Footprint(TiledLayout(((8, 128),), (2, 1)), 1, axes))
    >>> sublanes.addresses.tolist()
    [0, 8, 1, 9]

    Grouped as they lie in memory, they take two vregs. Packed densely, they take one, but that
    still needs two stores, since its addresses 0, 1, 8 and 9 are not evenly spaced.

    >>> sublanes.grouped_as_in_memory().slots[:, :4].tolist()
    [[0, 2, -1, -1], [1, 3, -1, -1]]
    >>> sublanes.grouped_densely().slots[:, :4].tolist()
    [[0, 2, 1, 3]]
    >>> len(sublanes.grouped_densely().batches())
    2
    """

    def __init__(self, footprint: Footprint) -> None:
        size = self.sublane_size = footprint.sublane_size
        one_index = np.zeros(1, np.int64)
        axes = [one_index] * (2 - len(footprint.axis_cells)) + footprint.axis_cells

        # What each index adds to the position inside a sublane. Usually columns pick the lane, and
        # rows the part of the word. In memory of rank 1, the columns pick both.
        *leading, rows, columns = (np.where(cells < 0, 0, cells % size) for cells in axes)
        width = LANES if columns.max() < LANES else size
        if (rows % width).any() or any(positions.any() for positions in leading):
            # In this unusual tiling a sublane is no rectangle, so take the value as one long row.
            axes, width = [one_index, footprint.cells.to_array().ravel()], size

        self._value_shape = tuple(map(len, axes))
        down, self._rows = _split_by_sublane(axes[-2], size, step=width, count=size // width)
        across, self._columns = _split_by_sublane(axes[-1], size, step=1, count=width)
        outer = [np.where(cells < 0, PADDING, cells // size) for cells in axes[:-2]]
        grid = Cells.from_axes([*outer, down, across])
        self._grid_shape = grid.shape
        self.addresses = grid.to_array().ravel()
        """Where each sublane is, in sublanes from the first tile. Out of bounds it is negative."""
        self.least_stores = ceil_div(int((self.addresses >= 0).sum()), SUBLANES)

    @memoize
    def contents(self, cells: Cells, sublane_size: int) -> Blocks:
        """Returns the cells that go in each sublane, given a map of the stored value."""
        return cells.reshape(self._value_shape).blocks(self._rows, self._columns, sublane_size)

    @memoize
    def written(self) -> Blocks:
        """Returns contents whose cells are 0 where the store writes, and `PADDING` elsewhere."""
        shape = self._value_shape
        return self.contents(Cells.from_strides(shape, (0,) * len(shape)), self.sublane_size)

    def groupings(self, source: Source) -> Iterator["Grouping"]:
        """Yields the distinct groupings to try for a source, the likely cheapest first."""

        def candidates() -> Iterator[Grouping]:
            if not source.packs_to:
                yield self.grouped_as_in_source(source.cells)
            yield self.grouped_as_in_memory()
            yield self.grouped_as_native_vregs()
            yield self.grouped_densely()

        seen = set()
        for grouping in candidates():
            if grouping.key not in seen:
                seen.add(grouping.key)
                yield grouping

    @memoize
    def grouped_as_in_source(self, cells: Cells) -> "Grouping":
        """Puts each sublane where its elements are already, and lets the stores move it."""
        return self._group(self.contents(cells, self.sublane_size).bases)

    @memoize
    def grouped_as_in_memory(self) -> "Grouping":
        """Makes each vreg 8 consecutive sublanes of memory, which one store writes."""
        return self._group(self.addresses)

    @memoize
    def grouped_as_native_vregs(self) -> "Grouping":
        """Makes each vreg 8 sublanes down a column of the grid, as in the value's native layout."""
        *leading, down, across = self._grid_shape
        height = round_up(down, SUBLANES)
        by_column = np.arange(math.prod(leading) * across * height).reshape(-1, across, height)
        return self._group(by_column[..., :down].swapaxes(1, 2).ravel())

    @memoize
    def grouped_densely(self) -> "Grouping":
        """Fills the vregs in the order of the addresses, leaving out the gaps between them."""
        return self._group(np.searchsorted(distinct(self.addresses), self.addresses))

    def _group(self, positions: np.ndarray) -> "Grouping":
        """Puts sublane `i` in sublane `positions[i] % 8` of the vreg for `positions[i] // 8`.

        Several may want one position, as those of a broadcast do. Each repeat gets another vreg.
        """
        members = np.flatnonzero(self.addresses >= 0)
        members = members[np.argsort(positions[members], kind="stable")]
        positions = positions[members]  # From here on, each array has an entry for each member.
        repeats = np.arange(len(members)) - np.searchsorted(positions, positions)
        vregs = positions // SUBLANES * (repeats.max() + 1) + repeats
        used = distinct(vregs)
        slots = np.full((len(used), SUBLANES), _EMPTY)
        slots[np.searchsorted(used, vregs), positions % SUBLANES] = members
        return Grouping(self, slots)


find_stored_sublanes = memoize(StoredSublanes)


def _split_by_sublane(
    cells: np.ndarray, sublane_size: int, step: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sorts the indices of one axis by the sublane that they are in.

    `cells` has what each index adds. A sublane has `count` places for them, `step` cells apart.
    Returns the `n` sublanes that are reached, and `[n, count]` indices, with `PADDING` for none.
    Rows 1 to 3 of bf16 add 128, 256 and 384, and give sublanes [0, 1] with [[PADDING, 0], [1, 2]].
    """
    indices = np.flatnonzero(cells >= 0)
    sublane, within = divmod(cells[indices], sublane_size)
    reached = np.array(distinct(sublane) or [PADDING])
    table = np.full((len(reached), count), PADDING)
    table[np.searchsorted(reached, sublane), within // step] = indices
    return reached, table


class StoreBatch(NamedTuple):
    """Store ops, one from each of some vregs, that differ only in their address."""

    run: SublaneRun
    vregs: list[int]
    shifts: list[int]
    """For each of the vregs, how many sublanes to add to the run."""
    words: np.ndarray | None
    """Which of the `[8, 128]` words to write, unless it is all those of the run's sublanes."""
    merge: Pattern | None
    """Given if only part of some word is new. A word is written whole, so this pattern takes the
    new parts from the vreg (source 0), and the others from what memory holds (source 1)."""


class Grouping:
    """An assignment of a store's sublanes to the sublanes of some vregs.

    `slots` has the shape `[vregs, 8]`. It holds the number of each stored sublane that is in bounds
    exactly once, and -1 elsewhere.
    """

    def __init__(self, sublanes: StoredSublanes, slots: np.ndarray) -> None:
        self._sublanes = sublanes
        self.slots = slots
        self.key = slots.tobytes()

    @memoize
    def stamps(self, cells: Cells, sublane_size: int) -> list[Stamp]:
        """Returns what each of the vregs takes from a source with this map."""
        return self._sublanes.contents(cells, sublane_size).stamps(self.slots)

    @memoize
    def batches(self) -> list[StoreBatch]:
        """Returns the stores that write the vregs."""
        # Vregs are alike if their sublanes are spaced alike and have the same words written.
        written, is_empty = self._sublanes.written(), self.slots == _EMPTY
        addresses = self._sublanes.addresses[self.slots]  # [vregs, 8]
        shifts = np.where(is_empty, addresses.max(), addresses).min(1)  # [vregs]
        spacing = np.where(is_empty, _EMPTY, addresses - shifts[:, None])
        kinds = np.where(is_empty, _EMPTY, written.kinds[self.slots])
        group_of, groups = group_equal_rows(np.concatenate([spacing, kinds], 1))

        batches = []
        for number, group in enumerate(groups):
            vregs = np.flatnonzero(group_of == number)
            wanted = [[] if offset == _EMPTY else [offset] for offset in group[:SUBLANES].tolist()]
            is_written = (written.cells[group[SUBLANES:]] >= 0).reshape(SUBLANES, -1, LANES)
            for run in cover_with_runs(wanted, least_stride=1):
                words, merge = _partial_words(run, is_written)
                batches.append(
                    StoreBatch(run, vregs.tolist(), shifts[vregs].tolist(), words, merge)
                )
        return batches


def _partial_words(
    run: SublaneRun, is_written: np.ndarray
) -> tuple[np.ndarray | None, Pattern | None]:
    """Returns a batch's `words` and `merge`. `is_written` has the shape `[8, packing, 128]`."""
    enabled = np.array(run.enabled)[:, None]  # [8, 1]
    is_new = is_written & enabled[:, None]
    words = np.asarray(is_new.any(1))  # [8, 128]
    is_kept = words[:, None] & ~is_new
    merge = None
    if is_kept.any():
        own = np.arange(is_new.size).reshape(is_new.shape)
        cells = np.where(is_new, own, np.where(is_kept, own + own.size, PADDING))
        merge = Pattern(cells, own.size // SUBLANES)
    return (words if (enabled & ~words).any() else None), merge
