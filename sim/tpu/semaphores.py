"""Semaphores, and what a wait on one proves.

A wait cannot tell which signals let it through. So it learns only what any set of them that is
large enough would tell it. Copies count bytes as they go, and in any order, so a wait proves one
done only if it leaves nothing outstanding on the semaphore.
"""

from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mosaic_opt.sim.concurrency.races import Access
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment, Note

T = TypeVar("T")


class Signal(NamedTuple):
    moment: Moment
    amount: int
    clock: Array
    finishes: Sequence[Access] = ()
    """Those of a copy."""


class Semaphore:
    def __init__(self, name: str, key: Hashable = None, count: int = 0) -> None:
        self.name, self.key = name, key
        """The key is the same on every core that has this semaphore."""
        self.count = count
        self.promised = count
        """The count once every copy in flight has landed."""
        self.in_flight: list[Callable[[], None]] = []
        self.signals: list[Signal] = []
        """Those that could tell the waiter something new."""
        self.last_signal: Signal | None = None
        self._last_wait: tuple[Moment, int] | None = None
        """If it left something outstanding."""
        self._known, self._unfinished = count, list[Access]()

    def promise(self, signal: Signal) -> None:
        self.promised += signal.amount
        self.last_signal = signal
        self._unfinished += signal.finishes
        if signal.amount > 0:
            self.signals.append(signal)
        else:
            self._known += signal.amount

    def learn(self, amount: int, clock: Array, core: int) -> None:
        """Advances a core's clock by what follows from a count of at least `amount`."""
        if amount >= self.promised:
            for each in self.signals:
                np.maximum(clock, each.clock, out=clock)
            for access in self._unfinished:
                access.ends.append((core, int(clock[core])))
            self._known, self.signals, self._unfinished = self.promised, [], []
        elif amount > self._known:
            clocks = np.array([each.clock for each in self.signals])
            amounts, needed = np.array([each.amount for each in self.signals]), amount - self._known
            # For each core, the least that signals which add up to enough must know of it.
            for other in np.flatnonzero(amounts @ (clocks <= clock) < needed):
                order = np.argsort(clocks[:, other])
                clock[other] = clocks[
                    order[np.searchsorted(amounts[order].cumsum(), needed)], other
                ]
            is_new = (clocks > clock).any(axis=1)
            self._known += int(amounts[~is_new].sum())
            self.signals = [self.signals[each] for each in np.flatnonzero(is_new)]

    def take(self, amount: int, moment: Moment) -> None:
        self.count -= amount
        self.promised -= amount
        self._known -= amount
        self._last_wait = (moment, amount) if self.promised else None

    def why_unproven(self) -> Iterator[Note]:
        """For a race with a copy that signals it."""
        if self._last_wait:
            moment, amount = self._last_wait
            yield moment.note(
                f"waits for {amount} bytes, which leaves {self.promised} outstanding on "
                f"{self.name}, so no copy need be done"
            )

    def wrong_size(self, moment: Moment, amount: int) -> Fault | None:
        """A wait may stand for several copies, so ask this only when counts do not add up."""
        copy = self.last_signal
        if copy is None or not copy.finishes or not self.promised or amount == copy.amount:
            return None
        return moment.fault(
            f"waits for {amount} bytes on {self.name}, but its copy has {copy.amount}",
            [
                copy.moment.note("starts that copy"),
                (None, "a wait needs refs of the same size as its copy's"),
            ],
        )

    def check_zero(self, end: Note) -> None:
        if not self.promised or (signal := self.last_signal) is None:
            return
        is_uneven = signal.finishes and signal.amount and self.promised % signal.amount
        if is_uneven and self._last_wait and (fault := self.wrong_size(*self._last_wait)):
            raise fault
        problem = "is never awaited: it leaves" if signal.finishes else "leaves"
        message = f"{problem} {self.name} at {self.promised}, not 0; a wait is missing"
        waits = [self._last_wait[0].note("is the last wait on it")] if self._last_wait else []
        raise signal.moment.fault(message, [*waits, end])


class Wait(NamedTuple):
    """What a blocked op yields. With no amount it only looks, and lets other cores go first."""

    semaphore: Semaphore
    amount: int | None


Blocking = Generator[Wait, None, T]
