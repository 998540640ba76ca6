"""The blocked encodings that are worth trying for a shape."""

import math
from collections.abc import Iterator

from mosaic_opt.layout.triton.distributed import Blocked, Threads
from mosaic_opt.layout.triton.linear import Shape

_SIZES = 1, 2, 4, 8, 16, 32


def _splits(count: int, room: Shape) -> Iterator[Shape]:
    """Yields the ways to deal a power of two out to dimensions that have only so much room.

    >>> list(_splits(4, (2, 8)))
    [(1, 4), (2, 2)]
    """
    if len(room) == 1:
        if count <= room[0]:
            yield (count,)
        return
    for bits in range(min(count, room[0]).bit_length()):
        for rest in _splits(count >> bits, room[1:]):
            yield (1 << bits, *rest)


def _fill(count: int, room: Shape, slowest: int) -> Iterator[Shape]:
    """Where there is too little room, the slowest dimension takes the rest, as copies."""
    if (copies := count // math.prod(room)) > 1:
        yield tuple(size * copies if dim == slowest else size for dim, size in enumerate(room))
    else:
        yield from _splits(count, room)


def _left(room: Shape, taken: Shape) -> Shape:
    return tuple(max(size // count, 1) for size, count in zip(room, taken, strict=True))


def candidates(shape: Shape, order: Shape, threads: Threads) -> Iterator[Blocked]:
    """A thread has its neighbours along the first of `order`, and no thread is idle for them."""
    per_thread = max(math.prod(shape) // math.prod(threads), 1)
    for size in _SIZES:
        if size > min(shape[order[0]], per_thread):
            break
        sizes = tuple(size if dim == order[0] else 1 for dim in range(len(shape)))
        room = _left(shape, sizes)
        for lanes in _fill(threads.lanes, room, order[-1]):
            for warps in _fill(threads.warps, _left(room, lanes), order[-1]):
                yield Blocked(sizes, lanes, warps, order)
