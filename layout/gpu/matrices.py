"""Where the tensor cores find the elements of a matrix: in shared memory, and in registers.

In registers a warp holds 16 rows. Lane `l` is member `t = l % 4` of the group `g = l // 4`, and has
elements of the rows `g` and `g + 8`. Lane 5 has these of an accumulator with 16 columns:

>>> rows, columns = accumulator_fragment(16)
>>> list(zip(rows[:, 5].tolist(), columns[:, 5].tolist()))
[(1, 2), (1, 3), (9, 2), (9, 3), (1, 10), (1, 11), (9, 10), (9, 11)]
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.boxes import swizzle
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.targets import LANES, RESERVED_SHARED_BYTES

WARP_ROWS = 16
K_BYTES = 32
"""One dense instruction takes this much of each row of its operands."""

UNKNOWN_DESCRIPTOR_BITS = 0b1111 << 49 | 1 << 61
"""The bits of a matrix descriptor that we cannot decode: a base offset, and two rare modes."""

Fragment = tuple[np.ndarray, np.ndarray]
"""The row and the column of each element that each lane holds. Both are (elements, lanes)."""

_GROUP, _MEMBER = np.divmod(np.arange(LANES), 4)
_SWIZZLES = (CHUNK, 128, 64, 32)
"""The swizzle for each value of a descriptor's top two bits."""


def _counting(count: int) -> np.ndarray:
    return np.arange(count)[:, np.newaxis]


@lru_cache
def accumulator_fragment(columns: int) -> Fragment:
    """Returns the places of the accumulator of a `wgmma` or an `mma`."""
    j = _counting(columns // 2)
    return _GROUP + 8 * (j // 2 % 2), 8 * (j // 4) + 2 * _MEMBER + j % 2


@lru_cache
def lhs_fragment(registers: int, packing: int) -> Fragment:
    """Returns the places of A, with `packing` elements in each register."""
    register, e = np.divmod(_counting(registers * packing), packing)
    return _GROUP + 8 * (register % 2), packing * (4 * (register // 2) + _MEMBER) + e


@lru_cache
def rhs_fragment(registers: int, packing: int) -> Fragment:
    """Returns the places of the B of an `mma`, as N by K."""
    register, e = np.divmod(_counting(registers * packing), packing)
    return _GROUP + 0 * register, packing * (4 * register + _MEMBER) + e


@lru_cache
def tensor_memory_fragment(shape: str, registers: int) -> Fragment:
    """Returns the cell of each register of a `tcgen05.ld` or `st`, from the address on."""
    j = _counting(registers)
    if shape == "32x32b":
        return np.arange(LANES) + 0 * j, j + 0 * _GROUP
    if shape == "16x64b":
        return _GROUP + 8 * (_MEMBER % 2) + 0 * j, 2 * j + _MEMBER // 2
    if shape == "16x128b":
        return _GROUP + 8 * (j % 2), 4 * (j // 2) + _MEMBER
    return accumulator_fragment(2 * registers)


class SharedMatrix(NamedTuple):
    """What the 64 bits of a matrix descriptor say. Its offsets count bytes.

    >>> SharedMatrix.decode(0x4000_0040_0001_0040)
    SharedMatrix(start=0, leading=16, stride=1024, swizzle=128)
    """

    start: int
    """It counts from the start of dynamic shared memory."""
    leading: int
    stride: int
    swizzle: int

    @classmethod
    def decode(cls, bits: int) -> "SharedMatrix":
        start, leading, stride = ((bits >> first & 0x3FFF) << 4 for first in (0, 16, 32))
        return cls(start - RESERVED_SHARED_BYTES, leading, stride, _SWIZZLES[bits >> 62])


@lru_cache(maxsize=4096)
def chunks_along_k(matrix: SharedMatrix, rows: range, k_bytes: int) -> np.ndarray:
    """Returns the chunks of some rows of a matrix whose K is contiguous: (rows, chunks)."""
    i, along = np.array(rows)[:, np.newaxis], np.arange(0, k_bytes, CHUNK)
    width = matrix.swizzle
    offsets = (
        i // 8 * matrix.stride + i % 8 * width + along // width * matrix.leading + along % width
    )
    return swizzle(matrix.start + offsets, width)


@lru_cache(maxsize=4096)
def chunks_along_rows(matrix: SharedMatrix, row_bytes: range, k: int) -> np.ndarray:
    """Returns the chunks of a matrix whose M or N is contiguous: (k, chunks).

    `row_bytes` steps through the chunks that are wanted of each line.
    """
    along, line, width = np.array(row_bytes), _counting(k), matrix.swizzle
    across, down = matrix.leading, matrix.stride
    if width == CHUNK:
        across, down = down, across
    offsets = along // width * across + along % width + line // 8 * down + line % 8 * width
    return swizzle(matrix.start + offsets, width)
