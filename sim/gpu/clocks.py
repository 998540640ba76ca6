"""Vector clocks for a grid of any size, with a row for each kind of order that PTX has.

A clock has a column for each warp of one cluster, and one for each warp's work on the tensor core.
Only atomics order two clusters, so a clock keeps the columns of another cluster only once it has
heard from that. Thus its size does not grow with the grid.

Here warp 0 stores, and signals warp 1 twice: before and after a proxy fence.

>>> domain = Domain()
>>> writer, reader = (Clock.starting(domain, columns=2, own=number) for number in (0, 1))
>>> store = writer.now(0)
>>> reader.learn(writer)
>>> reader.has_seen(domain, Row.DATA, [store]), reader.has_seen(domain, Row.PROXY, [store])
(True, False)
>>> writer.fence(Row.PROXY, 0)
>>> reader.learn(writer)
>>> reader.has_seen(domain, Row.PROXY, [store])
True
"""

from collections.abc import Iterable, Mapping
from enum import IntEnum

import numpy as np

from mosaic_opt.sim.concurrency.agent import FIRST_TIME, Epoch
from mosaic_opt.sim.elements import Array


class Row(IntEnum):
    """What it proves that a time is in a clock."""

    DATA = 0
    """The accesses up to then come before the owner's next."""
    CONTROL = 1
    """They have been made, which is all that a relaxed barrier proves."""
    PROXY = 2
    """A proxy fence has followed them too, so TMA and the tensor cores see them."""
    TENSOR = 3
    """A `tcgen05.fence::before_thread_sync` has followed them too."""


class Domain:
    """Stands for one cluster in clocks and accesses, which may outlive it."""

    has_released = False
    """Whether an atomic has passed any of its clocks on."""
    has_ended = False

    @property
    def is_sealed(self) -> bool:
        """Whether nothing can ever be ordered after its accesses."""
        return self.has_ended and not self.has_released


class Clock:
    """What one warp has heard of, or what a signal carries."""

    __slots__ = ("domain", "foreign", "times")

    def __init__(self, domain: Domain, times: Array, foreign: Mapping[Domain, Array]) -> None:
        self.domain = domain
        self.times = times
        """Of shape (rows, columns)."""
        self.foreign = foreign
        """The times of other clusters. It never changes, nor do its arrays, so clocks share it."""

    @classmethod
    def starting(cls, domain: Domain, *, columns: int, own: int) -> "Clock":
        times = np.zeros((len(Row), columns), np.int32)
        times[: Row.PROXY, own] = FIRST_TIME
        return cls(domain, times, {})

    def copy(self) -> "Clock":
        return Clock(self.domain, self.times.copy(), self.foreign)

    def now(self, own: int) -> Epoch:
        return own, self.times.item(Row.DATA, own)

    def tick(self, own: int) -> None:
        self.times[: Row.PROXY, own] += 1

    def relaxed(self) -> "Clock":
        """Returns the part of it that a relaxed signal carries."""
        times = np.zeros_like(self.times)
        times[Row.CONTROL] = self.times[Row.CONTROL]
        return Clock(self.domain, times, {})

    def fence(self, row: Row, own: int) -> None:
        """Has a fence of one kind follow all that the owner has heard of."""
        np.maximum(self.times[row], self.times[Row.DATA], out=self.times[row])
        self.tick(own)

    def learn(self, other: "Clock") -> None:
        if other.domain is self.domain:
            np.maximum(self.times, other.times, out=self.times)
            if other.foreign is self.foreign or not other.foreign:
                return
        foreign = dict(self.foreign)
        for domain, times in [*other.foreign.items(), (other.domain, other.times.copy())]:
            if domain is self.domain:
                np.maximum(self.times, times, out=self.times)
            elif foreign.setdefault(domain, times) is not times:
                foreign[domain] = np.maximum(foreign[domain], times)
        self.foreign = foreign

    def has_seen(self, domain: Domain, row: Row, epochs: Iterable[Epoch]) -> bool:
        """Says whether the owner has heard of any one of a cluster's epochs."""
        times = self.times if domain is self.domain else self.foreign.get(domain)
        if times is not None:
            for column, time in epochs:
                if times.item(row, column) >= time:
                    return True
        return False


def joined(first: Clock | None, second: Clock) -> Clock:
    """Returns a clock with all that both have heard. It may be `first`, changed in place."""
    if first is None:
        return second.copy()
    first.learn(second)
    return first
