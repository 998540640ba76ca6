"""Which element of a vector each thread of a warpgroup holds in each of its registers.

Every layout becomes one table, and all that the lowering does with vectors follows from that. In
the accumulator of a `wgmma`, thread 5 has two registers of two elements for each 8 columns:

>>> table = ACCUMULATOR.table((64, 8))
>>> table.shape, [divmod(flat, 8) for flat in table[5].ravel().tolist()]
((128, 2, 2), [(1, 2), (1, 3), (9, 2), (9, 3)])
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP

THREADS = WARPGROUP * LANES
THREAD_BITS = THREADS.bit_length() - 1
LANE_BITS = LANES.bit_length() - 1
MAX_ELEMENTS_PER_THREAD = 8192
"""A thread has 255 registers, so far fewer already spill."""

Shape = tuple[int, ...]
Table = np.ndarray
"""The row-major index of each element that is held: (threads, registers, elements of one)."""


class LayoutError(ValueError):
    """A layout does not suit a shape or a use. The text is fit to show."""


class Copies(NamedTuple):
    """Stands for warps or lanes that all hold the same."""

    times: int


@dataclass(frozen=True)
class TiledLayout:
    """A `#mosaic_gpu.TiledLayout`. Its entry in docs/gpu-ops.md says what the fields mean."""

    tiles: tuple[Shape, ...]
    warp_dims: tuple[int | Copies, ...]
    lane_dims: tuple[int | Copies, ...]
    vector_dim: int

    def table(self, shape: Shape) -> Table:
        return _tiled_table(self, shape)


@dataclass(frozen=True)
class StridedLayout:
    """Register r of thread x holds the v flat elements from (128 r + x) v on."""

    shape: Shape
    vector_size: int

    def table(self, shape: Shape) -> Table:
        size, run = math.prod(shape), THREADS * self.vector_size
        if shape != self.shape:
            raise LayoutError(f"it is for the shape {_format(self.shape)}, not {_format(shape)}")
        if size % run or not size:
            raise LayoutError(
                f"{size} elements are no multiple of {run}, a register in each thread"
            )
        check_size(size // THREADS)
        return np.arange(size).reshape(-1, THREADS, self.vector_size).swapaxes(0, 1)


class SplatLayout:
    """Every thread holds the first element, which stands for all."""

    def table(self, shape: Shape) -> Table:
        return np.zeros((THREADS, 1, 1), np.int64)


Layout = TiledLayout | StridedLayout | SplatLayout

SPLAT = SplatLayout()
ACCUMULATOR = TiledLayout(((64, 8), (16, 8), (8, 8), (2,)), (-7,), (-3, -2), -1)


def _format(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "()"


def check_size(elements_per_thread: int) -> None:
    if elements_per_thread > MAX_ELEMENTS_PER_THREAD:
        raise LayoutError(f"a thread would hold over {MAX_ELEMENTS_PER_THREAD:,} elements")


@lru_cache(maxsize=256)
def _tiled_table(layout: TiledLayout, shape: Shape) -> Table:
    check_size(math.prod(shape) // THREADS)
    if not math.prod(shape) or len(shape) + sum(map(len, layout.tiles)) > 32:
        raise LayoutError("it has no elements, or too many dimensions")
    flat = np.arange(math.prod(shape)).reshape(shape)
    for tile in layout.tiles:
        flat = _split_into_tiles(flat, tile)

    threads = (*layout.warp_dims, *layout.lane_dims)
    named = [dim % flat.ndim for dim in (*threads, layout.vector_dim) if isinstance(dim, int)]
    if len(set(named)) != len(named):
        raise LayoutError("it names a dimension twice")
    sizes = [dim.times if isinstance(dim, Copies) else flat.shape[dim] for dim in threads]
    warps = math.prod(sizes[: len(layout.warp_dims)])
    lanes = math.prod(sizes[len(layout.warp_dims) :])
    if (warps, lanes) != (WARPGROUP, LANES):
        raise LayoutError(f"it has {warps} warps of {lanes} lanes, and must have 4 of 32")
    others = [dim for dim in range(flat.ndim) if dim not in named]
    ordered = flat.transpose(*named[:-1], *others, named[-1])
    distinct = [1 if isinstance(dim, Copies) else flat.shape[dim] for dim in threads]
    ordered = ordered.reshape(*distinct, -1, flat.shape[layout.vector_dim])
    check_size(math.prod(ordered.shape[-2:]))
    table = np.broadcast_to(ordered, (*sizes, *ordered.shape[-2:]))
    return table.reshape(THREADS, *ordered.shape[-2:])


def _split_into_tiles(array: np.ndarray, tile: Shape) -> np.ndarray:
    """Replaces the trailing dimensions by the counts of tiles, and then a tile's own."""
    kept = array.ndim - len(tile)
    if kept < 0 or any(size % part for size, part in zip(array.shape[kept:], tile, strict=True)):
        raise LayoutError(f"its tile {_format(tile)} does not divide {_format(array.shape)}")
    pairs = [
        n for size, part in zip(array.shape[kept:], tile, strict=True) for n in (size // part, part)
    ]
    split = array.reshape(*array.shape[:kept], *pairs)
    return split.transpose(
        *range(kept), *range(kept, split.ndim, 2), *range(kept + 1, split.ndim, 2)
    )


class Sources(NamedTuple):
    """Where each thread finds each element that it wants. Both are (threads, wanted)."""

    lanes: np.ndarray
    """The lane of its own warp that has the element. That is itself wherever it can be."""
    slots: np.ndarray
    """The element's place among all that this lane holds."""

    @property
    def is_local(self) -> bool:
        return bool((self.lanes == np.arange(THREADS)[:, np.newaxis] % LANES).all())


def find_sources(held: np.ndarray, wanted: np.ndarray) -> Sources | None:
    """Matches two arrays of elements by thread. Returns None if one must come from another warp.

    >>> held = StridedLayout((128,), 1).table((128,))
    >>> find_sources(held, held ^ 1).lanes[:4, 0].tolist(), find_sources(held, held ^ 32)
    ([1, 0, 3, 2], None)
    """
    held, wanted = held.reshape(THREADS, -1), wanted.reshape(THREADS, -1)
    threads, span = np.arange(THREADS)[:, np.newaxis], int(max(held.max(), wanted.max())) + 1

    def search(owners: np.ndarray) -> np.ndarray:
        """Returns the flat position in `held` of each element in its owner, or -1."""
        keys, queries = (owners * span + held).ravel(), owners * span + wanted
        order = np.argsort(keys, kind="stable")
        found = order[np.minimum(np.searchsorted(keys[order], queries), keys.size - 1)]
        return np.where(keys[found] == queries, found, -1)

    positions = search(threads)
    if (positions < 0).any():
        positions = np.where(positions < 0, search(threads // LANES), positions)
    if (positions < 0).any():
        return None
    owners, slots = np.divmod(positions, held.shape[1])
    return Sources(owners % LANES, slots)


def with_bit_flipped(table: np.ndarray, bit: int) -> np.ndarray:
    """Returns for each thread the row of the thread whose number differs in one bit."""
    return np.take(table, np.arange(THREADS) ^ (1 << bit), axis=0)


def copy_bits(table: Table) -> int:
    """Returns the bits of a thread's number that make no difference to what it holds."""
    bits = range(THREAD_BITS)
    return sum(1 << bit for bit in bits if np.array_equal(table, with_bit_flipped(table, bit)))


class BitField(NamedTuple):
    """Some adjacent bits of a thread's number, which count in steps of `weight`."""

    first: int
    width: int
    weight: int


def as_bit_fields(numbers: np.ndarray) -> list[BitField] | None:
    """Writes a number for each thread as thread 0's plus some fields, if that can be done.

    >>> threads = np.arange(128)
    >>> as_bit_fields(7 + threads % 4 * 2 + threads // 32 * 100)
    [BitField(first=0, width=2, weight=2), BitField(first=5, width=2, weight=100)]
    """
    weights = [int(numbers[1 << bit] - numbers[0]) for bit in range(THREAD_BITS)]
    bits = np.arange(THREADS)[:, np.newaxis] >> np.arange(THREAD_BITS) & 1
    if not np.array_equal(numbers, numbers[0] + bits @ weights):
        return None
    fields: list[BitField] = []
    for bit, weight in enumerate(weights):
        last = fields[-1] if fields else None
        if last and last.first + last.width == bit and last.weight << last.width == weight:
            fields[-1] = last._replace(width=last.width + 1)
        elif weight:
            fields.append(BitField(bit, 1, weight))
    return fields


class Reduction(NamedTuple):
    """How threads combine their elements, when some dimensions are reduced."""

    groups: list[list[int]]
    """The slots that each thread first combines by itself, for each of its partial results."""
    results: np.ndarray
    """The element of the result that each partial result is a part of: (threads, groups)."""
    bits: list[int]
    """The bits of a thread's number along which partial results are then combined."""


def plan_reduction(table: Table, shape: Shape, dims: list[int]) -> Reduction:
    """Raises `LayoutError` if the threads do not all take the same steps.

    >>> plan = plan_reduction(ACCUMULATOR.table((64, 16)), (64, 16), [1])
    >>> plan.groups, plan.bits
    ([[0, 1, 4, 5], [2, 3, 6, 7]], [0, 1])
    """
    kept = [1 if dim in dims else size for dim, size in enumerate(shape)]
    result_of = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), shape).ravel()
    results = result_of[table.reshape(THREADS, -1)]
    groups: dict[bytes, list[int]] = {}
    for slot in range(results.shape[1]):
        groups.setdefault(results[:, slot].tobytes(), []).append(slot)
    copies = copy_bits(table)
    bits = [
        bit
        for bit in range(THREAD_BITS)
        if not copies >> bit & 1 and np.array_equal(results, with_bit_flipped(results, bit))
    ]
    extent = math.prod(shape) // math.prod(kept)
    if any(len(slots) << len(bits) != extent for slots in groups.values()):
        raise LayoutError("its threads do not hold equal parts of each result")
    return Reduction(
        list(groups.values()), results[:, [slots[0] for slots in groups.values()]], bits
    )
