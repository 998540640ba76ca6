"""A run's events, in Chrome's trace format, which Perfetto opens. Each agent is a thread.

Time is logical, and each agent has its own: a signal takes one tick, a copy ten, and a wait lasts
until its signals arrive. Ops that neither signal nor wait take no time and are not shown.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from mosaic_opt.core.locations import source_position
from mosaic_opt.sim.concurrency.agent import Agent, Synchronizer
from mosaic_opt.sim.errors import format_index

_COPY_TICKS = 10
_HALF_TICK = 0.5
"""A viewer ties an arrow's end to the slice around it, so the ends lie inside their ticks."""


class _Phase(StrEnum):
    """The kinds of event that are used here, by the format's letters."""

    METADATA = "M"
    SLICE = "X"
    BEGIN = "B"
    END = "E"
    ASYNC_BEGIN = "b"
    ASYNC_END = "e"
    ARROW_TAIL = "s"
    ARROW_HEAD = "f"


class Arrow(NamedTuple):
    """A signal on its way. A synchronizer keeps it for the waits that the signal lets through."""

    sender: Agent
    start: int
    arrival: int


@dataclass
class _Thread:
    """An agent's row in the trace."""

    process_id: int
    thread_id: int
    time: int = 0


class Trace:
    """Collects events, each at the op that its agent is at."""

    def __init__(self) -> None:
        self._events: list[dict[str, object]] = []
        self._threads: dict[Agent, _Thread] = {}

    @property
    def is_empty(self) -> bool:
        return not self._events

    def to_json(self) -> str:
        return json.dumps({"traceEvents": self._events})

    def begin_step(self, agent: Agent) -> None:
        self._mark_step(_Phase.BEGIN, agent)

    def end_step(self, agent: Agent) -> None:
        self._mark_step(_Phase.END, agent)

    def add_signal(self, agent: Agent, amounts: Mapping[str, int], *, is_copy: bool) -> Arrow:
        """Adds an op that signals. `amounts` says what it adds to each synchronizer, by name."""
        start = self._time(agent)
        arrival = start + (_COPY_TICKS if is_copy else 1)
        if is_copy:
            copy_id = {"local": len(self._events)}  # Perfetto shows a local id under its process.
            self._add(_Phase.ASYNC_BEGIN, agent, start, "copy", cat="copy", id2=copy_id)
            self._add(_Phase.ASYNC_END, agent, arrival, "copy", cat="copy", id2=copy_id)
        self._add_slice(agent, start + 1, {"signals": dict(amounts)})
        return Arrow(agent, start, arrival)

    def add_wait(
        self, agent: Agent, synchronizer: Synchronizer, arrows: Sequence[Arrow], **details: object
    ) -> None:
        """Adds a wait that these signals let through. A viewer shows the details beside it."""
        arrival = max([self._time(agent), *(arrow.arrival for arrow in arrows)])
        self._add_slice(agent, arrival + 1, {synchronizer.kind: synchronizer.name, **details})
        for arrow in arrows:
            flow = {"cat": "signal", "id": len(self._events)}
            self._add(_Phase.ARROW_TAIL, arrow.sender, arrow.start + _HALF_TICK, "signal", **flow)
            self._add(_Phase.ARROW_HEAD, agent, arrival + _HALF_TICK, "signal", bp="e", **flow)

    def add_endless_wait(self, agent: Agent, synchronizer: Synchronizer) -> None:
        """Adds a wait of a deadlock, which outlasts everything so far."""
        latest = max((thread.time for thread in self._threads.values()), default=0)
        details = {synchronizer.kind: synchronizer.name, "deadlock": True}
        self._add_slice(agent, latest + _COPY_TICKS, details)

    def _mark_step(self, phase: _Phase, agent: Agent) -> None:
        name = f"step {format_index(agent.step)}" if agent.step else "kernel"
        self._add(phase, agent, self._time(agent), name)
        self._thread(agent).time += 1

    def _add_slice(self, agent: Agent, end: int, details: Mapping[str, object]) -> None:
        """Adds the agent's op, from the agent's time until `end`, and advances that time."""
        site, start = agent.site, self._time(agent)
        name = site.name if site else ""
        source = source_position(site.location) if site else None
        arguments = {**details, "source": source}
        self._add(_Phase.SLICE, agent, start, name, dur=end - start, args=arguments)
        self._thread(agent).time = end

    def _add(self, phase: _Phase, agent: Agent, time: float, name: str, **fields: object) -> None:
        thread = self._thread(agent)
        place = {"pid": thread.process_id, "tid": thread.thread_id}
        self._events.append({"ph": phase, "name": name, "ts": time, **place, **fields})

    def _time(self, agent: Agent) -> int:
        return self._thread(agent).time

    def _thread(self, agent: Agent) -> _Thread:
        """Returns an agent's thread, which is declared on first use. Ids start at 1."""
        if agent not in self._threads:
            track = agent.track()
            self._threads[agent] = _Thread(track.process + 1, len(self._threads) + 1)
            self._add(_Phase.METADATA, agent, 0, "process_name", args={"name": track.process_name})
            self._add(_Phase.METADATA, agent, 0, "thread_name", args={"name": track.thread_name})
        return self._threads[agent]
