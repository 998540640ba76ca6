"""Finds data races: two accesses to one place, one of them a write, that nothing puts in order.

Core A fills a buffer and signals. Core B reads it after its wait, and A writes it again:

    A's clock   A                                B                  B's clock
    [1, 0]      write x, ends at A:1                                [0, 1]
    [2, 0]      signal  ----- sends [1, 0] --->  wait               [1, 1]
                                                 read x, ends at B:1
    [2, 0]      write x

An access *ends* at a time on one agent's clock, and is *over* for whoever has heard of that time.
B has heard of A:1, so its read follows the first write. A has heard nothing of B, so its second
write races with that read, whichever of the two really ran first:

>>> a, b = (Agent(number=n, agent_count=2, name=name) for n, name in enumerate("AB"))
>>> history, first_unit = History("x"), np.array([0])
>>> def touch(agent, writes):
...     history.add(first_unit, 1, Access.now(agent, writes=writes), agent.clock)
>>> touch(a, writes=True)
>>> b.learn(a.publish())
>>> touch(b, writes=False)
>>> touch(a, writes=True)
Traceback (most recent call last):
    ...
mosaic_opt.sim.errors.Fault: writes x in a data race

A load or store ends at once. A copy's accesses begin when it starts, and get their end only when a
wait proves the copy done. So the verdict does not depend on when a copy really lands.

Two writes that leave the same bytes give the same result in either order, so their race is only a
warning.

Comparing each access with all earlier ones would be too slow, so each place keeps only a few, its
*state*. The invariant that makes this sound is:

    If a future access would race with any past access to a place,
    it also races with one in that place's state.

An access is dropped from a state only for a new one that *supersedes* it, which takes two things.
It is over for the new one's agent: then whatever follows the new access follows the old one too.
And all that conflicts with it conflicts with the new one. So what races with the old access neither
follows the new one nor agrees with it, and the race is still found.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.concurrency.agent import Agent, Clock, Epoch
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment, Note, Report, raise_fault
from mosaic_opt.sim.memory.buffer import Addresses, Box, Unchanged
from mosaic_opt.sim.memory.view import View

ATOMIC = "atomic"
"""The group of all atomic updates."""

# Dropping unused states takes a pass over the whole buffer. It waits for this many states, and for
# one for every so many units, so that its cost for each access stays small.
_MIN_STATES_BEFORE_COMPACTING = 1024
_UNITS_PER_STATE_BEFORE_COMPACTING = 64


@dataclass(eq=False, slots=True)
class Access:
    """One op's read or write. The same object stands for it at every place that it touches."""

    moment: Moment
    writes: bool
    ends: list[Epoch] = field(default_factory=list)
    """It is over for whoever has heard of any one of these. A copy in flight has none."""
    group: Hashable = None
    """Accesses of one group do not race with each other, as atomic additions do not."""
    explain: Callable[[], Iterable[Note]] | None = None
    """Gives the notes for a race with it, if it is more than a load or store."""
    settle: Callable[[], None] | None = None
    """Puts a write's data in memory, if it is still in flight."""
    has_data: bool = True
    """False for a write that only stands for the start or end of a buffer's life."""

    @classmethod
    def now(cls, agent: Agent, *, writes: bool, group: Hashable = None) -> "Access":
        """Returns an access that ends as soon as the agent has made it."""
        return cls(agent.moment(), writes, [agent.now()], group)

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"

    def is_over(self, clock: Clock) -> bool:
        """Says whether all that the owner of this clock does from now on comes after it."""
        return any(clock[agent] >= time for agent, time in self.ends)

    def conflicts_with(self, other: "Access") -> bool:
        """Says whether the two are a race unless something orders them."""
        is_related = other is self or (self.group is not None and self.group == other.group)
        return (self.writes or other.writes) and not is_related

    def covers(self, other: "Access") -> bool:
        """Says whether all that conflicts with `other` is sure to conflict with this access too."""
        if self.group is None:
            return self.writes or not other.writes
        return self.group == other.group and self.writes == other.writes


State = tuple[Access, ...]
"""The accesses to one place that a later one is compared with, oldest first."""


