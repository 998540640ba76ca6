"""The state of a simulated GPU: its buffers, and the clusters and blocks that are resident."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from mosaic_opt.core.launch import RunOptions
from mosaic_opt.layout.gpu.launch import Descriptor, LaunchPlan, Triple
from mosaic_opt.layout.gpu.targets import (
    LANES,
    REGISTERS_PER_SM,
    RESERVED_SHARED_BYTES,
    TMEM_COLUMNS,
    TMEM_LANES,
    WARPGROUP,
)
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.errors import Moment, Report, Site, format_index
from mosaic_opt.sim.gpu.barriers import Barrier, Signal
from mosaic_opt.sim.gpu.clocks import Clock, Domain
from mosaic_opt.sim.gpu.memory import RANK_SHIFT, Memory
from mosaic_opt.sim.gpu.races import GpuHistory
from mosaic_opt.sim.gpu.tensor_memory import CELL, TensorMemory
from mosaic_opt.sim.gpu.warpgroup import Warpgroup
from mosaic_opt.sim.poison import Origin, Poison

if TYPE_CHECKING:
    from mosaic_opt.sim.gpu.mbarrier import MBarrier
    from mosaic_opt.sim.gpu.warp import Warp

MAX_REGISTERS = 256
"""The most that a thread has. They are given out in eights."""


@dataclass(kw_only=True)
class Machine:
    """What all the warps of one run share."""

    plan: LaunchPlan
    options: RunOptions
    poison: Poison
    scheduler: Scheduler
    report: Report
    local_bytes: int = 0
    """The size of each thread's own memory."""
    buffers: dict[int, Memory] = field(default_factory=dict)
    """The global memories, by the high bits of their addresses."""
    descriptors: Mapping[int, Descriptor] = field(default_factory=dict)
    """They are found by their own addresses."""
    start_another: Callable[[], None] = lambda: None
    """Makes one more cluster resident, if one is left and there is room."""
    cancel_another: Callable[[], Triple | None] = lambda: None
    """Takes away a cluster that has not started, and gives its first block."""

    changes: Signal = field(default_factory=lambda: Signal("what it polls", kind="memory"))
    change_count: int = 0
    """How often anything has changed that a loop could be polling."""
    releases: dict[tuple[Memory, int], Clock] = field(default_factory=dict)
    """What has been released through the atomics at each address."""
    signalling_ops: dict[Hashable, dict[Site | None, None]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """The ops that have signalled the mbarriers at each offset, in any block."""
    undefined_stores: dict[int, Moment] = field(default_factory=dict)
    """The last store to global memory of undefined data, by the number of its origin."""
    first_writes: dict[Memory, Moment] = field(default_factory=dict)

    @cached_property
    def rng(self) -> random.Random:
        return random.Random(self.options.seed)

    def note_change(self) -> None:
        self.change_count += 1
        self.scheduler.notify(self.changes)

    def watch(self, memory: Memory) -> Memory:
        if self.options.check_races:
            memory.history = GpuHistory(memory.name, report=self.report)
        return memory

    def new_memory(self, name: str, size: int, kind: str) -> Memory:
        """Returns memory that starts undefined. `kind` is its name in the origin of that data."""
        memory = Memory(name, size)
        memory.start_undefined(self.poison, Origin(f"{kind}, where nothing has been stored", None))
        return memory


class Cluster:
    """Blocks that are resident together, and can reach each other's shared memory."""

    def __init__(self, machine: Machine, first_block: Triple) -> None:
        self.domain = Domain()
        self.live: list[Warp] = []
        self.barrier = Barrier("the cluster's barrier", self.live)
        width, height, depth = machine.plan.cluster
        places = [(x, y, z) for z in range(depth) for y in range(height) for x in range(width)]
        self.blocks = [
            Block(machine, rank, place, first_block) for rank, place in enumerate(places)
        ]
        """They are in the order of their ranks."""


class Block:
    """One block of the grid, with its memories and barriers."""

    def __init__(self, machine: Machine, rank: int, place: Triple, first_block: Triple) -> None:
        self._machine = machine
        self.rank = rank
        self.place = place
        """Its coordinates in its cluster."""
        self.id = tuple(first + own for first, own in zip(first_block, place, strict=True))
        self.name = f"block {format_index(self.id)}"
        self.shared_address = rank << RANK_SHIFT | RESERVED_SHARED_BYTES
        self.live: list[Warp] = []
        count = -(-machine.plan.threads // (LANES * WARPGROUP))
        self.warpgroups = [Warpgroup(f"warpgroup {n} of {self.name}") for n in range(count)]
        self.mbarriers: dict[int, MBarrier] = {}
        """They are found by their offsets in shared memory."""
        self.named_barriers: dict[int, Barrier] = {}
        self.exited_warps: Clock | None = None
        """All that the warps that have exited had heard of."""
        self.free_registers = 0
        """What warps have given up, counted for one lane of each."""
        self.registers_freed = Signal(f"the registers of {self.name}", kind="registers")

    @cached_property
    def shared(self) -> Memory:
        name, size = f"the shared memory of {self.name}", self._machine.plan.shared_bytes
        return self._machine.watch(self._machine.new_memory(name, size, "shared memory"))

    @cached_property
    def tensor(self) -> TensorMemory:
        name, size = f"the tensor memory of {self.name}", TMEM_LANES * TMEM_COLUMNS * CELL
        memory = self._machine.new_memory(name, size, "tensor memory")
        return TensorMemory(self._machine.watch(memory))

    @property
    def has_used_tensor_memory(self) -> bool:
        return "tensor" in vars(self)

    @property
    def first_registers(self) -> int:
        """The most that each thread can have at the start. ptxas gives that to `setmaxnreg`."""
        threads = -(-self._machine.plan.threads // LANES) * LANES
        return min(REGISTERS_PER_SM // threads // 8 * 8, MAX_REGISTERS)

    def named_barrier(self, number: int) -> Barrier:
        if number not in self.named_barriers:
            self.named_barriers[number] = Barrier(f"barrier {number} of {self.name}", self.live)
        return self.named_barriers[number]
