"""Runs the cores in turn, each until it waits.

Cores get priorities from the seed, and a wait passes only when no core of higher priority can go
on. So some cores run as far ahead of the others as the kernel lets them, which is when signals of
different rounds meet on a semaphore. Only the core that is last is sure to see them all, so the
scheduler also says which others are worth a run in that place.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable

from mosaic_opt.sim.concurrency.deadlock import Signallers, deadlock
from mosaic_opt.sim.errors import Site
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.semaphores import Blocking, Semaphore, Signal, Wait
from mosaic_opt.sim.tpu.topology import CoreId

_MOST_IN_FLIGHT = 1024


class Scheduler:
    def __init__(self, machine: Machine, work: dict[Core, Blocking[None]]) -> None:
        self._machine, self._work = machine, work
        order = machine.chance.sample(list(work), len(work))
        order.sort(key=lambda core: core.id == machine.settings.last)
        self._ready, self._last = list(enumerate(order)), order[-1:]
        self._lowest = itertools.count(len(work))
        self._waits: dict[Core, Wait] = {}
        self._blocked: dict[Semaphore, list[tuple[int, Core]]] = defaultdict(list)
        self._passed: dict[Semaphore, tuple[Core, int, Site | None]] = {}
        """The last wait on each, with the time of its core."""
        self._hasty: dict[Site | None, CoreId] = {}
        """Waits that passed before a signal that could have come first."""
        self._contested: set[Site | None] = set()
        """Waits at which the last core found more signals than it took."""
        machine.on_signal, machine.has_choices = self._wake, len(work) > 1

    def run(self, signallers: Signallers) -> list[CoreId]:
        """Returns the cores whose waits might prove less if they were last."""
        machine = self._machine
        while self._ready:
            priority, core = heapq.heappop(self._ready)
            machine.running = core
            if wait := self._waits.get(core):
                if wait.amount is not None and wait.semaphore.promised < wait.amount:
                    self._blocked[wait.semaphore].append((priority, core))
                    continue
                self._pass(core, self._waits.pop(core))
            if wait := next(self._work[core], None):
                self._waits[core] = wait
                priority = next(self._lowest) if wait.amount is None else priority
                heapq.heappush(self._ready, (priority, core))
        machine.running = None
        if self._waits:
            raise deadlock(machine, self._waits, self._work, signallers)
        for land in machine.in_flight:
            land()
        return sorted({id for site, id in self._hasty.items() if site not in self._contested})

    def _wake(self, semaphore: Semaphore, signal: Signal) -> None:
        if semaphore in self._passed:
            core, time, site = self._passed[semaphore]
            if signal.clock[core.number] < time and core not in self._last:
                self._hasty.setdefault(site, core.id)
        for entry in self._blocked.pop(semaphore, ()):
            heapq.heappush(self._ready, entry)

    def _pass(self, core: Core, wait: Wait) -> None:
        """Lands some copies, and then those that the wait needs, in a random order."""
        machine, (semaphore, amount) = self._machine, wait
        needed = semaphore.promised if amount is None else amount  # Or polling might never end.
        with machine.unwatched:
            while len(machine.in_flight) > _MOST_IN_FLIGHT:
                self._land_one(machine.in_flight)
            while machine.in_flight and machine.chance.random() < 1 / 3:
                self._land_one(machine.in_flight)
            while semaphore.in_flight and (
                semaphore.count < needed or needed == semaphore.promised
            ):
                self._land_one(semaphore.in_flight)
        semaphore.learn(needed, core.clock, core.number)
        if amount is not None:
            semaphore.take(amount, core.moment())
            self._passed[semaphore] = core, core.now()[1], core.site
            if semaphore.promised and core in self._last:
                self._contested.add(core.site)
            if machine.trace:
                machine.trace.wait(core.id, core.moment(), semaphore, amount)

    def _land_one(self, copies: list[Callable[[], None]]) -> None:
        chosen = self._machine.chance.randrange(len(copies))
        copies[chosen], copies[-1] = copies[-1], copies[chosen]
        copies.pop()()
