"""Triton's encodings, each as a function from its fields and a shape.

A distributed one gives a `LinearLayout`. With 4 neighbours in a thread, 32x32 takes one more
register bit, to cover the right half:

>>> layout = blocked((32, 32), sizes=(1, 4), lanes=(8, 4), warps=(4, 1), order=(1, 0))
>>> layout.registers, layout.element(register=5, lane=6, warp=1)
(((0, 1), (0, 2), (0, 16)), (9, 25))

A shared one gives the offset of each element:

>>> swizzled_offsets((2, 4), vec=2, per_phase=1, max_phase=2, order=(1, 0)).tolist()
[[0, 1, 2, 3], [6, 7, 4, 5]]
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from mosaic_opt.layout.triton.linear import Basis, LinearLayout, Shape

_MAX_BOX_ROWS = 256


class _Bases:
    """Collects bases. Each dimension has a stride, which doubles with every basis along it."""

    def __init__(self, shape: Shape) -> None:
        self._shape, self._strides = shape, [1] * len(shape)
        self.registers: list[Basis] = []
        self.lanes: list[Basis] = []
        self.warps: list[Basis] = []

    def add(self, bases: list[Basis], dim: int | None, count: int) -> None:
        """Adds bases for `count` positions along a dimension. With None, those are copies."""
        for _ in range(count.bit_length() - 1):
            basis = [0] * len(self._shape)
            if dim is not None:
                basis[dim] = self._strides[dim] % self._shape[dim]
                self._strides[dim] *= 2
            bases.append(tuple(basis))

    def fill(self, dims: Iterable[int]) -> LinearLayout:
        """Adds registers until the tensor is covered."""
        for dim in dims:
            self.add(self.registers, dim, self._shape[dim] // self._strides[dim])
        return LinearLayout(
            self._shape, tuple(self.registers), tuple(self.lanes), tuple(self.warps)
        )


def blocked(
    shape: Shape,
    *,
    sizes: Sequence[int],
    lanes: Sequence[int],
    warps: Sequence[int],
    order: Sequence[int],
) -> LinearLayout:
    own = _Bases(shape)
    for bases, counts in (own.registers, sizes), (own.lanes, lanes), (own.warps, warps):
        for dim in order:
            own.add(bases, dim, counts[dim])
    return own.fill(order)


def _add_warps(own: _Bases, warps: Sequence[int], version: int, copied: int | None) -> None:
    """Version 2 counts warps along N first, and 3 along M. A batch comes last."""
    m, n = len(warps) - 2, len(warps) - 1
    for dim in (*((n, m) if version == 2 else (m, n)), *range(m)):
        own.add(own.warps, None if dim == copied else dim, warps[dim])


def mma_accumulator(
    shape: Shape, *, version: int, warps: Sequence[int], columns: int
) -> LinearLayout:
    """`columns` is the N of one instruction."""
    own, m, n = _Bases(shape), len(shape) - 2, len(shape) - 1
    own.add(own.registers, n, 2)
    own.add(own.lanes, n, 4)
    own.add(own.lanes, m, 8)
    own.add(own.registers, m, 2)
    own.add(own.registers, n, columns // 8)
    _add_warps(own, warps, version, copied=None)
    return own.fill((n, m, *range(m)))


def mma_operand(
    shape: Shape, *, is_left: bool, version: int, warps: Sequence[int], k_width: int
) -> LinearLayout:
    own, rank = _Bases(shape), len(shape)
    k, other = (rank - 1, rank - 2) if is_left else (rank - 2, rank - 1)
    own.add(own.registers, k, k_width)
    own.add(own.lanes, k, 4)
    own.add(own.lanes, other, 8)
    if is_left:
        own.add(own.registers, other, 2)
    own.add(own.registers, k, 2)
    _add_warps(own, warps, version, copied=k)
    return own.fill((k, other, *range(rank - 2)))


def stated(shape: Shape, *levels: Sequence[Sequence[int]]) -> LinearLayout:
    """Takes the bases of registers, lanes and warps. What lies outside the shape is zero."""
    registers, lanes, warps = (
        tuple(
            tuple(x if x < size else 0 for x, size in zip(basis, shape, strict=True))
            for basis in bases
        )
        for bases in levels
    )
    return LinearLayout(shape, registers, lanes, warps)


def swizzled_offsets(
    shape: Shape, *, vec: int, per_phase: int, max_phase: int, order: Sequence[int]
) -> np.ndarray:
    major_first = list(reversed(order))
    stored = [shape[dim] for dim in major_first]
    offsets = np.arange(math.prod(shape)).reshape(stored)
    if len(shape) > 1:
        phases = np.arange(stored[-2]) // per_phase % max_phase
        offsets = offsets ^ (vec * phases % stored[-1])[:, np.newaxis]
    return offsets.transpose(np.argsort(major_first))


def nvmma_offsets(shape: Shape, *, swizzle: int, bits: int, is_transposed: bool) -> np.ndarray:
    """Rows are cut into strips of `swizzle` bytes, in boxes of up to 256 rows."""
    if is_transposed and len(shape) > 1:
        turned = (*shape[:-2], shape[-1], shape[-2])
        return nvmma_offsets(turned, swizzle=swizzle, bits=bits, is_transposed=False).swapaxes(
            -1, -2
        )
    size, width = math.prod(shape), 8 * swizzle // bits
    if not width or shape[-1] % width:
        return np.arange(size).reshape(shape)
    rows, columns = np.indices((size // shape[-1], shape[-1]))
    height = math.gcd(len(rows), _MAX_BOX_ROWS)
    phases = 128 // bits * (rows // (128 // swizzle) % (swizzle // 16))
    boxes = rows // height * (shape[-1] // width) + columns // width
    return np.reshape((boxes * height + rows % height) * width + (columns % width ^ phases), shape)
