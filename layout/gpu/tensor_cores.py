"""The descriptors that tell a tensor core where its operands are, and what to do with them.

`matrices.py` and the simulator decode these. Here they are encoded, from the PTX manual's tables.
"""

from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.registers import LayoutError
from mosaic_opt.layout.gpu.storage import Dim

_SWIZZLE_CODES = {CHUNK: 0, 128: 1, 64: 2, 32: 3}
_CORE_ROWS = 8
"""A tensor core reads shared memory in groups of this many rows."""


class MatrixDescriptor(NamedTuple):
    """A piece of a matrix in shared memory. The offsets count bytes."""

    start: int
    """It counts from the first element of the whole matrix."""
    leading: int
    stride: int
    swizzle: int
    is_transposed: bool
    """Whether M or N is contiguous, and not K."""

    @property
    def bits(self) -> int:
        """The 64 bits of the descriptor, but for the start's."""
        return self.leading >> 4 << 16 | self.stride >> 4 << 32 | _SWIZZLE_CODES[self.swizzle] << 62


def describe_matrix(
    lines: Dim, along_k: Dim, own_lines: range, own_k: range, *, bits: int, swizzle: int
) -> MatrixDescriptor:
    """Describes some rows of A, or columns of B. Raises `LayoutError` if no descriptor fits them.

    This is the second K-step of a row-major 64x128 B of f16, in tiles of 8x64:

    >>> k, n = Dim(64, 64, 8, 1024), Dim(128, 1, 64, 512)
    >>> describe_matrix(n, k, range(128), range(16, 32), bits=16, swizzle=128)
    MatrixDescriptor(start=4096, leading=1024, stride=2048, swizzle=128, is_transposed=True)
    """
    per_row = 8 * swizzle // bits
    line_offsets, k_offsets = lines.offset(np.array(own_lines)), along_k.offset(np.array(own_k))
    is_transposed = bool(k_offsets[1] - k_offsets[0] != 1)
    contiguous, rows = (line_offsets, k_offsets) if is_transposed else (k_offsets, line_offsets)
    across = _step(contiguous, per_row, 1)
    down = _step(rows, _CORE_ROWS, per_row)
    start = int(line_offsets[0] + k_offsets[0])
    if across is None or down is None or any(n * bits % (8 * CHUNK) for n in (start, across, down)):
        raise LayoutError(f"must be in tiles of ({_CORE_ROWS}, {per_row}), or their transposes")
    if is_transposed and swizzle == CHUNK:
        across, down = down, across
    start, leading, stride = (n * bits // 8 for n in (start, across, down))
    return MatrixDescriptor(start, leading, stride, swizzle, is_transposed)


def _step(offsets: np.ndarray, run: int, stride: int) -> int | None:
    """Returns the distance between runs of evenly spaced offsets, or None if they are not that."""
    step = int(offsets[run] - offsets[0]) if len(offsets) > run else 0
    index = np.arange(len(offsets))
    is_regular = np.array_equal(offsets - offsets[0], index // run * step + index % run * stride)
    return step if is_regular and step >= 0 else None


class InstructionDescriptor(NamedTuple):
    """The 32 bits that a `tcgen05.mma` takes its shape and its types from.

    >>> hex(InstructionDescriptor(m=128, n=128, total_type=1, a_type=0, b_type=0).bits)
    '0x8200010'
    """

    m: int
    n: int
    total_type: int
    a_type: int
    b_type: int
    transposes_a: bool = False
    transposes_b: bool = False
    is_sparse: bool = False
    selector: int = 0
    """Which of two columns has the metadata of a sparse A."""
    scale_type: int | None = None
    """1 for `e8m0` and 0 for `e4m3`. The scaled kinds have another format, with no `total_type`."""
    scale_id: int = 0
    """The byte of a cell at which the scales of both A and B start."""

    @property
    def bits(self) -> int:
        common = self.selector | self.is_sparse << 2 | self.a_type << 7 | self.b_type << 10
        common |= self.transposes_a << 15 | self.transposes_b << 16 | self.n // 8 << 17
        if self.scale_type is None:
            return common | self.total_type << 4 | self.m // 16 << 24
        scales = self.scale_id << 4 | self.scale_type << 23 | self.scale_id << 29
        return common | scales | self.m // 128 << 27
