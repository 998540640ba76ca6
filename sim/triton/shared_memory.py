"""A program's shared memory, and the hazards between its threads.

Two accesses to a byte are a hazard if one writes, their threads differ, and no barrier lies between
them. Asynchronous work has its bytes from its start to its wait, whatever the barriers.

Triton adds its barriers only when it assigns offsets. Until then each buffer is a memory of its
own, in which only a missing wait is a race.
"""

from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.triton.linear import SEVERAL
from mosaic_opt.sim.elements import Array, storage
from mosaic_opt.sim.errors import Fault, Report, Site
from mosaic_opt.sim.values import SHADOW, Value, join, make_value, split


class _Last:
    """For each unit, its last read or write: the barriers before it, its thread and its op."""

    def __init__(self, size: int) -> None:
        self.epoch = np.full(size, -1, np.int32)
        self.thread = np.zeros(size, np.int16)
        self.site = np.zeros(size, object)


class Buffer:
    """What a `!ttg.memdesc` is when the kernel runs. No two of its elements share a unit."""

    def __init__(self, memory: "SharedMemory", units: Array) -> None:
        self.memory = memory
        self.units = units
        """The units of each element: (*shape, units)."""
        first, end = (int(units.min()), int(units.max()) + 1) if units.size else (0, 0)
        self._first, self._end = first, end
        self.span = slice(first, end) if end - first == units.size else units
        """The same units in any order. If they have no gap it is a slice, which is much faster."""
        self.parts: dict[int, Buffer] = {}
        """Those of a ring's buffers that have been taken."""

    def overlaps(self, other: "Buffer") -> bool:
        if self._first >= other._end or other._first >= self._end:
            return False
        has_no_gaps = isinstance(self.span, slice) and isinstance(other.span, slice)
        return has_no_gaps or bool(np.isin(self.units, other.units, kind="table").any())


class Job(NamedTuple):
    """Asynchronous work on a buffer."""

    buffer: Buffer
    threads: Array | int
    writes: bool
    site: Site
    wait: str
    """The name of the op that retires it."""


class SharedMemory:
    """Some bytes, in units that no element is smaller than. `units` arrays are (*shape, units)."""

    def __init__(self, size: int, unit: int, report: Report | None, *, has_barriers: bool) -> None:
        """With no `report`, races are not looked for."""
        self.size, self.unit, self._report = size, unit, report
        count = -(-size // unit)
        self._bits = np.zeros(count, storage(8 * unit))
        self._shadow: Array | None = None
        self._whole: dict[Buffer, Value] = {}
        """What was written to these buffers, which do not overlap, is not in `_bits` yet. A ring's
        buffer is mostly read whole and then refilled, and so is never swizzled."""
        self._is_written = np.zeros(count, bool)
        self._jobs: list[Job] = []
        self._last = {x: _Last(count) for x in (False, True)} if has_barriers and report else {}
        self._epoch = 0

    def barrier(self) -> None:
        self._epoch += 1

    def forget(self, buffer: Buffer) -> None:
        """Makes units count as never written, for a new buffer or after another op's scratch."""
        self._settle(buffer)
        self._is_written[buffer.span] = False

    def read(self, buffer: Buffer) -> Value:
        if buffer in self._whole:
            return self._whole[buffer]
        units = buffer.units
        if not self._is_written[buffer.span].all():
            first = int(units[~self._is_written[units]].flat[0]) * self.unit
            message = f"reads shared memory that nothing has written, first at byte {first}"
            raise Fault(message, kind=Kind.UNDEFINED)
        self._settle(buffer)
        shadow = None if self._shadow is None else self._shadow[units]
        return join(make_value(self._bits.take(units), shadow), 8 * self.unit)

    def write(self, buffer: Buffer, value: Value) -> None:
        if buffer not in self._whole:
            self._settle(buffer)
        self._whole[buffer], self._is_written[buffer.span] = value, True

    def _settle(self, buffer: Buffer) -> None:
        """Puts all that was written over a buffer into its units."""
        for other in [other for other in self._whole if other.overlaps(buffer)]:
            self._scatter(other, self._whole.pop(other))

    def _scatter(self, buffer: Buffer, value: Value) -> None:
        parts = split(value, 8 * self.unit, buffer.units.shape[-1])
        self._bits[buffer.units] = parts.bits
        if self._shadow is None and parts.shadow is not None:
            self._shadow = np.zeros(self._bits.size, SHADOW)
        if self._shadow is not None:
            self._shadow[buffer.units] = parts.full_shadow()

    def access(self, buffer: Buffer, threads: Array | int, site: Site, *, writes: bool) -> None:
        """Checks and records a plain access. `threads` broadcasts to the buffer's `units`."""
        self._check(buffer, threads, site, writes)
        self._record(buffer.units, threads, site, writes)

    def start(self, job: Job) -> Job:
        self._check(job.buffer, job.threads, job.site, job.writes)
        self._jobs.append(job)
        return job

    def retire(self, job: Job, *, is_seen_by_all: bool = False) -> None:
        """The work then counts as a plain access that is made now, unless all threads waited."""
        self._jobs = [other for other in self._jobs if other is not job]
        if not is_seen_by_all:
            self._record(job.buffer.units, job.threads, job.site, job.writes)

    def _check(self, buffer: Buffer, threads: Array | int, site: Site, writes: bool) -> None:
        if self._report is None:
            return
        units = buffer.units
        for other_writes in (True, False) if writes else (True,):
            for job in self._jobs:
                if job.writes == other_writes and job.buffer.overlaps(buffer):
                    self._report(self._before_wait(job, site, writes))
                    break
            if last := self._last.get(other_writes):
                others = last.thread[units]
                races = (last.epoch[units] == self._epoch) & (
                    (others != threads) | (others == SEVERAL)
                )
                if races.any():
                    self._report(
                        self._hazard(int(units[races].flat[0]), site, writes, other_writes)
                    )

    def _record(self, units: Array, threads: Array | int, site: Site, writes: bool) -> None:
        if last := self._last.get(writes):
            joins_others = (last.epoch[units] == self._epoch) & (last.thread[units] != threads)
            last.thread[units] = np.where(joins_others, SEVERAL, threads)
            last.epoch[units], last.site[units] = self._epoch, site

    def _before_wait(self, job: Job, site: Site, writes: bool) -> Fault:
        message = (
            "refills a buffer that is still in use" if writes else "reads a buffer before its wait"
        )
        remedy = f"first retire that with {job.wait}"
        notes = [
            (job.site, f"{job.site} may still be {'writing' if job.writes else 'reading'} it"),
            (None, f"{remedy}; a ring needs a buffer for each step that is in flight or in use"),
        ]
        return Fault(message, notes, site, kind=Kind.RACE)

    def _hazard(self, unit: int, site: Site, writes: bool, other_writes: bool) -> Fault:
        verbs, other = ("reads", "writes"), self._last[other_writes].site[unit]
        message = f"{verbs[writes]} byte {unit * self.unit} of shared memory in a data race"
        notes = [
            (other, f"in another thread, {other} {verbs[other_writes]} it"),
            (None, "no barrier lies between the two; --ttg-membar adds those that are missing"),
        ]
        return Fault(message, notes, site, kind=Kind.RACE)
