"""Plans the loads and stores that move a vector between registers and memory.

Both planners take the offset in memory of each element that each thread holds: (threads, slots).
In an accumulator over a row-major 64x8 buffer, a thread has two pairs of neighbours:

>>> from mosaic_opt.layout.gpu.registers import ACCUMULATOR
>>> offsets = ACCUMULATOR.table((64, 8)).reshape(128, -1)
>>> plan_pieces(offsets, most=4).tolist()
[[0, 1], [2, 3]]

With 16-bit elements, one `ldmatrix` takes both, and lane 9 gives the address of row 9:

>>> (move,) = plan_matrix_moves(offsets, offsets, bits=16)
>>> move.slots.tolist(), int(move.rows[9])
([[0, 1], [2, 3]], 72)
"""

import math
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.registers import THREADS, Table, check_size
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP

_MATRIX_ROWS = 8
_MOST_MATRICES = 4


def _are_aligned_runs(offsets: np.ndarray) -> bool:
    """Says whether the last axis has neighbours, from a multiple of their number on."""
    count, first = offsets.shape[-1], offsets[..., :1]
    return bool((first % count == 0).all() and (offsets == first + np.arange(count)).all())


def plan_pieces(offsets: np.ndarray, most: int) -> np.ndarray:
    """Groups the slots into the longest aligned runs, up to `most`: (accesses, slots of one)."""
    order = np.argsort(offsets[0], kind="stable")
    count = math.gcd(most, len(order))
    while not _are_aligned_runs(offsets[:, order].reshape(THREADS, -1, count)):
        count //= 2
    return order.reshape(-1, count)


class MatrixMove(NamedTuple):
    """One `ldmatrix` or `stmatrix`."""

    slots: np.ndarray
    """What each of its registers has: (matrices, elements of a register)."""
    rows: np.ndarray
    """For each thread, the element whose address it gives."""
    is_transposed: bool


def plan_matrix_moves(
    offsets: np.ndarray, held: np.ndarray, *, bits: int
) -> list[MatrixMove] | None:
    """Returns None unless each register of a warp has eight whole chunks, as a matrix does."""
    packing = 32 // bits
    if offsets.shape[1] % packing:
        return None
    for is_transposed in (False, True) if bits == 16 else (False,):
        # The axes are: warp, group of lanes, member, register, element.
        order = (0, 3, 2, 4, 1) if is_transposed else (0, 3, 1, 2, 4)
        by_row, elements = (
            array.reshape(WARPGROUP, _MATRIX_ROWS, 4, -1, packing)
            .transpose(order)
            .reshape(WARPGROUP, -1, _MATRIX_ROWS, 8 * CHUNK // bits)
            for array in (offsets, held)
        )
        if not _are_aligned_runs(by_row):
            continue
        slots, moves, first = np.arange(offsets.shape[1]).reshape(-1, packing), [], 0
        while first < len(slots):
            count = min(_MOST_MATRICES, 1 << (len(slots) - first).bit_length() - 1)
            starts = elements[:, first : first + count, :, 0].reshape(WARPGROUP, -1)
            rows = np.tile(starts, LANES // starts.shape[1]).ravel()
            moves.append(MatrixMove(slots[first : first + count], rows, is_transposed))
            first += count
        return moves
    return None


def first_holders(held: np.ndarray) -> np.ndarray:
    """Says of each slot of each thread whether it is the first that has its element."""
    is_first = np.zeros(held.size, bool)
    is_first[np.unique(held, return_index=True)[1]] = True
    return is_first.reshape(held.shape)


def deal_out(size: int, most: int) -> Table:
    """Returns a table for any number of elements. Threads past the end repeat earlier ones.

    >>> deal_out(12, most=4)[:5, 0, 0].tolist()
    [0, 4, 8, 0, 4]
    """
    check_size(size // THREADS)
    run = math.gcd(size, most)
    while size % (THREADS * run) and size % (THREADS * run // 2) == 0 and run > 1:
        run //= 2
    count = -(-size // (THREADS * run))
    return (np.arange(count * THREADS * run) % size).reshape(count, THREADS, run).swapaxes(0, 1)
