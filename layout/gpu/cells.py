"""Where the elements of a matrix lie in Blackwell's tensor memory.

Its layouts are those of registers: the 128 threads are the lanes, and the registers the columns.
A 64x64 accumulator has its right half 16 lanes further down, so it takes 32 columns:

>>> folded = TiledLayout(((64, 64), (16, 32), (1,)), (-5,), (-4, -3), -1)
>>> cells = Cells.of(folded, (64, 64), bits=32)
>>> cells.columns, divmod(int(cells.table[16, 0, 0]), 64)
(32, (0, 32))
"""

from typing import NamedTuple, Self

import numpy as np

from mosaic_opt.layout.gpu import matrices
from mosaic_opt.layout.gpu.registers import (
    THREADS,
    Copies,
    LayoutError,
    Shape,
    Table,
    TiledLayout,
)
from mosaic_opt.layout.gpu.targets import LANES, TMEM_COLUMNS, WARPGROUP

CELL_BITS = 32
LANE_SHIFT = 16
"""An address is its lane shifted by this, plus its column."""
_TILE_ROWS = (32, 64, 128)
_MAX_REGISTERS = 32
"""An instruction may move 128, but all of those would then have to be free at once."""
ACCESS_SHAPES = {"32x32b": (1, 1), "16x256b": (8, 4), "16x128b": (4, 2)}
"""For each shape of `tcgen05.ld` and `st`, the columns and the registers of one repetition."""


class Cells(NamedTuple):
    """A matrix in tensor memory."""

    layout: TiledLayout
    shape: Shape
    table: Table
    """The element at each lane, column, and place in the cell."""

    @classmethod
    def of(cls, layout: TiledLayout, shape: Shape, *, bits: int) -> Self:
        """Raises `LayoutError` for a layout that tensor memory cannot have."""
        if len(shape) != 2 or not layout.tiles or len(layout.tiles[0]) != 2:
            raise LayoutError("tensor memory holds matrices, in tiles of two dimensions")
        tile_rows, tile_columns = layout.tiles[0]
        is_copied = any(isinstance(dim, Copies) and dim.times > 1 for dim in layout.warp_dims)
        if tile_rows not in _TILE_ROWS and not is_copied:
            raise LayoutError(f"its tiles have {tile_rows} rows, and must have 32, 64 or 128")
        table = layout.table(shape)
        packing = table.shape[2]
        if bits > CELL_BITS or (packing != 1 and packing * bits != CELL_BITS):
            raise LayoutError(f"it puts {packing} elements of {bits} bits into a cell of 32")
        if table.shape[1] > TMEM_COLUMNS:
            raise LayoutError(f"it needs {table.shape[1]} columns, but there are {TMEM_COLUMNS}")
        if is_copied:  # These are scales, and one instruction reads those of all rows together.
            tiles = table.reshape(THREADS, shape[0] // tile_rows, shape[1] // tile_columns, -1)
            table = tiles.swapaxes(1, 2).reshape(table.shape)
        return cls(layout, shape, table)

    @property
    def columns(self) -> int:
        return int(self.table.shape[1])

    @property
    def packing(self) -> int:
        return int(self.table.shape[2])

    def column_step(self) -> tuple[int, int] | None:
        """Returns how many columns of the matrix take how many of memory, if they go in turn."""
        width = self.layout.tiles[0][1]
        count = self.columns * width // self.shape[1]
        tiles = self.table % self.shape[1] // width
        in_turn = np.arange(self.columns)[:, np.newaxis] // count
        return (width, count) if (tiles == in_turn).all() else None


class Access(NamedTuple):
    """One `tcgen05.ld` or `tcgen05.st`."""

    shape: str
    repeats: int
    offset: int
    """What is added to the address of the matrix."""
    table: Table
    """The elements that it moves, with a register for each cell."""


def plan_accesses(cells: Cells, shape: str) -> list[Access] | None:
    """Returns instructions of one shape that cover a matrix, if its columns allow that.

    >>> plain = TiledLayout(((128, 1), (32, 1)), (-4,), (-2,), -1)
    >>> accesses = plan_accesses(Cells.of(plain, (128, 24), bits=32), "16x256b")
    >>> [(access.repeats, hex(access.offset)) for access in accesses]
    [(2, '0x0'), (2, '0x100000'), (1, '0x10'), (1, '0x100010')]
    """
    width, registers = ACCESS_SHAPES[shape]
    if cells.columns % width:
        return None
    quarters = LANES * np.arange(WARPGROUP)[:, np.newaxis, np.newaxis]
    accesses, column = [], 0
    while column < cells.columns:
        most = min((cells.columns - column) // width, _MAX_REGISTERS // registers)
        repeats = 1 << most.bit_length() - 1
        rows, columns = matrices.tensor_memory_fragment(shape, repeats * registers)
        for lane in range(0, LANES, int(rows.max()) + 1):
            table = cells.table[quarters + lane + rows.T, column + columns.T]
            offset = lane << LANE_SHIFT | column
            accesses.append(
                Access(shape, repeats, offset, table.reshape(THREADS, -1, cells.packing))
            )
        column += repeats * width
    return accesses
