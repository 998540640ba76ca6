"""The one form of every distributed encoding: a map that is linear over bits.

Each bit of a register's, a lane's and a warp's number has a *basis*, which is a position in the
tensor. An element is the exclusive or of the bases whose bits are set. A basis of zeros means that
both values of its bit hold the same. Here 4 lanes hold 8 elements, and the two warps are copies:

>>> layout = LinearLayout((8,), registers=((1,),), lanes=((2,), (4,)), warps=((0,),))
>>> layout.element(register=1, lane=3, warp=1)
(7,)
>>> layout.table[0].tolist()
[[0, 1], [2, 3], [4, 5], [6, 7]]
"""

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Shape = tuple[int, ...]
Basis = tuple[int, ...]

SEVERAL = -1
"""Stands for a thread's number where more than one thread is meant."""


def span(numbers: Sequence[int]) -> np.ndarray:
    """Returns the exclusive or of each subset. Bit i of an index says if it has `numbers[i]`.

    >>> span([4, 1]).tolist()
    [0, 4, 1, 5]
    """
    result = np.zeros(1, np.int64)
    for number in numbers:
        result = np.concatenate([result, result ^ number])
    return result


def independent(numbers: Iterable[int]) -> list[int]:
    """Returns those numbers that are no exclusive or of earlier ones."""
    kept: list[int] = []
    reduced: list[int] = []
    for number in numbers:
        rest = number
        for earlier in reduced:
            rest = min(rest, rest ^ earlier)
        if rest:
            kept.append(number)
            reduced.append(rest)
    return kept


@dataclass(frozen=True)
class LinearLayout:
    """Which element of a tensor each register of each thread holds. Sizes are powers of two."""

    shape: Shape
    registers: tuple[Basis, ...]
    lanes: tuple[Basis, ...]
    warps: tuple[Basis, ...]

    def flat(self, bases: Iterable[Basis]) -> list[int]:
        """Returns bases as row-major indices, on which the exclusive or works just as well."""
        strides = [math.prod(self.shape[dim + 1 :]) for dim in range(len(self.shape))]
        return [sum(map(int.__mul__, basis, strides)) for basis in bases]

    @cached_property
    def table(self) -> np.ndarray:
        """The row-major index of each element that is held: (warps, lanes, registers)."""
        bits = self.flat((*self.registers, *self.lanes, *self.warps))
        return span(bits).reshape(1 << len(self.warps), 1 << len(self.lanes), -1)

    def element(self, *, register: int, lane: int, warp: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.table[warp, lane, register], self.shape)))

    @cached_property
    def has_copies(self) -> bool:
        """Whether several threads hold each element."""
        own, threads = independent(self.flat(self.registers)), self.flat(self.lanes + self.warps)
        return len(independent(own + threads)) < len(own) + len(threads)

    @cached_property
    def holders(self) -> np.ndarray:
        """The thread that holds each element, or `SEVERAL`, in the tensor's shape."""
        holders = np.full(math.prod(self.shape), SEVERAL, np.int16)
        if not self.has_copies:
            by_thread = self.table.reshape(-1, self.table.shape[2])
            holders[by_thread] = np.arange(len(by_thread))[:, np.newaxis]
        return holders.reshape(self.shape)

    def run_along(self, dim: int) -> int:
        """Returns how many neighbours along a dimension a thread has in its first registers."""
        run = 1
        for basis in self.registers:
            if basis[dim] != run or sum(basis) != run:
                break
            run *= 2
        return run

    def bits_along(self, bases: Sequence[Basis], axis: int) -> list[int]:
        """Returns the bits of `bases` along which a reduction combines. Copies do not count."""
        return [bit for bit, basis in enumerate(bases) if basis[axis]]

    def without(self, dim: int) -> "LinearLayout":
        """Drops a dimension of size 1, and the registers that only repeat others."""
        registers, lanes, warps = (
            tuple(basis[:dim] + basis[dim + 1 :] for basis in bases)
            for bases in (self.registers, self.lanes, self.warps)
        )
        shape = self.shape[:dim] + self.shape[dim + 1 :]
        return LinearLayout(shape, tuple(filter(any, registers)), lanes, warps)


class Conversion(enum.StrEnum):
    """What it takes to move a tensor from one layout to another, from the cheapest on."""

    FREE = "free"
    SHUFFLES = "shuffles"
    WARP_MEMORY = "shared memory"
    """It goes through memory, but each warp has only its own lanes to wait for."""
    BLOCK_MEMORY = "shared memory and barriers"


def classify_conversion(source: LinearLayout, target: LinearLayout) -> Conversion:
    """Says how Triton does it. It shuffles only if at most one lane's bit becomes a register's."""
    if source.warps != target.warps:
        return Conversion.BLOCK_MEMORY
    if source.lanes == target.lanes:
        return Conversion.FREE
    moved = [basis for basis in source.lanes if any(basis) and basis in target.registers]
    return Conversion.SHUFFLES if len(moved) <= 1 else Conversion.WARP_MEMORY
