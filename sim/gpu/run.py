"""One run of a grid, under one schedule.

Clusters run one after another, so memory does not grow with the grid. The race detector treats them
as unordered all the same. Another becomes resident early only when a warp spins on global memory,
since it may be waiting for that one. As on a GPU, there is room for only so many.
"""

import itertools
import math
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from mosaic_opt.core.findings import Kind
from mosaic_opt.core.locations import source_position
from mosaic_opt.layout.gpu.launch import LaunchPlan, Triple
from mosaic_opt.layout.gpu.targets import LANES, Target, blocks_per_sm
from mosaic_opt.sim.concurrency.agent import Agent, Blocking, Synchronizer
from mosaic_opt.sim.errors import Fault, Site, expect
from mosaic_opt.sim.gpu.clocks import joined
from mosaic_opt.sim.gpu.machine import Block, Cluster, Machine
from mosaic_opt.sim.gpu.program import Program
from mosaic_opt.sim.gpu.races import Viewpoint
from mosaic_opt.sim.gpu.warp import Warp

_MAX_CLUSTERS = 1 << 26
_CHANCE_OF_CANCELLING = 7 / 8
"""The GPU may always refuse. This is arbitrary, and only has to make both answers common."""
_RANGE = r"(\d{1,10})(?::(\d{1,10}))?"


