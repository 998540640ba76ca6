"""The scheduler, the race detector and the deadlock report, with agents that are no TPU's.

The agents meet at a barrier with phases, as on a GPU, which no counting semaphore could stand for.
"""

from dataclasses import dataclass

import numpy as np
import pytest

from mosaic_opt.sim.concurrency.agent import Agent, Wait
from mosaic_opt.sim.concurrency.races import History, RaceWatcher
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Schedule
from mosaic_opt.sim.elements import I32, Type
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.values import Value

COUNT = 3


class PhaseBarrier:
    kind = name = key = "barrier"
    has_surplus = False

    def __init__(self, scheduler):
        self.scheduler, self.arrivals, self.last_signalled = scheduler, [], None

    def arrive(self, agent):
        """Returns the wait for the phase that this arrival is part of."""
        phase = len(self.arrivals) // COUNT
        self.arrivals.append(agent.publish())
        self.last_signalled = agent.moment()
        self.scheduler.notify(self, self.arrivals[-1])
        return PhaseWait(self, phase)


@dataclass
class PhaseWait(Wait):
    barrier: PhaseBarrier
    phase: int

    @property
    def synchronizer(self):
        return self.barrier

    def clocks(self):
        return self.barrier.arrivals[self.phase * COUNT : (self.phase + 1) * COUNT]

    def is_ready(self):
        return len(self.clocks()) == COUNT

    def complete(self, agent):
        for clock in self.clocks():
            agent.learn(clock)

    def describe(self):
        return f"waits for phase {self.phase}, which has {len(self.clocks())} of {COUNT} arrivals"


class NoDeclarations:
    def synchronizers(self):
        return []

    def signalling_ops(self, key):
        return []


def pass_to_the_left(seed, skips_wait=(), skips_barrier=()):
    """Each agent writes its own slot, meets the others, and reads its right neighbour's."""
    scheduler = Scheduler(Schedule(seed))
    barrier, found = PhaseBarrier(scheduler), {}
    buffer = Buffer("slots", Value(np.zeros(COUNT, np.uint32)), 32)
    buffer.watch(RaceWatcher(History("slots"), scheduler.running_agent, is_shared=True))
    slots = View.over(buffer, Type(I32), (COUNT,))

    def work(agent):
        slots.write([agent.number], Value(I32.bits([10 + agent.number])))
        if agent.number not in skips_barrier:
            wait = barrier.arrive(agent)
            if agent.number not in skips_wait:
                yield wait
            found[agent.number] = slots.read([(agent.number + 1) % COUNT], (1,)).bits.item()

    agents = [Agent(number=n, agent_count=COUNT, name=f"warp {n}") for n in range(COUNT)]
    scheduler.run({agent: work(agent) for agent in agents}, NoDeclarations())
    return found


@pytest.mark.parametrize("seed", range(6))
def test_a_barrier_orders_the_accesses(seed):
    assert pass_to_the_left(seed) == {0: 11, 1: 12, 2: 10}


@pytest.mark.parametrize("seed", range(6))
def test_arriving_without_waiting_is_a_race_under_any_schedule(seed):
    with pytest.raises(Fault, match="slots in a data race"):
        pass_to_the_left(seed, skips_wait={1})


@pytest.mark.parametrize("seed", range(6))
def test_an_agent_that_never_arrives_is_named_in_the_deadlock(seed):
    with pytest.raises(Fault, match="deadlock: it waits for phase 0, which has 2 of 3") as raised:
        pass_to_the_left(seed, skips_barrier={2})
    assert (None, "these have ended without signalling enough: warp 2") in raised.value.notes
