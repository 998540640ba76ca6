"""The state of one simulated core."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.launch import GridIndex
from mosaic_opt.sim.concurrency.agent import Agent, Track
from mosaic_opt.sim.concurrency.races import Access
from mosaic_opt.sim.elements import Type
from mosaic_opt.sim.errors import Site
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.memories import Allocation
from mosaic_opt.sim.tpu.semaphores import Semaphore, SemaphoreWait, Signal
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import TRACKED_WIDTH, Value


@dataclass
class MatrixUnit:
    """What one matrix unit holds between the ops that drive it step by step."""

    staged: dict[int, tuple[Value, Type]] = field(default_factory=dict)
    """The right-hand sides that have been pushed, by staging register."""
    current: tuple[Value, Type] | None = None
    """The right-hand side that it multiplies by."""
    accumulators: dict[int, Value] = field(default_factory=dict)
    queue: deque[Value] = field(default_factory=deque)
    """The results that have yet to be popped."""


class Increment(NamedTuple):
    """What an op adds to one semaphore."""

    semaphore: Semaphore
    amount: int
    finishes: Sequence[Access] = ()
    """The accesses of a copy that are over once the amount has arrived."""


class Core(Agent):
    """A TensorCore or a subcore, as the agent that runs its share of a kernel's grid."""

    noun = "core"

    def __init__(self, machine: Machine, id: CoreId, grid: GridIndex) -> None:
        super().__init__(
            number=machine.topology.numbers[id],
            agent_count=len(machine.topology),
            name=machine.topology.name(id),
            max_loop_steps=machine.options.max_steps,
        )
        self.machine = machine
        self.poison = machine.poison
        self.id = id
        self.grid = grid
        self.matrix_units: dict[int, MatrixUnit] = defaultdict(MatrixUnit)
        self.scoped: list[Allocation] = []
        """What the regions that it is in have allocated, the outermost first."""

    @cached_property
    def random(self) -> np.random.Generator:
        """The generator behind the kernel's random ops."""
        return np.random.default_rng(self.machine.options.seed)

    def track(self) -> Track:
        return Track(self.id.device, f"device {self.id.device}", self.id.name_on_device)

    def log(self, text: str) -> None:
        """Shows what the kernel prints."""
        if not self.machine.scheduler.is_looking_ahead:
            self.machine.options.log(f"[{self.name}] {text}" if self.name else text)

    def note_store(self, value: Value) -> None:
        """Remembers this store for the newest and the oldest origin of undefined data in it."""
        if value.shadow is None:
            return
        undefined = value.shadow[value.shadow != 0]
        if undefined.size:
            for shadow in undefined.max(), undefined.min():
                self.machine.last_stores[int(shadow) >> TRACKED_WIDTH] = self.moment()

    # Semaphores.

    def signal(self, increments: Sequence[Increment]) -> None:
        """Sends the signals of one op."""
        clock, moment, scheduler = self.publish(), self.moment(), self.machine.scheduler
        for semaphore, amount, finishes in increments:
            semaphore.add(Signal(moment, amount, clock, finishes))
            scheduler.notify(semaphore, clock)
        if trace := scheduler.trace:
            amounts = {semaphore.name: amount for semaphore, amount, _ in increments}
            is_copy = any(increment.finishes for increment in increments)
            arrow = trace.add_signal(self, amounts, is_copy=is_copy)
            for semaphore, amount, _ in increments:
                semaphore.add_arrow(arrow, amount)

    def wait_for(self, semaphore: Semaphore, amount: int) -> SemaphoreWait:
        """Returns what an op yields to wait for an amount."""
        return SemaphoreWait(self.machine.scheduler, semaphore, amount)

    # Scoped memory.

    def allocate(self, allocation: Allocation) -> TpuView:
        """Begins an allocation's life. It has one address each time, so others can name it."""
        memories = self.machine.memories
        if allocation in self.scoped:  # No region has ended its last life.
            memories.renew(allocation, self.id, allocation.fresh_contents(self.poison))
        elif allocation.holder(self.id) == self.id:
            self.scoped.append(allocation)
        return memories.view(allocation, self.id)

    def release(self, first: int, end: Site) -> None:
        """Ends the life of `scoped[first:]`. Semaphores must be 0, and data becomes undefined."""
        self.site = end
        memories = self.machine.memories
        ending = [(scoped, memories.buffer(scoped, self.id)) for scoped in self.scoped[first:]]
        for _, buffer in ending:
            semaphores = memories.semaphores_in(buffer)
            for address, semaphore in list(semaphores.items()):
                self.machine.end_life_of(semaphore, (end, "its scope ends here"))
                if semaphore.has_surplus:  # The run goes on, and its next life starts at 0.
                    del semaphores[address]
        for allocation, buffer in ending:
            buffer.replace(allocation.fresh_contents(self.poison), allocation.type.element.width)
        del self.scoped[first:]
