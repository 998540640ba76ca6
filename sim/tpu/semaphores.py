"""Semaphores, and what a wait on one proves.

A wait cannot tell which signals let it through. So it learns only what any set of them that is
large enough would tell it. Copies count bytes as they go, and in any order, so a wait proves one
done only if it leaves nothing outstanding on the semaphore.

Here cores 1 and 2 each signal 1. A wait for 1 could have been let through by either, so it learns
of neither. A wait for 2 learns of both:

>>> waiter, *senders = (Agent(number=number, agent_count=3) for number in range(3))
>>> semaphore = Semaphore("s")
>>> for sender in senders:
...     semaphore.add(Signal(sender.moment(), 1, sender.publish()))
>>> semaphore.teach(waiter, 1)
>>> waiter.clock.tolist()
[1, 0, 0]
>>> semaphore.teach(waiter, 2)
>>> waiter.clock.tolist()
[1, 1, 1]
"""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.concurrency.agent import Agent, Clock, Wait
from mosaic_opt.sim.concurrency.races import Access
from mosaic_opt.sim.concurrency.scheduler import Scheduler, Transfer
from mosaic_opt.sim.concurrency.trace import Arrow
from mosaic_opt.sim.errors import Fault, Moment, Note


class Signal(NamedTuple):
    """An amount that an op adds to a semaphore, with the clock that its core published."""

    moment: Moment
    amount: int
    clock: Clock
    finishes: Sequence[Access] = ()
    """The accesses of a copy that are over once this has arrived. A plain signal has none."""


class _PastWait(NamedTuple):
    moment: Moment
    amount: int


class Semaphore:
    """A counting semaphore on one core. It is a `Synchronizer`.

    A copy's signal is *promised* when the copy starts, and counted only when it lands. So `count`
    equals `promised` whenever no copy is in flight.
    """

    kind = "semaphore"

    def __init__(self, name: str, key: Hashable = None, count: int = 0) -> None:
        self.name = name
        self.key = key
        self.count = count
        self.promised = count
        self.in_flight: list[Transfer] = []
        """What lands each copy that has promised it something."""
        self._last_signal: Signal | None = None
        self._informative: list[Signal] = []
        """The signals that could still tell the waiter something new."""
        self._uninformative_amount = count
        """What all other signals add up to, less what waits have taken."""
        self._unfinished: list[Access] = []
        """The accesses of the copies that no wait has proved done."""
        self._partial_wait: _PastWait | None = None
        """The last wait, if it left something outstanding."""
        self._arrows: deque[tuple[Arrow, int]] = deque()
        """For a trace: each signal that is not used up, with the amount that is left of it."""

    @property
    def last_signalled(self) -> Moment | None:
        return self._last_signal.moment if self._last_signal else None

    @property
    def has_surplus(self) -> bool:
        return self.promised != 0

    def add(self, signal: Signal) -> None:
        """Promises a signal. One that is not a copy's is counted at once."""
        self.promised += signal.amount
        if not signal.finishes:
            self.count += signal.amount
        self._last_signal = signal
        self._unfinished += signal.finishes
        if signal.amount > 0:
            self._informative.append(signal)
        else:
            self._uninformative_amount += signal.amount

    def teach(self, agent: Agent, amount: int) -> None:
        """Advances an agent's clock by what follows from a count of at least `amount`."""
        if amount >= self.promised:
            for signal in self._informative:
                agent.learn(signal.clock)
            for access in self._unfinished:
                access.ends.append(agent.now())
            self._uninformative_amount = self.promised
            self._informative, self._unfinished = [], []
        elif amount > self._uninformative_amount:
            self._teach_in_part(agent.clock, needed=amount - self._uninformative_amount)

    def _teach_in_part(self, clock: Clock, needed: int) -> None:
        """Learns of each core the least that any signals which add up to `needed` know of it."""
        clocks = np.array([signal.clock for signal in self._informative])  # (signals, cores)
        amounts = np.array([signal.amount for signal in self._informative])  # (signals,)
        amount_with_no_news = amounts @ (clocks <= clock)  # (cores,)
        for core in np.flatnonzero(amount_with_no_news < needed):
            oldest_first = np.argsort(clocks[:, core])
            last_needed = oldest_first[np.searchsorted(amounts[oldest_first].cumsum(), needed)]
            clock[core] = clocks[last_needed, core]
        has_news = (clocks > clock).any(axis=1)
        self._uninformative_amount += int(amounts[~has_news].sum())
        self._informative = [self._informative[number] for number in np.flatnonzero(has_news)]

    def take(self, amount: int, moment: Moment) -> None:
        """Subtracts what a wait uses up."""
        self.count -= amount
        self.promised -= amount
        self._uninformative_amount -= amount
        self._partial_wait = _PastWait(moment, amount) if self.promised else None

    # For traces.

    def add_arrow(self, arrow: Arrow, amount: int) -> None:
        self._arrows.append((arrow, amount))

    def take_arrows(self, amount: int) -> list[Arrow]:
        """Returns the oldest signals that add up to `amount`. The last may be left in part."""
        taken = []
        while self._arrows and amount > 0:
            arrow, available = self._arrows.popleft()
            taken.append(arrow)
            if available > amount:
                self._arrows.appendleft((arrow, available - amount))
            amount -= available
        return taken

    # For errors.

    def explain_unproven_copy(self) -> Iterator[Note]:
        """Says why a wait did not prove a copy done, for a race with that copy."""
        if self._partial_wait:
            yield self._partial_wait.moment.note(
                f"waits for {self._partial_wait.amount} bytes, which leaves {self.promised} "
                f"outstanding on {self.name}, so no copy need be done"
            )

    def find_wrong_size(self, moment: Moment, amount: int) -> Fault | None:
        """Returns the fault of a wait whose size is not that of the last copy.

        A wait may stand for several copies, so ask this only when the counts do not add up.
        """
        copy = self._last_signal
        if copy is None or not copy.finishes or not self.promised or amount == copy.amount:
            return None
        return moment.fault(
            f"waits for {amount} bytes on {self.name}, but its copy has {copy.amount}",
            [
                copy.moment.note("starts that copy"),
                (None, "a wait needs refs of the same size as its copy's"),
            ],
            Kind.SEMAPHORE,
        )

    def find_leftover(self, end: Note) -> Fault | None:
        """Returns the fault of a semaphore that is not 0 at the end of its life."""
        signal, wait = self._last_signal, self._partial_wait
        if not self.promised or signal is None:
            return None
        is_part_of_a_copy = signal.finishes and signal.amount and self.promised % signal.amount
        if is_part_of_a_copy and wait and (fault := self.find_wrong_size(wait.moment, wait.amount)):
            return fault
        problem = "is never awaited: it leaves" if signal.finishes else "leaves"
        message = f"{problem} {self.name} at {self.promised}, not 0; a wait is missing"
        notes = [wait.moment.note("is the last wait on it"), end] if wait else [end]
        return signal.moment.fault(message, notes, Kind.SEMAPHORE)


