"""The state of one simulated core."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.concurrency.races import Access
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.errors import Site
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.machine import Allocation, Machine
from mosaic_opt.sim.tpu.semaphores import Semaphore, Signal
from mosaic_opt.sim.tpu.topology import CoreId, Step
from mosaic_opt.sim.values import Value


@dataclass
class MatrixUnit:
    staged: dict[int, tuple[Value, Type]] = field(default_factory=dict)
    current: tuple[Value, Type] | None = None
    accumulators: dict[int, Value] = field(default_factory=dict)
    queue: deque[Value] = field(default_factory=deque)


class Core(Agent):
    def __init__(self, machine: Machine, id: CoreId, name: str = "", grid: Step = ()) -> None:
        super().__init__(
            number=len(machine.cores), name=name, max_loop_steps=machine.settings.max_steps
        )
        self.machine, self.poison, self.id, self.grid = machine, machine.poison, id, grid
        machine.cores[id] = self
        self.matrix_units: dict[int, MatrixUnit] = defaultdict(MatrixUnit)
        self.barriers: dict[int, Semaphore] = {}
        self.scoped: list[Allocation] = []
        """What the regions that it is in have allocated."""

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.machine.settings.seed)

    @cached_property
    def clock(self) -> Array:
        return (np.arange(len(self.machine.cores)) == self.number).astype(np.int32)

    def log(self, text: str) -> None:
        self.machine.log(f"[{self.name}] {text}" if self.name else text)

    def note_store(self, value: Value) -> None:
        if value.shadow is not None and value.shadow.size:
            for shadow in (
                value.shadow.max(),
                value.shadow[value.shadow != 0].min(initial=1 << 63),
            ):
                self.machine.stored_poison[int(shadow) >> 32] = self.moment()

    def signal(self, ends: Sequence[tuple[Semaphore, int, Sequence[Access]]]) -> None:
        """With each semaphore go its amount and, for a copy, the accesses that it finishes."""
        clock, moment, machine = self.clock.copy(), self.moment(), self.machine
        self.clock[self.number] += 1
        signals = [(semaphore, Signal(moment, n, clock, done)) for semaphore, n, done in ends]
        for semaphore, signal in signals:
            semaphore.promise(signal)
            semaphore.count += 0 if signal.finishes else signal.amount
            machine.on_signal(semaphore, signal)
        if machine.trace:
            machine.trace.signal(self.id, moment, signals)

    def allocate(self, allocation: Allocation) -> View:
        """An op's memory is at one address each time, so other cores can name it."""
        if allocation in self.scoped:  # No region has ended its last life.
            self.machine.buffer(allocation, self.id, allocation.fresh(self.poison))
        elif allocation.holder(self.id) == self.id:
            self.scoped.append(allocation)
        return self.machine.view(allocation, self.id)

    def release(self, first: int, end: Site) -> None:
        """Ends the life of what was allocated from `first` on."""
        self.site, residents = end, self.machine.residents
        buffers = [self.machine.buffer(each, self.id) for each in self.scoped[first:]]
        for buffer in buffers:
            for semaphore in residents[buffer].semaphores.values():
                semaphore.check_zero((end, "its scope ends here"))
        for buffer, allocation in zip(buffers, self.scoped[first:], strict=True):
            buffer.replace(allocation.fresh(self.poison), allocation.type.element.width)
        del self.scoped[first:]
