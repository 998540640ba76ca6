"""Runs agents in turn, each until it waits, and lands their transfers in between.

Agents get priorities from the seed, and a wait passes only when no agent of higher priority can go
on. So some agents run as far ahead of the others as the kernel lets them, which is when signals of
different rounds meet on a synchronizer. `search` says how that finds races.

A *transfer* is work that an agent starts and that ends by itself, such as a copy. It is a function
that *lands* it, at a moment that the seed picks. When it lands changes the values that a racy
kernel computes, but not whether the race is found.

Users repeat a run by its seed, so the order in which random numbers are drawn here must stay.
"""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from mosaic_opt.sim.concurrency.agent import Agent, Blocking, Clock, Synchronizer, Wait
from mosaic_opt.sim.concurrency.deadlock import Deadlock, Declarations
from mosaic_opt.sim.concurrency.search import Schedule, SuspectFinder, order_agents
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.errors import Fault

Transfer = Callable[[], None]
"""Lands a transfer. It may be called again, and then does nothing."""

# The two chances are arbitrary. They only have to make both early and late landings common.
_CHANCE_OF_LANDING_AT_START = 1 / 4
_CHANCE_OF_ANOTHER_LANDING_AT_A_WAIT = 1 / 3
_MAX_IN_FLIGHT = 1024
"""A wait lands the transfers beyond this number, which bounds the memory that they hold."""

_Turn = tuple[int, Agent]
"""An agent after its priority. The lowest number goes first, and no two agents have the same."""


class Scheduler:
    """Decides the order of events in one run.

    While `run` is under way, each agent that has not ended is either running, or ready, or blocked
    on the synchronizer of its wait. A backend tells of each signal with `notify`, which makes the
    agents that are blocked on it ready to look again.
    """

    def __init__(self, schedule: Schedule, trace: Trace | None = None) -> None:
        self._schedule = schedule
        self._trace = trace
        self._rng = random.Random(schedule.seed)
        self._running: Agent | None = None
        self._ready: list[_Turn] = []
        """A heap."""
        self._blocked: dict[Synchronizer, list[_Turn]] = defaultdict(list)
        self._in_flight: list[Transfer] = []
        self._work: dict[Agent, Blocking[None]] = {}
        self._priorities = itertools.count()
        """Each is lower than all that were given out before it."""
        self._suspect_finder: SuspectFinder | None = None
        self._deadlock: Deadlock | None = None
        self._has_choices = False

    # Running.

    def run(self, work: Mapping[Agent, Blocking[None]], declarations: Declarations) -> set[Agent]:
        """Runs each agent's work to its end, or raises a `Fault`, as for a deadlock.

        Returns the agents that deserve another run as the last agent; see `search`.
        """
        order = self.add(work)
        finder = self._suspect_finder = SuspectFinder(last_agent=order[-1] if order else None)
        self.finish(declarations)
        return finder.suspects()

    def add(self, work: Mapping[Agent, Blocking[None]]) -> list[Agent]:
        """Takes on more agents, even in the middle of a run. Returns them by falling priority."""
        order = order_agents(work, self._schedule, self._rng)
        self._work.update(work)
        for agent in order:
            heapq.heappush(self._ready, (next(self._priorities), agent))
        if len(order) > 1:
            self.note_choice()
        return order

    def forget(self, agents: Iterable[Agent]) -> None:
        """Drops agents that have ended, and that no deadlock could concern any more."""
        for agent in agents:
            del self._work[agent]

    def finish(self, declarations: Declarations) -> None:
        """Is `run` for the agents that have been added, with no search for suspects."""
        if stuck := self._take_turns(self._work):
            raise self._explain_deadlock(self._work, stuck, declarations)
        for land in self._in_flight:
            land()

    def _take_turns(self, work: Mapping[Agent, Blocking[None]]) -> dict[Agent, Wait]:
        """Goes on until no agent is ready, and returns the waits that are left."""
        waits: dict[Agent, Wait] = {}
        try:
            while self._ready:
                priority, agent = heapq.heappop(self._ready)
                self._running = agent
                if (wait := waits.get(agent)) is not None:
                    if not wait.is_ready():
                        self._blocked[wait.synchronizer].append((priority, agent))
                        continue
                    self._complete(agent, waits.pop(agent))
                if (wait := next(work[agent], None)) is not None:
                    waits[agent] = wait
                    if wait.is_poll:  # Or a loop that polls would starve those that it waits for.
                        priority = next(self._priorities)
                    heapq.heappush(self._ready, (priority, agent))
        except Fault as fault:
            fault.moment = fault.moment or agent.moment()
            raise
        finally:
            self._running = None
        return waits

    def _complete(self, agent: Agent, wait: Wait) -> None:
        while len(self._in_flight) > _MAX_IN_FLIGHT:
            self.land_one_of(self._in_flight)
        while self._in_flight and self._rng.random() < _CHANCE_OF_ANOTHER_LANDING_AT_A_WAIT:
            self.land_one_of(self._in_flight)
        wait.complete(agent)
        if self._suspect_finder and not wait.is_poll:
            self._suspect_finder.note_wait(agent, wait.synchronizer)

    def _explain_deadlock(
        self,
        work: Mapping[Agent, Blocking[None]],
        waits: Mapping[Agent, Wait],
        declarations: Declarations,
    ) -> Fault:
        if self._trace:
            for agent in work:
                if agent in waits:
                    self._trace.add_endless_wait(agent, waits[agent].synchronizer)
        self._deadlock = Deadlock(work, waits, declarations)
        return self._deadlock.explain()

    # What a backend's ops tell it.

    def notify(self, synchronizer: Synchronizer, clock: Clock = None) -> None:
        """Hears of a signal. Under `run`, it needs the clock that the sender published."""
        if self._deadlock:
            self._deadlock.note_signal(synchronizer)
            return
        if self._suspect_finder:
            self._suspect_finder.note_signal(synchronizer, clock)
        for turn in self._blocked.pop(synchronizer, ()):
            heapq.heappush(self._ready, turn)

    def note_choice(self) -> None:
        """Hears that another seed could make this run go differently."""
        self._has_choices = True

    def start_transfer(self, land: Transfer, *, must_land_now: bool = False) -> None:
        """Lands a transfer now, or at some later wait of any agent, or at the end of the run."""
        if must_land_now or self._rng.random() < _CHANCE_OF_LANDING_AT_START:
            self.land(land)
        else:
            self._in_flight.append(land)

    def land_one_of(self, transfers: list[Transfer]) -> None:
        """Removes one of the transfers at random, and lands it."""
        chosen = self._rng.randrange(len(transfers))
        transfers[chosen], transfers[-1] = transfers[-1], transfers[chosen]
        self.land(transfers.pop())

    def land(self, land: Transfer) -> None:
        """Lands a transfer now."""
        with self.unwatched():
            land()

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """Hides the block's loads and stores from the race detector, which was told beforehand."""
        running, self._running = self._running, None
        try:
            yield
        finally:
            self._running = running

    # What they ask it.

    def running_agent(self) -> Agent | None:
        """Returns the agent that a load or store belongs to just now, if there is one."""
        return self._running

    @property
    def has_choices(self) -> bool:
        """Whether the seed has mattered so far, so that a message should name it."""
        return self._has_choices

    @property
    def is_looking_ahead(self) -> bool:
        """Whether ops are running only to explain a deadlock. They must then print nothing."""
        return self._deadlock is not None

    @property
    def trace(self) -> Trace | None:
        """The trace to add events to, if they are wanted just now."""
        return None if self._deadlock else self._trace
