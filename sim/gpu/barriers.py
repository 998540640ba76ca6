"""What warps wait on, other than mbarriers: named barriers, the cluster's, and conditions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.sim.concurrency.agent import Agent, Wait
from mosaic_opt.sim.concurrency.trace import Arrow
from mosaic_opt.sim.errors import Fault, Moment
from mosaic_opt.sim.gpu.clocks import Clock, joined

if TYPE_CHECKING:
    from mosaic_opt.sim.gpu.warp import Warp

_MAX_NAMED = 4


@dataclass(eq=False)
class Signal:
    """A `Synchronizer` with no state of its own."""

    name: str
    kind: str = "barrier"
    last_signalled: Moment | None = None
    has_surplus: bool = False

    @property
    def key(self) -> Hashable:
        return self.name


@dataclass
class Until(Wait):
    """A wait for a condition, which may change only with a signal. It orders nothing."""

    signal: Signal
    condition: Callable[[], bool]
    description: str
    lets_others_go: bool = False

    @property
    def synchronizer(self) -> Signal:
        return self.signal

    @property
    def is_poll(self) -> bool:
        return self.lets_others_go

    def is_ready(self) -> bool:
        return self.condition()

    def complete(self, agent: Agent) -> None:
        """There is nothing to use up."""

    def describe(self) -> str:
        return self.description


def name_warps(warps: Sequence[Warp]) -> str:
    """Returns a phrase such as "warps 0 to 3 of block (0, 0, 0), warp 8 of block (0, 0, 0)"."""
    runs: list[list[Warp]] = []
    for warp in sorted(warps, key=lambda warp: warp.number):
        if runs and runs[-1][-1].block is warp.block and runs[-1][-1].index + 1 == warp.index:
            runs[-1].append(warp)
        else:
            runs.append([warp])
    names = ", ".join(
        f"warps {run[0].index} to {run[-1].index} of {run[0].block.name}"
        if run[1:]
        else run[0].name
        for run in runs[:_MAX_NAMED]
    )
    others = sum(map(len, runs[_MAX_NAMED:]))
    return f"{names} and {others} more" if others else names


@dataclass(eq=False)
class Round(Wait):
    """One use of a barrier, from its first arrival to its last. It is also the wait for that."""

    barrier: Barrier
    threads: int | None
    """How many threads it takes. None stands for all that have not exited."""
    arrived: list[Warp] = field(default_factory=list)
    clock: Clock | None = None
    votes: list[bool] = field(default_factory=list)
    """The predicates of a `bar.red`, one for each thread."""
    arrows: list[Arrow] = field(default_factory=list)
    is_complete: bool = False

    @property
    def synchronizer(self) -> Barrier:
        return self.barrier

    def is_ready(self) -> bool:
        return self.is_complete

    def complete(self, agent: Agent) -> None:
        warp: Warp = agent  # type: ignore[assignment]
        if self.clock:
            warp.known.learn(self.clock)
        if trace := warp.scheduler.trace:
            trace.add_wait(warp, self.barrier, self.arrows)

    def describe(self) -> str:
        count = f"{LANES * len(self.arrived)} of {self.threads or LANES * len(self.barrier.live)}"
        absent = [warp for warp in self.barrier.live if warp not in self.arrived]
        text = f"waits on {self.barrier.name}, at which {count} threads have arrived"
        return f"{text}; these have not: {name_warps(absent)}" if absent else text


class Barrier(Signal):
    """A named barrier of a block, or the barrier of a cluster. It counts whole warps."""

    def __init__(self, name: str, live: Sequence[Warp]) -> None:
        """`live` has the warps that could arrive. Its owner removes each that exits."""
        super().__init__(name)
        self.live = live
        self._round: Round | None = None

    def arrive(self, warp: Warp, threads: int | None, *, is_relaxed: bool = False) -> Round:
        round = self._round = self._round or Round(self, threads)
        counts = {count or LANES * len(self.live) for count in (threads, round.threads)}
        if len(counts) > 1:
            notes = [self.last_signalled.note("arrived before")] if self.last_signalled else []
            message = f"arrives on {self.name} with a count of threads that another arrival lacks"
            raise Fault(f"{message}: {min(counts)} and {max(counts)}", notes, kind=Kind.SEMAPHORE)
        round.arrived.append(warp)
        round.clock = joined(round.clock, warp.release(is_relaxed=is_relaxed))
        self.last_signalled = warp.moment()
        if trace := warp.scheduler.trace:
            round.arrows.append(trace.add_signal(warp, {self.name: LANES}, is_copy=False))
        if self.check() or warp.scheduler.is_looking_ahead:
            warp.scheduler.notify(self)
        return round

    def check(self) -> bool:
        """Completes the round if it has all its threads, and says whether it did."""
        round = self._round
        if round is None:
            return False
        if round.threads is None:
            round.is_complete = len(round.arrived) >= len(self.live) and all(
                warp in round.arrived for warp in self.live
            )
        else:
            round.is_complete = LANES * len(round.arrived) >= round.threads
        if round.is_complete:
            self._round = None
        return round.is_complete
