"""Where the bytes of one TMA copy are, in global memory and in shared memory.

A copy is a list of *rows*, each of which runs along the tensor's last dimension. Rows are cut into
*pieces* of 16 bytes, or of one element if the tensor ends inside such a piece.

Here a box of 2x32 bytes hangs over the last row of a tensor of 3x48:

>>> tensor = Descriptor(position=0, buffer=0, start=0, type="u8", element_bytes=1,
...                     sizes=(3, 48), strides=(48, 1), box=(2, 32), swizzle=32)
>>> box = tiled_box(tensor, corner=(2, 16))
>>> box.starts.tolist(), box.inside.tolist()
([[112, 128], [160, 176]], [[True, True], [False, False]])
>>> shared_starts(tensor, rows=2, piece=16, start=128).tolist()
[[144, 128], [176, 160]]
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK, Descriptor


class Box(NamedTuple):
    """The pieces of a copy in global memory. Both arrays have the shape (rows, pieces)."""

    starts: np.ndarray
    """The first byte of each, in the buffer."""
    inside: np.ndarray
    """Whether each is in the tensor. A load fills the others with zeros, and a store skips them."""
    piece: int
    """The bytes in each."""


def swizzle(address: np.ndarray, width: int) -> np.ndarray:
    """Returns where shared memory keeps each byte. It goes by the address, and not by the box.

    >>> swizzle(np.array([0, 128, 144]), 32).tolist()
    [0, 144, 128]
    """
    return np.asarray(address ^ ((address >> 3) & (width - CHUNK)))


@lru_cache(maxsize=256)
def shared_starts(tensor: Descriptor, rows: int, piece: int, start: int) -> np.ndarray:
    """Returns the first byte of each piece in shared memory. Rows are padded to the swizzle."""
    row_starts = start + np.arange(rows) * max(tensor.row_bytes, tensor.swizzle)
    linear = row_starts[:, np.newaxis] + np.arange(0, tensor.row_bytes, piece)
    return swizzle(linear, tensor.swizzle)


def tiled_box(tensor: Descriptor, corner: Sequence[int]) -> Box:
    """Returns the box that starts at these coordinates, major first."""
    return _cut_rows(tensor, _row_grid(tensor.box[:-1]) + corner[:-1], corner[-1])


def gathered_box(tensor: Descriptor, rows: Sequence[int], column: int) -> Box:
    """Returns some rows of a matrix, one after another."""
    return _cut_rows(tensor, np.array(rows)[:, np.newaxis], column)


def window_box(tensor: Descriptor, first: Sequence[int], offsets: Sequence[int]) -> Box:
    """Returns an im2col copy: one pixel of each window, from the window at `first` on.

    `first` has the image, the spatial coordinates and the channel.
    """
    assert tensor.windows, "only an im2col descriptor has windows"
    lower, upper, steps = tensor.windows
    *position, channel = first
    pixels = []
    for _ in range(tensor.box[0]):
        pixels.append(list(position))
        for dim in reversed(range(len(steps))):
            position[dim + 1] += steps[dim]
            if position[dim + 1] < tensor.sizes[dim + 1] + upper[dim]:
                break
            position[dim + 1] = lower[dim]
        else:
            position[0] += 1
    return _cut_rows(tensor, np.array(pixels) + np.array([0, *offsets]), channel)


@lru_cache(maxsize=64)
def _row_grid(shape: tuple[int, ...]) -> np.ndarray:
    """Returns every index into a shape, in row-major order: (rows, rank)."""
    return np.indices(shape).reshape(len(shape), math.prod(shape)).T


def _cut_rows(tensor: Descriptor, rows: np.ndarray, column: int) -> Box:
    """`rows` has the shape (rows, rank - 1), and each starts at `column`."""
    size, rows = tensor.element_bytes, rows.astype(np.int64)
    length = tensor.sizes[-1] * size
    piece = size if length % CHUNK else CHUNK
    along = np.arange(column * size, column * size + tensor.row_bytes, piece)
    row_starts = tensor.start + size * (rows @ np.array(tensor.strides[:-1], np.int64))
    row_inside = ((rows >= 0) & (rows < tensor.sizes[:-1])).all(axis=1, keepdims=True)
    inside = row_inside & (along >= 0) & (along < length)
    return Box(row_starts[:, np.newaxis] + along, inside, piece)
