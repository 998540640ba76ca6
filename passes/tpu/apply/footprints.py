"""Where the elements of a load or store are in tiled memory.

Memory is taken as a list of sublanes, and every 8 of them as a vreg. So a position in memory has a
cell, just as one in vregs has, and the planner can move elements between the two.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, memoize
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import PADDING
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES


class AxisIndices(NamedTuple):
    """What an access takes of one dimension, counted from the start of its first tile."""

    indices: Sequence[int]
    """A range or a tuple."""
    in_bounds: range
    """An index outside this can only be masked off, or in code that never runs. It is padding."""

    @property
    def is_whole_rows(self) -> bool:
        """Whether the indices are consecutive, in bounds, and start and end at multiples of 128."""
        return (
            isinstance(self.indices, range)
            and self.indices == self.in_bounds
            and self.indices[0] % LANES == 0
            and len(self.indices) % LANES == 0
        )


class Footprint:
    """The cell of each element of an access, counted from the first sublane of its first tile.

    It does not depend on which tile that is, so an unrolled loop's accesses share one footprint.

    Take rows 7 and 8, and columns 0 and 1, of a 16x256 memref of f32. Row 8 is in the second row of
    tiles, which starts two tiles, or 2,048 cells, in:

    >>> rows, columns = (AxisIndices(indices, indices) for indices in (range(7, 9), range(2)))
    >>> footprint = Footprint(TiledLayout(((8, 128),), (2, 1)), 1, (rows, columns))
    >>> footprint.cells.to_array().tolist()
    [[896, 897], [2048, 2049]]
    >>> np.argwhere(footprint.touched).tolist()  # Sublane 7 of vreg 0, and sublane 0 of vreg 2.
    [[0, 7], [2, 0]]
    """

    def __init__(self, layout: TiledLayout, packing: int, axes: tuple[AxisIndices, ...]) -> None:
        self.sublane_size = LANES * packing
        self.axis_cells: list[np.ndarray] = []
        """For each axis, what each of its indices adds to a cell, or `PADDING`."""
        if len(axes) == 1 and axes[0].is_whole_rows:
            # As rows by lanes, a long vector has two short axes instead.
            for indices in np.array(axes[0].indices[::LANES]), np.arange(LANES):
                self.axis_cells.append(_to_cells(layout.offset(0, indices), packing))
        else:
            for dim, axis in enumerate(axes):
                indices = np.array(axis.indices)
                is_in_bounds = (indices >= axis.in_bounds.start) & (indices < axis.in_bounds.stop)
                cells = _to_cells(layout.offset(dim, indices), packing)
                self.axis_cells.append(np.where(is_in_bounds, cells, PADDING))
        shape = tuple(len(axis.indices) for axis in axes)
        self.cells = Cells.from_axes(self.axis_cells).reshape(shape)

    @cached_property
    def touched(self) -> np.ndarray:
        """Whether each sublane holds an element of the access. Its shape is `[vregs, 8]`."""
        by_axis = (
            np.array(distinct(cells[cells >= 0] // self.sublane_size), np.int64)
            for cells in self.axis_cells
        )
        sublanes = np.ravel(sum(np.ix_(*by_axis), np.zeros((), np.int64)))
        flags = np.zeros((sublanes.max(initial=0) // SUBLANES + 1, SUBLANES), np.bool_)
        flags.ravel()[sublanes] = True
        return flags


find_footprint = memoize(Footprint)
"""Gives equal accesses the same object, so that what is derived from it is worked out once."""


def _to_cells(addresses: np.ndarray, packing: int) -> np.ndarray:
    """Converts addresses, in elements, to cells.

    Both count sublane by sublane. Inside one, an address counts the parts of a word first, and a
    cell the lanes: with bf16, address 5 is the upper half of lane 2, which is cell 128 + 2.
    """
    sublane, within = divmod(addresses, LANES * packing)
    lane, subelement = divmod(within, packing)
    return np.asarray((sublane * packing + subelement) * LANES + lane)


@memoize
def alignment(layout: TiledLayout, dim: int, packing: int) -> int:
    """Returns the least step along a dimension that moves all elements by the same whole sublanes.

    An access whose start is a multiple of it has one footprint, wherever it starts. It is often a
    tile, but where the tiles lie end to end, as in a memref of 128 columns, one sublane will do:

    >>> [alignment(TiledLayout(((8, 128),), strides), 0, 1) for strides in ((2, 1), (1, 1))]
    [8, 1]
    """
    rank, tile, sublane_size = len(layout.strides), layout.first_tile[dim], LANES * packing
    if rank == 1:
        per_sublane = sublane_size
    elif dim == rank - 1:
        per_sublane = LANES
    else:
        per_sublane = packing
    finest = min(tile, per_sublane)
    step = layout.offset(dim, finest)
    is_even = step % sublane_size == 0 and layout.offset(dim, tile) == step * (tile // finest)
    return finest if is_even else tile
