"""A run's events, in Chrome's trace format. A device is a process, and a core a thread.

Time is logical: a signal takes one tick, a copy ten, and a wait lasts until its signals arrive.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mosaic_opt.core.diagnostics import source_position
from mosaic_opt.sim.errors import Moment, spell_index
from mosaic_opt.sim.tpu.semaphores import Semaphore, Signal
from mosaic_opt.sim.tpu.topology import CoreId

_COPY_TICKS = 10


@dataclass
class _Arrow:
    core: CoreId
    start: int
    arrival: int
    amount: int
    """What no wait has taken yet."""


class Trace:
    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self._threads: dict[CoreId, int] = {}
        self._times: dict[CoreId, int] = defaultdict(int)
        self._arrows: dict[Semaphore, deque[_Arrow]] = defaultdict(deque)

    def _add(self, phase: str, core: CoreId, time: float, name: str, **more: Any) -> None:
        if core not in self._threads:
            self._threads[core] = len(self._threads) + 1
            self._add("M", core, 0, "process_name", args={"name": f"device {core.device}"})
            self._add("M", core, 0, "thread_name", args={"name": core.spell()})
        where = {"pid": core.device + 1, "tid": self._threads[core]}
        self.events.append({"ph": phase, "name": name, "ts": time, **where, **more})

    def _slice(self, core: CoreId, moment: Moment, end: int, **arguments: Any) -> None:
        site, start = moment.site, self._times[core]
        arguments["source"] = site and source_position(site.location)
        self._add("X", core, start, site.name if site else "", dur=end - start, args=arguments)
        self._times[core] = end

    def step(self, core: CoreId, step: Sequence[int], begins: bool) -> None:
        name = f"step {spell_index(step)}" if step else "kernel"
        self._add("B" if begins else "E", core, self._times[core], name)
        self._times[core] += 1

    def signal(
        self, core: CoreId, moment: Moment, signals: Sequence[tuple[Semaphore, Signal]]
    ) -> None:
        start, is_copy = self._times[core], any(each.finishes for _, each in signals)
        arrival = start + (_COPY_TICKS if is_copy else 1)
        for semaphore, signal in signals:
            self._arrows[semaphore].append(_Arrow(core, start, arrival, signal.amount))
        if is_copy:
            number = len(self.events)  # With a local id, Perfetto shows it under its device.
            for phase, time in ("b", start), ("e", arrival):
                self._add(phase, core, time, "copy", cat="copy", id2={"local": number})
        amounts = {semaphore.name: signal.amount for semaphore, signal in signals}
        self._slice(core, moment, start + 1, signals=amounts)

    def wait(self, core: CoreId, moment: Moment, semaphore: Semaphore, amount: int | None) -> None:
        """It takes the oldest signals. With no amount, it never ends."""
        if amount is None:
            end = max(self._times.values(), default=0) + _COPY_TICKS
            self._slice(core, moment, end, semaphore=semaphore.name, deadlock=True)
            return
        arrows, taken, missing = self._arrows[semaphore], [], amount
        while arrows and missing > 0:
            taken.append(arrows[0])
            arrows[0].amount, missing = arrows[0].amount - missing, missing - arrows[0].amount
            if arrows[0].amount <= 0:
                arrows.popleft()
        arrival = max([self._times[core], *(each.arrival for each in taken)])
        self._slice(core, moment, arrival + 1, semaphore=semaphore.name, amount=amount)
        for each in taken:
            flow = {"cat": "signal", "id": len(self.events)}
            self._add("s", each.core, each.start + 0.5, "signal", **flow)
            self._add("f", core, arrival + 0.5, "signal", bp="e", **flow)
