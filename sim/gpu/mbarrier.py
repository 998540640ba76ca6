"""The mbarrier: a count of arrivals and a count of bytes, which together complete a *phase*.

    init 2                  pending 2   bytes 0      phase 0
    arrive.expect_tx 512    pending 1   bytes 512
    arrive                  pending 0   bytes 512
    a copy of 512 ends      pending 2   bytes 0      phase 1

A wait names only the parity of the phase that it wants to see complete. So two things must be in
order, or another schedule would give it the wrong phase:

- A phase is complete before anyone arrives in the next. A wait proves that, and so does having
  heard of all its arrivals, as a block does that meets another on a barrier in each.
- Someone waits for each phase, and all who do have passed before the next one completes.

Both are checked by the clocks, so they are found whichever schedule runs.

A copy counts its bytes as soon as it starts, which is one of the times at which it may end. Its
data lands later, and its accesses end only at a wait.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.concurrency.agent import Agent, Epoch, Wait
from mosaic_opt.sim.concurrency.trace import Arrow
from mosaic_opt.sim.errors import Fault, Moment, Note
from mosaic_opt.sim.gpu.barriers import name_warps
from mosaic_opt.sim.gpu.clocks import Clock, Row, joined
from mosaic_opt.sim.gpu.queues import Job

if TYPE_CHECKING:
    from mosaic_opt.sim.gpu.warp import Warp

MAX_COUNT = (1 << 20) - 1
"""The most arrivals in a phase, and the most bytes that may be outstanding."""


@dataclass
class _Phase:
    """What one phase has gathered, and who has waited for it."""

    clock: Clock | None = None
    jobs: list[Job] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    arrivers: dict[Warp, Epoch] = field(default_factory=dict)
    expected_bytes: int = 0
    last_expectation: Moment | None = None
    last_copy: Moment | None = None
    waits: dict[Warp, tuple[Epoch, Moment]] = field(default_factory=dict)


class MBarrier:
    """One mbarrier, from its `init` on. It is a `Synchronizer`."""

    kind = "mbarrier"

    def __init__(self, warp: Warp, name: str, offset: int, count: int) -> None:
        self.name = name
        self.key: Hashable = offset
        self.phase = 0
        self.last_signalled: Moment | None = None
        self.is_published = False
        """Whether a `fence.mbarrier_init` has followed its `init`."""
        self._initialized = warp.now(), warp.moment()
        self._count = self._pending = count
        self._bytes = 0
        self._current = _Phase()
        self._completed = _Phase()

    @property
    def has_surplus(self) -> bool:
        return self._pending < self._count or (self.phase > 0 and not self._completed.waits)

    def check_initialized_for(self, warp: Warp) -> None:
        """Reports a use that nothing orders after the `init`."""
        epoch, moment = self._initialized
        if not warp.has_seen(Row.CONTROL if self.is_published else Row.DATA, epoch):
            remedy = "put a barrier between them"
            if warp.has_seen(Row.CONTROL, epoch):
                remedy = "the barrier between them is relaxed, so it needs a fence.mbarrier_init"
            notes = [moment.note("initializes it"), (None, remedy)]
            warp.report_race(Fault(f"uses {self.name} in a data race", notes, kind=Kind.RACE))

    # Signals.

    def expect(self, warp: Warp, byte_count: int) -> None:
        self._bytes += byte_count
        self._current.expected_bytes += byte_count
        self._current.last_expectation = warp.moment()
        if abs(self._bytes) > MAX_COUNT:
            message = f"has {self.name} expect {self._bytes:,} bytes, and the most is {MAX_COUNT:,}"
            raise Fault(message, kind=Kind.SEMAPHORE)

    def expect_arrivals(self, count: int) -> None:
        """Has this phase take more arrivals than the others."""
        self._pending += count

    def arrive(self, warp: Warp, count: int, clock: Clock, job: Job | None = None) -> None:
        """Counts arrivals. With a `job`, they stand for its end."""
        if not self._count:
            notes = [self._initialized[1].note("initializes it")]
            message = f"arrives on {self.name}, whose arrival count is 0"
            raise Fault(message, notes, kind=Kind.SEMAPHORE)
        if not 0 < count <= self._pending:
            message = f"arrives {count} times on {self.name}, whose phase {self.phase} lacks"
            notes = self._describe_last_signal()
            raise Fault(f"{message} {self._describe_lack()}", notes, kind=Kind.SEMAPHORE)
        self._check_last_phase_is_over(warp)
        self._pending -= count
        self._current.arrivers[warp] = warp.number, clock.times.item(Row.CONTROL, warp.number)
        self._signal(warp, count, clock, job)

    def complete_bytes(self, warp: Warp, byte_count: int, job: Job | None) -> None:
        """Counts the bytes of a copy. They may come before they are expected."""
        self._bytes -= byte_count
        self._current.last_copy = warp.moment()
        self._signal(warp, byte_count, warp.release(is_relaxed=True), job)

    def _signal(self, warp: Warp, amount: int, clock: Clock, job: Job | None) -> None:
        phase, scheduler = self._current, warp.scheduler
        phase.clock = joined(phase.clock, clock)
        if job:
            phase.jobs.append(job)
        if trace := scheduler.trace:
            phase.arrows.append(trace.add_signal(warp, {self.name: amount}, is_copy=bool(job)))
        is_complete = not self._pending and not self._bytes
        if is_complete:
            self._check_waits_have_passed(warp, phase.clock)
        self.last_signalled = warp.moment()
        warp.effects += 1
        warp.machine.signalling_ops[self.key][warp.site] = None
        if is_complete:
            self._completed, self._current = phase, _Phase()
            self._pending = self._count
            self.phase += 1
            warp.machine.note_change()
        elif not scheduler.is_looking_ahead:
            return
        scheduler.notify(self)

    def _check_last_phase_is_over(self, warp: Warp) -> None:
        last = self._completed
        if not self.phase or warp.has_seen(Row.CONTROL, *(at for at, _ in last.waits.values())):
            return
        if last.jobs or not all(warp.has_seen(Row.CONTROL, at) for at in last.arrivers.values()):
            self._report_unseen_phase(warp)

    def _report_unseen_phase(self, warp: Warp) -> None:
        waits = self._completed.waits.values()
        message = (
            f"arrives in phase {self.phase} of {self.name}, but nothing shows that anyone has seen "
            f"phase {self.phase - 1} complete"
        )
        notes = [moment.note("waits for that, in no order with this") for _, moment in waits][:1]
        notes = notes or self._describe_last_signal()
        notes.append((None, f"a wait may be missing, or its count of {self._count} is too low"))
        warp.report_race(Fault(message, notes, kind=Kind.SEMAPHORE))

    def _check_waits_have_passed(self, warp: Warp, clock: Clock) -> None:
        if self.phase and not self._completed.waits:
            self._report_unseen_phase(warp)
        for epoch, moment in self._completed.waits.values():
            if not clock.has_seen(clock.domain, Row.CONTROL, [epoch]):
                message = (
                    f"completes phase {self.phase} of {self.name} with its arrival, in a race with "
                    f"a wait for phase {self.phase - 1}, which may then never pass"
                )
                notes = [moment.note("is that wait"), (None, "put a barrier between them")]
                warp.report_race(Fault(message, notes, kind=Kind.SEMAPHORE))

    # Waits.

    def has_passed(self, parity: int) -> bool:
        """A new barrier lets a wait for parity 1 through.

        One that counts no arrivals lets all through. JAX 0.5 waits on such in a pipeline that has
        nothing to copy.
        """
        return parity != self.phase & 1 or not self._count

    def acquire(self, warp: Warp, *, is_relaxed: bool = False) -> None:
        """Gives a warp all that the last complete phase proves."""
        phase, epoch = self._completed, warp.now()
        if trace := warp.scheduler.trace:
            trace.add_wait(warp, self, phase.arrows, phase=self.phase - 1)
        if phase.clock is None:
            return
        phase.waits[warp] = epoch, warp.moment()
        warp.known.learn(phase.clock.relaxed() if is_relaxed else phase.clock)
        for job in () if is_relaxed else phase.jobs:
            job.finish(epoch)

    def describe_wait(self) -> str:
        text = f"waits for phase {self.phase} of {self.name}, which lacks {self._describe_lack()}"
        arrivers = list(self._current.arrivers)
        return f"{text}; these have arrived: {name_warps(arrivers)}" if arrivers else text

    # The end.

    def find_wrong_bytes(self) -> Fault | None:
        """Returns the fault of a barrier whose life ends with its bytes out of balance."""
        phase = self._current
        moment = phase.last_copy if self._bytes < 0 else phase.last_expectation
        if not self._bytes or moment is None:
            return None
        notes = [] if phase.last_expectation is None else [phase.last_expectation.note("expects")]
        copied = phase.expected_bytes - self._bytes
        message = (
            f"leaves {self.name} with a wrong byte count: the arrivals of phase {self.phase} "
            f"expect {phase.expected_bytes:,} bytes, and its copies bring {copied:,}"
        )
        return moment.fault(message, notes if self._bytes < 0 else [], Kind.SEMAPHORE)

    def _describe_lack(self) -> str:
        parts = [f"{self._pending} of its {self._count} arrivals"] if self._pending else []
        expected = self._current.expected_bytes
        if self._bytes > 0:
            parts.append(f"{self._bytes:,} of the {expected:,} bytes that it expects")
        elif self._bytes < 0:
            parts.append(f"an arrival that expects {-self._bytes:,} more bytes, which have come")
        return " and ".join(parts)

    def _describe_last_signal(self) -> list[Note]:
        return [self.last_signalled.note("signalled it last")] if self.last_signalled else []


@dataclass
class PhaseWait(Wait):
    """A wait until the phase of some parity is complete."""

    barrier: MBarrier
    parity: int

    @property
    def synchronizer(self) -> MBarrier:
        return self.barrier

    def is_ready(self) -> bool:
        return self.barrier.has_passed(self.parity)

    def complete(self, agent: Agent) -> None:
        self.barrier.acquire(agent)  # type: ignore[arg-type]

    def describe(self) -> str:
        return self.barrier.describe_wait()
