"""The agent: 32 threads that run each op together."""

import itertools
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.sim.concurrency.agent import Agent, Epoch, Track
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment
from mosaic_opt.sim.gpu.barriers import Round
from mosaic_opt.sim.gpu.clocks import Clock, Row
from mosaic_opt.sim.gpu.lanes import ALL_LANES, Lanes
from mosaic_opt.sim.gpu.machine import Block, Cluster, Machine
from mosaic_opt.sim.gpu.mbarrier import MBarrier
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.queues import Groups, TensorPipe
from mosaic_opt.sim.gpu.races import GpuAccess, Viewpoint
from mosaic_opt.sim.values import Value


class Poll(NamedTuple):
    """A look at something that another warp could change, which changed nothing itself."""

    subject: str
    is_global: bool


class Warp(Agent):
    """One warp. Its lanes count as ordered among themselves, and share its queues and clock."""

    noun = "warp"

    def __init__(self, machine: Machine, cluster: Cluster, block: Block, index: int) -> None:
        per_block = -(-machine.plan.threads // LANES)
        super().__init__(
            number=block.rank * per_block + index,
            name=f"warp {index} of {block.name}",
            max_loop_steps=machine.options.max_steps,
        )
        self.machine = machine
        self.scheduler = machine.scheduler
        self.cluster = cluster
        self.block = block
        self.index = index
        """Its place in its block."""
        self.warpgroup = block.warpgroups[index // WARPGROUP]
        threads = machine.plan.threads - index * LANES
        self.active = ALL_LANES if threads >= LANES else Lanes(np.arange(LANES) < threads)
        """The lanes that run the current op."""

        warps = per_block * len(cluster.blocks)
        self.known = Clock.starting(cluster.domain, columns=2 * warps, own=self.number)
        self.acquirable: Clock | None = None
        """What its relaxed atomics have read, which a fence would make known."""
        self.releasable: Clock | None = None
        """What it knew at its last fence, which a relaxed atomic passes on."""
        self.at_tensor_fence = self.known.copy()
        self.unpublished_barriers: list[MBarrier] = []
        self.cluster_round: Round | None = None
        self.failed_cancel: Moment | None = None
        """Where it learnt that a `try_cancel` had failed."""

        self.bulk_copies, self.copies, self.wgmmas = Groups(), Groups(), Groups()
        self.tensor_loads, self.tensor_stores = Groups(), Groups()
        self.pipe = TensorPipe(warps + self.number)
        self.wgmma_fences = 0
        self.registers = block.first_registers

        self.effects = 0
        """How many things it has changed. A loop that adds none, and only polls, is a wait."""
        self.poll: Poll | None = None
        self._timer = itertools.count(1)

    @cached_property
    def local(self) -> Memory:
        """The threads' own memory, one lane's after another."""
        size = LANES * self.machine.local_bytes
        return self.machine.new_memory("its thread's own memory", size, "a thread's own memory")

    def track(self) -> Track:
        (x, y, z), (width, height, _) = self.block.id, self.machine.plan.grid
        return Track(x + width * (y + height * z), self.block.name, f"warp {self.index}")

    def place_in_grid(self) -> tuple[int, ...]:
        return self.block.id

    def lanes_in_use(self) -> Array:
        return np.True_ if self.active.is_all else self.active.mask

    def log(self, text: str) -> None:
        if not self.scheduler.is_looking_ahead:
            self.machine.options.log(text)

    def count_product(self, products: int, width: int) -> None:
        """Tells a profile of one instruction of a tensor core, on operands of some bits."""
        if profile := self.machine.options.profile:
            profile.counts[self.site].update({"matrix": 1, f"matrix_flops{width}": 2 * products})

    def read_timer(self) -> int:
        """Returns a time that only counts the readings."""
        return next(self._timer)

    # Reading registers.

    def defined(self, value: Value, role: str) -> Array:
        """Returns the bits of a value that must be defined in the active lanes."""
        if value.shadow is not None:
            self.machine.poison.require(self.active.pick(value), role)
        return value.bits

    def number_in(self, value: Value, role: str, lane: int | None = None) -> int:
        """Returns one lane's number. With no `lane`, all that are active must have it alike."""
        bits = self.defined(value, role)
        if lane is None:
            lane = self.active.numbers[0]
            active = (bits if self.active.is_all else bits[self.active.numbers]).tobytes()
            if active != active[: bits.itemsize] * self.active.numbers.size:  # Faster than numpy.
                raise Fault(f"must have one value in all its lanes as {role}")
        return int(bits.item(lane))

    def require_all_lanes(self) -> None:
        if not self.active.is_all:
            count = self.active.numbers.size
            raise Fault(f"must be run by all {LANES} lanes of its warp, but only {count} reach it")

    # Order.

    def now(self) -> Epoch:
        return self.known.now(self.number)

    def release(self, *, is_relaxed: bool = False) -> Clock:
        """Returns the clock to send with a signal. What the warp does next comes after it."""
        sent = self.known.relaxed() if is_relaxed else self.known.copy()
        self.known.tick(self.number)
        return sent

    def has_seen(self, row: Row, *epochs: Epoch) -> bool:
        """Says whether it has heard of any one of these epochs of its cluster."""
        return self.known.has_seen(self.cluster.domain, row, epochs)

    def access(self, *, writes: bool, ends_now: bool = True, **details: Any) -> GpuAccess:
        """Returns an access by the current op. `details` has the other fields."""
        ends = [self.now()] if ends_now else []
        return GpuAccess(self.moment(), writes, ends, domain=self.cluster.domain, **details)

    def tensor_viewpoint(self, order: Hashable = None) -> Viewpoint:
        """Returns the viewpoint of an access to tensor memory. Work in the pipe has an `order`."""
        return Viewpoint(
            self.known,
            pipe=None if order is None else self.pipe.column,
            order=order,
            after_fence=self.at_tensor_fence if self.machine.options.strict_ordering else None,
            warp=self.number,
        )

    def report_race(self, fault: Fault) -> None:
        """Reports a fault of ordering, unless the user has turned those off."""
        if self.machine.options.check_races and not self.scheduler.is_looking_ahead:
            self.machine.report(fault)
