"""What becomes of an encoding under the ops that renumber elements and move none between threads.

Each function takes the encoding and the shape on one side of an op. It returns the encoding on the
other side, or None if there is none that Triton is sure to take.

>>> rows = Blocked(sizes=(1, 4), lanes=(4, 8), warps=(4, 1), order=(1, 0))
>>> reshaped(rows, (16, 32), (512,))
Blocked(sizes=(4,), lanes=(32,), warps=(4,), order=(0,))
"""

import math
from collections.abc import Callable
from functools import lru_cache

from mosaic_opt.layout.triton.distributed import Blocked, Encoding, encode, lay_out
from mosaic_opt.layout.triton.linear import Basis, LinearLayout, Shape


def _renumbered(
    layout: LinearLayout, shape: Shape, move: Callable[[Basis], Basis]
) -> Encoding | None:
    """Triton drops the registers that repeat others in some places and not in others."""
    if not all(map(any, layout.registers)):
        return None
    levels = layout.registers, layout.lanes, layout.warps
    return encode(LinearLayout(shape, *(tuple(map(move, bases)) for bases in levels)))


def transposed(encoding: Encoding, shape: Shape, order: Shape) -> Encoding | None:
    """Dimension i of the result is dimension `order[i]` of the operand."""

    def permute(numbers: Shape) -> Shape:
        return tuple(numbers[dim] for dim in order)

    if isinstance(encoding, Blocked):
        sizes, lanes, warps = map(permute, encoding[:3])
        return Blocked(sizes, lanes, warps, tuple(map(order.index, encoding.order)))
    return _renumbered(lay_out(encoding, shape), permute(shape), permute)


@lru_cache(maxsize=1 << 12)
def reshaped(encoding: Encoding, shape: Shape, new_shape: Shape) -> Encoding | None:
    layout = lay_out(encoding, shape)
    strides = [math.prod(new_shape[dim + 1 :]) for dim in range(len(new_shape))]

    def unravel(basis: Basis) -> Basis:
        (index,) = layout.flat([basis])
        return tuple(
            index // stride % size for stride, size in zip(strides, new_shape, strict=True)
        )

    return _renumbered(layout, new_shape, unravel)


def joined(encoding: Encoding) -> Encoding | None:
    """Each pair is in two neighbouring registers of one thread."""
    if not isinstance(encoding, Blocked):
        return None
    sizes, lanes, warps, order = encoding
    return Blocked((*sizes, 2), (*lanes, 1), (*warps, 1), (len(order), *order))


def split(encoding: Encoding) -> Encoding | None:
    if not isinstance(encoding, Blocked) or len(encoding.order) < 2:
        return None
    sizes, lanes, warps, order = encoding
    half = Blocked(sizes[:-1], lanes[:-1], warps[:-1], order[1:])
    return half if joined(half) == encoding else None
