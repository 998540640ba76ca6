"""The placements that only a TPU has: tiled memory, and rows that are packed into words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.memory.placement import Index, Mapped, Placement, as_single_pieces


def tiling_of(type: Type) -> TiledLayout | None:
    """Returns the layout of a memref type that is tiled."""
    return type.layout if isinstance(type.layout, TiledLayout) else None


@dataclass(frozen=True)
class Tiled:
    """The placement of a memref with a `#tpu.tiled` layout."""

    width: int
    offset: int
    layout: TiledLayout
    start: tuple[int, ...]
    """Where a slice begins. It stays an index, since it need not be on a tile's boundary."""

    def locate(self, index: Index) -> Array:
        shifted = [first + i for first, i in zip(self.start, index, strict=True)]
        return as_single_pieces(self.offset + self.layout.address(shifted))

    def shift(self, start: Sequence[int]) -> "Tiled":
        total = tuple(old + new for old, new in zip(self.start, start, strict=True))
        return Tiled(self.width, self.offset, self.layout, total)

    def round_up(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.layout.padded(shape)

    @property
    def starts_on_a_tile(self) -> bool:
        tile = self.layout.first_tile
        return all(first % size == 0 for first, size in zip(self.start, tile, strict=True))

    def squeeze(self, kept: Sequence[int], layout: TiledLayout) -> "Tiled":
        """Keeps some dimensions, under their layout. The others' starts go into the offset."""
        dropped = [0 if dim in kept else first for dim, first in enumerate(self.start)]
        offset = self.offset + self.layout.address(dropped)
        return Tiled(self.width, offset, layout, tuple(self.start[dim] for dim in kept))


def repack_rows(placement: Placement, old_width: int, new_width: int) -> Placement:
    """Returns the placement after a bitcast, which joins consecutive rows or splits each row.

    Elements of 32 bits over a row-major 4x3 array of 16 bits are each made of two pieces:

    >>> from mosaic_opt.sim.memory.placement import Strided
    >>> words = repack_rows(Strided.row_major(16, (4, 3)), 16, 32)
    >>> words.locate([1, 2]).tolist()  # The elements [2, 2] and [3, 2].
    [8, 11]
    """
    if new_width > old_width:
        return _join_rows(placement, new_width // old_width)
    return _split_rows(placement, old_width // new_width, new_width)


def _join_rows(placement: Placement, count: int) -> Placement:
    def locate(index: Index) -> Array:
        *leading, row, column = index
        parts = [placement.locate([*leading, row * count + part, column]) for part in range(count)]
        return np.concatenate(parts, axis=-1)

    return Mapped(placement.width, locate)


def _split_rows(placement: Placement, count: int, new_width: int) -> Placement:
    piece_width = min(placement.width, new_width)
    pieces_per_old_piece = placement.width // piece_width
    pieces_per_element = new_width // piece_width

    def locate(index: Index) -> Array:
        *leading, row, column = index
        old_pieces = placement.locate([*leading, row // count, column])
        shape = old_pieces.shape[:-1]
        # All new pieces of each old element, of shape (*shape, count * pieces_per_element).
        first_pieces = old_pieces[..., np.newaxis] * pieces_per_old_piece
        pieces = (first_pieces + np.arange(pieces_per_old_piece)).reshape(*shape, -1)
        first_wanted = np.asarray(row % count)[..., np.newaxis] * pieces_per_element
        wanted = first_wanted + np.arange(pieces_per_element)
        return np.take_along_axis(pieces, np.broadcast_to(wanted, (*shape, pieces_per_element)), -1)

    return Mapped(piece_width, locate)