@dataclass(slots=True)
class SemaphoreWait(Wait):
    """Waits until a semaphore has `amount`, and subtracts that."""

    scheduler: Scheduler
    semaphore: Semaphore
    amount: int

    @property
    def synchronizer(self) -> Semaphore:
        return self.semaphore

    def is_ready(self) -> bool:
        return self.semaphore.promised >= self.amount

    def complete(self, agent: Agent) -> None:
        semaphore, amount = self.semaphore, self.amount
        _observe(self.scheduler, semaphore, amount, agent)
        semaphore.take(amount, agent.moment())
        if trace := self.scheduler.trace:
            trace.add_wait(agent, semaphore, semaphore.take_arrows(amount), amount=amount)

    def describe(self) -> str:
        semaphore = self.semaphore
        return f"waits for {self.amount} on {semaphore.name}, which has {semaphore.promised}"

    def find_mistake(self, moment: Moment) -> Fault | None:
        return self.semaphore.find_wrong_size(moment, self.amount)


@dataclass(slots=True)
class SemaphorePoll(Wait):
    """Looks at a semaphore. All copies land first, or a loop that polls might never end."""

    scheduler: Scheduler
    semaphore: Semaphore

    @property
    def synchronizer(self) -> Semaphore:
        return self.semaphore

    @property
    def is_poll(self) -> bool:
        return True

    def is_ready(self) -> bool:
        return True

    def complete(self, agent: Agent) -> None:
        _observe(self.scheduler, self.semaphore, self.semaphore.promised, agent)

    def describe(self) -> str:
        return f"reads {self.semaphore.name}"


def _observe(scheduler: Scheduler, semaphore: Semaphore, amount: int, agent: Agent) -> None:
    """Lands copies in a random order until the count is `amount`, and lets the agent see that."""
    needs_all = amount == semaphore.promised
    while semaphore.in_flight and (needs_all or semaphore.count < amount):
        scheduler.land_one_of(semaphore.in_flight)
    semaphore.teach(agent, amount)
