"""What the cores of one run have in common."""

from dataclasses import dataclass, field

from mosaic_opt.core.call import Call
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Schedule
from mosaic_opt.sim.errors import Moment, Note, Report, raise_fault
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.tpu.memories import Memories
from mosaic_opt.sim.tpu.semaphores import Semaphore
from mosaic_opt.sim.tpu.topology import CoreId, Topology


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The devices of one call, under one schedule. Its parts are set once, and never replaced."""

    options: RunOptions
    topology: Topology
    poison: Poison
    scheduler: Scheduler
    memories: Memories
    report: Report = raise_fault
    call: Call = field(default_factory=Call)
    last_stores: dict[int, Moment] = field(default_factory=dict)
    """For each origin of undefined data, by its number, the store that passed it on last."""
    _barriers: dict[tuple[CoreId, int], Semaphore] = field(default_factory=dict)

    @classmethod
    def with_one_core(cls, id: CoreId, options: RunOptions) -> "Machine":
        """Returns a machine that is enough to evaluate index maps on."""
        topology, poison = Topology([id]), Poison(tracks=True, seed=options.seed)
        return cls(
            options=options,
            topology=topology,
            poison=poison,
            scheduler=Scheduler(Schedule(options.seed)),
            memories=Memories(topology, poison, race_check=None),
        )

    def barrier(self, id: CoreId, number: int) -> Semaphore:
        """Returns the semaphore on which a subcore counts the arrivals at a `tpu.barrier`."""
        if (id, number) not in self._barriers:
            self._barriers[id, number] = Semaphore(f"barrier {number}", ("barrier", number))
        return self._barriers[id, number]

    def end_life_of(self, semaphore: Semaphore, end: Note) -> None:
        """Reports a semaphore that is not 0. If the call turns that check off, it is a warning."""
        if fault := semaphore.find_leftover(end):
            fault.is_warning = not self.call.checks_semaphores
            self.report(fault)