class History:
    """The state of each unit of one buffer.

    An op touches thousands of units at once, and leaves most of them in the same state. So states
    are kept in a table, each unit holds a number in it, and an access does Python's work only once
    for each distinct state under it.
    """

    def __init__(self, name: str, first_state: State = (), report: Report = raise_fault) -> None:
        self._report = report
        self._name = name
        self._states = [first_state]
        self._state_numbers: Array | None = None
        """Of shape (units,). It is made at the first access."""
        self._room = _MIN_STATES_BEFORE_COMPACTING

    @property
    def is_empty(self) -> bool:
        return self._state_numbers is None

    def add(
        self,
        units: Addresses,
        unit_count: int,
        access: Access,
        clock: Clock,
        *,
        keep: bool = True,
        unchanged: Unchanged | None = None,
    ) -> None:
        """Checks an access by the owner of `clock`, and reports each race.

        `unit_count` is the size of the whole buffer. Without `keep`, the access is not recorded.
        """
        all_numbers = self._numbers_for(unit_count)
        if isinstance(units, Box):
            numbers, where = units.select(all_numbers), ...
        else:
            numbers, where = all_numbers, units
        old_numbers = numbers[where]
        if not old_numbers.size:
            return
        first = old_numbers.flat[0]
        distinct = np.unique(old_numbers) if np.count_nonzero(old_numbers != first) else [first]
        successors = []
        for number in distinct:
            state, rivals = self._advance(self._states[number], access, clock)
            successors.append(state)
            for earlier in rivals:
                is_benign = _write_the_same(earlier, access, unchanged, old_numbers == number)
                self._report_race(earlier, access, clock, is_benign)
        if not keep:
            return

        new_numbers = {
            state: number
            for number, state in enumerate(dict.fromkeys(successors), start=len(self._states))
        }
        if len(new_numbers) == 1:
            numbers[where] = len(self._states)
        else:
            replacements = np.array([new_numbers[state] for state in successors])
            numbers[where] = replacements[np.searchsorted(distinct, old_numbers)]
        self._states.extend(new_numbers)
        if len(self._states) > max(self._room, unit_count // _UNITS_PER_STATE_BEFORE_COMPACTING):
            self._drop_unused_states(all_numbers)

    def _numbers_for(self, unit_count: int) -> Array:
        if self._state_numbers is None:
            self._state_numbers = np.zeros(unit_count, np.int32)
        elif self._state_numbers.size < unit_count:  # A narrower view has split the buffer's units.
            pieces = unit_count // self._state_numbers.size
            self._state_numbers = np.repeat(self._state_numbers, pieces)
        return self._state_numbers

    def _advance(self, state: State, access: Access, clock: Clock) -> tuple[State, list[Access]]:
        """Returns the state after an access, and the accesses that it races with."""
        kept, rivals = [], []
        for earlier in state:
            if earlier is access:  # A copy may name one place twice.
                continue
            if earlier.is_over(clock):
                if not access.covers(earlier):
                    kept.append(earlier)
                continue
            kept.append(earlier)
            if access.conflicts_with(earlier):
                rivals.append(earlier)
        return (*kept, access), rivals

    def _report_race(self, earlier: Access, access: Access, clock: Clock, is_benign: bool) -> None:
        if earlier.explain:
            notes = list(earlier.explain())
        else:
            remedy = "nothing orders the two; put a barrier, or a signal and its wait, between them"
            notes = [earlier.moment.note(f"{earlier.verb} it"), (None, remedy)]
        message = f"{access.verb} {self._name} in a data race"
        if is_benign:
            message += ", but both write the same bytes"
        self._report(Fault(message, notes, kind=Kind.RACE, is_warning=is_benign).at(access.moment))

    def _drop_unused_states(self, numbers: Array) -> None:
        is_used = np.zeros(len(self._states), np.bool_)
        is_used[numbers] = True
        self._state_numbers = (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]
        self._states = [self._states[number] for number in np.flatnonzero(is_used)]
        self._room = max(_MIN_STATES_BEFORE_COMPACTING, 2 * len(self._states))


def _write_the_same(
    earlier: Access, access: Access, unchanged: Unchanged | None, contested: Array
) -> bool:
    """Says whether two accesses are plain writes that agree at all the `contested` units."""
    are_plain = ATOMIC not in (earlier.group, access.group) and earlier.has_data
    if unchanged is None or not (earlier.writes and access.writes and are_plain):
        return False
    if earlier.settle:
        earlier.settle()
    return bool(unchanged()[contested].all())


@dataclass(frozen=True)
class RaceWatcher:
    """A buffer's `Watcher`, which checks each load and store as one of the running agent's."""

    history: History
    running_agent: Callable[[], Agent | None]
    is_shared: bool
    """Whether a second agent can reach the buffer.

    If none can, loads and stores are checked but not recorded: they can race only with the agent's
    own copies, and those that it starts later come after them anyway.
    """

    def note_access(
        self, units: Addresses, unit_count: int, writes: bool, unchanged: Unchanged | None
    ) -> None:
        if not self.is_shared and self.history.is_empty:
            return
        if agent := self.running_agent():
            access = Access.now(agent, writes=writes)
            access.has_data = unchanged is not None
            self.history.add(
                units, unit_count, access, agent.clock, keep=self.is_shared, unchanged=unchanged
            )


def announce(view: View, access: Access, source: View | None = None) -> None:
    """Checks and records an access to a whole view, by a copy from `source` or an atomic update.

    The caller moves the data separately, inside `Scheduler.unwatched`.
    """
    watcher = view.buffer.watcher
    if isinstance(watcher, RaceWatcher) and (agent := watcher.running_agent()):
        for units, unchanged in view.footprint(source):
            count = view.buffer.unit_count
            watcher.history.add(units, count, access, agent.clock, unchanged=unchanged)
