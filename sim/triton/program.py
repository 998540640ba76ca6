"""One program of the grid: its accesses to global memory, and its work in flight."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Report, Site, format_index
from mosaic_opt.sim.triton.global_memory import GlobalMemory, Part
from mosaic_opt.sim.triton.races import Access, Accesses
from mosaic_opt.sim.triton.shared_memory import Job, SharedMemory
from mosaic_opt.sim.triton.types import Descriptor
from mosaic_opt.sim.values import Value, place


@dataclass(kw_only=True)
class Machine:
    """What all the programs of one run share."""

    grid: tuple[int, ...]
    options: RunOptions
    report: Report
    shared_bytes: int | None
    """The module's `ttg.shared`, once its offsets are assigned."""
    shared_unit: int
    memory: GlobalMemory = field(default_factory=GlobalMemory)
    accesses: Accesses = field(default_factory=Accesses)


class Copy(NamedTuple):
    """An asynchronous copy, with what it reads of the arrays that may be written."""

    job: Job
    sources: list[Part]


@dataclass
class Mbarrier:
    """A phase ends when its arrivals and its bytes are all in."""

    count: int
    pending: int
    missing_bytes: int = 0
    phase: int = 0
    copies: list[Copy] = field(default_factory=list)
    """Those that count towards the current phase."""
    finished: list[Copy] = field(default_factory=list)
    """Those of earlier phases, which no wait has seen yet."""

    def update(self, *, arrivals: int = 0, expected_bytes: int = 0) -> None:
        self.pending -= arrivals
        self.missing_bytes += expected_bytes
        if self.pending < 0:
            raise Fault("arrives more often than its mbarrier counts", kind=Kind.SEMAPHORE)
        if not self.pending and not self.missing_bytes:
            self.phase, self.pending = self.phase + 1, self.count
            self.finished, self.copies = self.finished + self.copies, []


class Program(Agent):
    """All its threads run as one, and shared memory knows which of them has each element."""

    noun = "program"

    def __init__(self, machine: Machine, number: int, index: tuple[int, ...]) -> None:
        is_alone = all(size == 1 for size in machine.grid)
        name = "" if is_alone else f"program {format_index(index)}"
        super().__init__(number=number, name=name, max_loop_steps=machine.options.max_steps)
        self.machine, self.index = machine, index
        self.shared = None
        if machine.shared_bytes is not None:
            self.shared = self.new_shared_memory(machine.shared_bytes, machine.shared_unit)
        self.frame_start = 0
        """The byte from which the offsets of the running function count."""
        self.copy_groups: list[list[Copy]] = [[]]
        """The groups that are not retired, and last the one that is still open."""
        self.dots: list[list[Job]] = []
        self.stores: list[Job] = []
        self.mbarriers: dict[tuple[SharedMemory, int], Mbarrier] = {}
        self.descriptors: dict[int, Descriptor] = {}
        self.fruitless_polls: tuple[Site | None, int, int] = None, 0, 0
        """An op that has been finding the same, the memory's changes by then, and how often."""
        self._known: Array | None = None
        """For each program, the latest of its times that this one has acquired."""
        self._time = 1

    def new_shared_memory(self, size: int, unit: int) -> SharedMemory:
        machine = self.machine
        report = machine.report if machine.options.check_races else None
        return SharedMemory(size, unit, report, has_barriers=machine.shared_bytes is not None)

    def place_in_grid(self) -> tuple[int, ...]:
        return self.index

    def barrier(self) -> None:
        if self.shared:
            self.shared.barrier()

    def load(
        self, parts: list[Part], size: int, other: Value, *, is_volatile: bool = False
    ) -> Value:
        """Returns the elements that the parts name, and elsewhere those of `other`."""
        for part in parts:
            if not is_volatile:
                self.note(part, size, "reads")
            loaded = part.array.read(part.indices, size)
            other = loaded if part.where is None else place(loaded, part.where, other)
        return other

    def store(self, parts: list[Part], size: int, value: Value) -> None:
        self.machine.memory.changes += 1
        for part in parts:
            own = value if part.where is None else value[part.where]
            if part.array.history or self.machine.options.profile:
                self.note(part, size, "writes", part.array.elements(size)[part.indices] != own.bits)
            part.array.write(part.indices, size, own, self.moment())

    def note(self, part: Part, size: int, verb: str, changes: Array = np.True_) -> None:
        """Tells the race detector of an access. Only an array that may be written has a history."""
        array = part.array
        if profile := self.machine.options.profile:
            memory, offsets = (array.name, array.size), part.indices * size
            profile.note_global(self.site, memory, offsets, size, writes=verb != "reads")
        if array.history is None:
            return
        units = array.units(part.indices, size)
        access = Access(self.moment(), self.number, self._time, verb)
        if fault := array.history.note(units, access, self._known, changes[..., np.newaxis]):
            self.machine.report(fault)
        for copy in self._copies_in_flight() if verb != "reads" else ():
            own_size = copy.job.buffer.units.shape[-1] * copy.job.buffer.memory.unit
            sources = [array.units(x.indices, own_size) for x in copy.sources if x.array is array]
            if any(np.isin(array.units(part.indices, size), source).any() for source in sources):
                remedy = "it may get the old elements or the new; start it after this op"
                notes = [
                    (copy.job.site, f"{copy.job.site} may still be reading it"),
                    (None, remedy),
                ]
                self.machine.report(
                    Fault(f"{verb} {array.name} in a data race", notes, kind=Kind.RACE)
                )

    def _copies_in_flight(self) -> Iterator[Copy]:
        for group in self.copy_groups:
            yield from group
        for barrier in self.mbarriers.values():
            yield from barrier.copies + barrier.finished

    def acquire(self, part: Part) -> None:
        if (released := part.array.clock) is not None:
            self._known = released if self._known is None else np.maximum(self._known, released)

    def release(self, part: Part) -> None:
        if part.array.history is None:
            return
        clock = np.zeros(np.prod(self.machine.grid), np.int32)
        for earlier in part.array.clock, self._known:
            if earlier is not None:
                np.maximum(clock, earlier, out=clock)
        clock[self.number], part.array.clock = self._time, clock
        self._time += 1