def choose_clusters(plan: LaunchPlan, blocks: Sequence[str]) -> tuple[Iterator[Triple], int]:
    """Returns the first block of each cluster that has one of the chosen blocks, and their count.

    A choice is `X,Y,Z`. Each is a number or a range `A:B`, and one that is left out is 0.

    >>> plan = LaunchPlan(
    ...     grid=(8, 2, 1), cluster=(2, 1, 1), block=(128, 1, 1), shared_bytes=0, descriptors=()
    ... )
    >>> list(choose_clusters(plan, ["1:3", "7,1"])[0])
    [(0, 0, 0), (2, 0, 0), (6, 1, 0)]
    """
    boxes = [_read_choice(plan, text) for text in blocks] or [list(map(range, plan.grid))]
    firsts = [
        [
            range(r.start // size * size, r.stop, size)
            for r, size in zip(box, plan.cluster, strict=True)
        ]
        for box in boxes
    ]
    count = sum(math.prod(map(len, box)) for box in firsts)
    remedy = "choose some of its blocks with --blocks"
    expect(
        count <= _MAX_CLUSTERS,
        f"the kernel has {count:,} clusters, and the limit is {_MAX_CLUSTERS:,}; {remedy}",
    )
    found = ((x, y, z) for box in firsts for z, y, x in itertools.product(*reversed(box)))
    if len(firsts) == 1:
        return found, count
    distinct = dict.fromkeys(found)
    return iter(distinct), len(distinct)


def _read_choice(plan: LaunchPlan, text: str) -> list[range]:
    parts = [re.fullmatch(_RANGE, part.strip()) for part in text.split(",")]
    ranges = [range(int(x[1]), int(x[2] or int(x[1]) + 1)) for x in parts if x]
    expect(len(ranges) == len(parts) <= 3, f"cannot run --blocks '{text}'; give one such as 3,0:2")
    ranges += [range(1)] * (3 - len(ranges))
    is_inside = all(r and r.stop <= size for r, size in zip(ranges, plan.grid, strict=True))
    expect(
        is_inside,
        f"the kernel has a grid of {'x'.join(map(str, plan.grid))}, with no blocks '{text}'",
    )
    return ranges


class Run:
    """Runs the clusters of a grid. It also serves the scheduler as their `Declarations`."""

    def __init__(self, program: Program, machine: Machine, target: Target) -> None:
        self._program = program
        self._machine = machine
        plan, progress = machine.plan, machine.options.progress
        clusters, self._count = choose_clusters(plan, machine.options.blocks)
        self._queue: Iterator[Any] = iter(progress(clusters, self._count)) if progress else clusters
        self._resident: dict[Cluster, list[Warp]] = {}
        blocks = target.sm_count * blocks_per_sm(plan.threads, plan.shared_bytes)
        self._room = max(blocks // plan.cluster_size, 1)
        self._fills_gpu = self._count > self._room
        self._first_wave: deque[Triple] = deque()
        """The clusters that a GPU would have started at once, and that are still to run here."""
        self._taken = 0
        machine.start_another, machine.cancel_another = self._start_cluster, self._cancel_cluster

    def execute(self) -> None:
        self._start_cluster()
        try:
            self._machine.scheduler.finish(self)
        except Fault as fault:
            is_stuck = len(self._resident) == self._room and self._taken < self._count
            if fault.kind == Kind.DEADLOCK and is_stuck:
                resident = self._room * self._machine.plan.cluster_size
                note = f"the GPU has room for {resident:,} blocks at once, so others cannot start"
                fault.notes.append((None, note))
            raise

    def _take_cluster(self) -> Triple | None:
        self._taken += 1
        return next(self._queue, None)

    def _cancel_cluster(self) -> Triple | None:
        """Gives a cluster's work to another, as a GPU does with those that it has no room for.

        A smaller grid would never be stolen from, and its faults would stay hidden. So there, any
        cluster may be taken that has not started.
        """
        if not self._fills_gpu and self._machine.rng.random() > _CHANCE_OF_CANCELLING:
            return None
        while self._fills_gpu and self._taken < self._room:
            self._first_wave.extend(filter(None, [self._take_cluster()]))
        return self._take_cluster()

    def _start_cluster(self) -> None:
        machine = self._machine
        if len(self._resident) == self._room:
            return
        if not (first := self._first_wave.popleft() if self._first_wave else self._take_cluster()):
            return
        cluster, work = Cluster(machine, first), dict[Agent, Blocking[None]]()
        for block in cluster.blocks:
            for index in range(-(-machine.plan.threads // LANES)):
                warp = Warp(machine, cluster, block, index)
                block.live.append(warp)
                cluster.live.append(warp)
                work[warp] = self._run_warp(warp)
        self._resident[cluster] = list(cluster.live)
        machine.scheduler.add(work)

    def _run_warp(self, warp: Warp) -> Blocking[None]:
        scheduler, block, cluster = warp.scheduler, warp.block, warp.cluster
        if scheduler.trace:
            scheduler.trace.begin_step(warp)
        yield from self._program.run(warp)
        if scheduler.is_looking_ahead:
            return
        if scheduler.trace:
            scheduler.trace.end_step(warp)
        warp.site = self._program.exit
        block.exited_warps = joined(block.exited_warps, warp.known)
        block.live.remove(warp)
        cluster.live.remove(warp)
        for barrier in cluster.barrier, *block.named_barriers.values():
            if barrier.check():  # It does not wait for a warp that has exited.
                scheduler.notify(barrier)
        if not block.live:
            self._end_block(block, warp)
        if not cluster.live:
            cluster.domain.has_ended = True
            scheduler.forget(self._resident.pop(cluster))
            self._start_cluster()

    def _end_block(self, block: Block, last: Warp) -> None:
        """Its memories are gone once it exits, so nothing may still be using them."""
        assert block.exited_warps, "its warps have exited"
        report = self._machine.report
        exit = last.access(writes=True, ends_now=False, has_data=False, event="exits, which frees")
        exit.moment = exit.moment._replace(core=block.name)
        block.shared.note_whole(exit, Viewpoint(block.exited_warps, ends_life=True))
        for barrier in block.mbarriers.values():
            if fault := barrier.find_wrong_bytes():
                report(fault)
        for columns, moment in (
            block.tensor.allocations.values() if block.has_used_tensor_memory else ()
        ):
            message = f"allocates {columns} columns of tensor memory that are never freed"
            notes = [exit.moment.note("exits with them")]
            report(moment.fault(f"{message}; the block must free them first", notes, Kind.INVALID))

    # What the scheduler asks, to explain a deadlock.

    def synchronizers(self) -> Iterable[Synchronizer]:
        blocks = (block for cluster in self._resident for block in cluster.blocks)
        return [barrier for block in blocks for barrier in block.mbarriers.values()]

    def signalling_ops(self, key: Hashable) -> list[Site]:
        sites = filter(None, self._machine.signalling_ops.get(key, ()))
        return list({(site.name, source_position(site.location)): site for site in sites}.values())
