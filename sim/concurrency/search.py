"""Which schedules to try, so that a race shows without trying them all.

The race detector judges a wait by the signals that have been sent when it passes. That verdict
can be too kind. Here A waits for B's data, but C signals the same semaphore for another reason:

    B:  write x, signal s
    A:                      wait s, read x
    C:                                      signal s

In this order only B's signal exists at the wait, so the read seems to follow the write. But nothing
holds C back. Had its signal come first, it would have let A through with `x` still unwritten.

Each schedule therefore has one *last agent*, which passes a wait only when no other agent can go
on. All signals that could have come before its wait have then been sent, so its verdicts are final.
For the other agents the search watches for two things:

- An *early wait*: after it passed, a signal came that was not ordered after it, as C's is above.
- A *covered op*: there the last agent found more signals than it used, and so has met the overlap.

An agent with an early wait at an op that is not covered gets a run of its own, as the last agent.
One agent is enough for each op, as long as all agents play the same part there. Where they do not,
only more seeds help.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from mosaic_opt.sim.concurrency.agent import Agent, Clock, Synchronizer
from mosaic_opt.sim.errors import Site

Result = TypeVar("Result")


@dataclass(frozen=True)
class Schedule:
    """All that decides the order of events in one run."""

    seed: int = 0
    last_agent: int | None = None
    """The number of the agent that goes last. By default the seed picks one."""


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What a run that found no fault gives."""

    result: Result
    suspects: Sequence[int]
    """The numbers of the agents that deserve a run as the last agent."""


def search_schedules(
    run: Callable[[Schedule], Outcome[Result]], *, first_seed: int, seed_count: int
) -> Result:
    """Runs each seed, and then that seed again for each suspect. Returns the first run's result.

    A run that finds a fault raises it, which ends the search.
    """

    def try_seed(seed: int) -> Result:
        outcome = run(Schedule(seed))
        for suspect in outcome.suspects:
            run(Schedule(seed, last_agent=suspect))
        return outcome.result

    result = try_seed(first_seed)
    for seed in range(first_seed + 1, first_seed + seed_count):
        try_seed(seed)
    return result


def order_agents(agents: Iterable[Agent], schedule: Schedule, rng: random.Random) -> list[Agent]:
    """Returns the agents from the highest priority to the lowest, which is the last agent's."""
    listed = list(agents)
    shuffled = rng.sample(listed, len(listed))
    return sorted(shuffled, key=lambda agent: agent.number == schedule.last_agent)


class _PassedWait(NamedTuple):
    agent: Agent
    time: int
    site: Site | None


class SuspectFinder:
    """Watches the waits and signals of one run for early waits and covered ops."""

    def __init__(self, last_agent: Agent | None) -> None:
        self._last_agent = last_agent
        self._latest_waits: dict[Synchronizer, _PassedWait] = {}
        self._early_agents: dict[Site | None, Agent] = {}
        """For each op, the first agent whose wait there proved early."""
        self._covered_ops: set[Site | None] = set()

    def note_wait(self, agent: Agent, synchronizer: Synchronizer) -> None:
        """Hears of a wait that has just been completed."""
        _, time = agent.now()
        self._latest_waits[synchronizer] = _PassedWait(agent, time, agent.site)
        if agent is self._last_agent and synchronizer.has_surplus:
            self._covered_ops.add(agent.site)

    def note_signal(self, synchronizer: Synchronizer, clock: Clock) -> None:
        wait = self._latest_waits.get(synchronizer)
        if wait is None or wait.agent is self._last_agent:
            return
        could_have_come_first = clock[wait.agent.number] < wait.time
        if could_have_come_first:
            self._early_agents.setdefault(wait.site, wait.agent)

    def suspects(self) -> set[Agent]:
        """Returns the agents whose waits might prove less if they went last."""
        return {
            agent for site, agent in self._early_agents.items() if site not in self._covered_ops
        }
