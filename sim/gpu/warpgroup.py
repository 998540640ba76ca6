"""Four warps that run each `wgmma` together.

Each computes its own rows, but a group of `wgmma`s belongs to the whole warpgroup. So one warp's
wait ends the reads of all four. Kernels rely on that when a single thread then hands the operands'
buffer back to its producer.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mosaic_opt.layout.gpu.targets import WARPGROUP
from mosaic_opt.sim.concurrency.agent import Blocking, Epoch
from mosaic_opt.sim.gpu.barriers import Signal, Until
from mosaic_opt.sim.gpu.clocks import Clock, joined

if TYPE_CHECKING:
    from mosaic_opt.sim.gpu.warp import Warp


@dataclass
class _Group:
    """The `wgmma`s between two commits."""

    ends: list[Epoch] = field(default_factory=list)
    clock: Clock | None = None
    commits: int = 0
    waits: int = 0

    def is_committed(self) -> bool:
        return self.commits == WARPGROUP


class Warpgroup:
    """The groups that some warp of the four has yet to wait for."""

    def __init__(self, name: str) -> None:
        self._signal = Signal(f"the wgmmas of {name}")
        self._groups: dict[int, _Group] = defaultdict(_Group)
        self._committed: dict[Warp, int] = defaultdict(int)
        self._awaited: dict[Warp, int] = defaultdict(int)

    def ends_of_open_group(self, warp: Warp) -> list[Epoch]:
        """Returns the list to which the waits for a new `wgmma` will add themselves."""
        return self._groups[self._committed[warp]].ends

    def commit(self, warp: Warp) -> None:
        group = self._groups[self._committed[warp]]
        self._committed[warp] += 1
        group.clock = joined(group.clock, warp.release(is_relaxed=True))
        group.commits += 1
        if group.is_committed():
            warp.scheduler.notify(self._signal)

    def wait(self, warp: Warp, newest: int) -> Blocking[None]:
        """Waits for all but the `newest` groups that a warp has committed."""
        while (number := self._awaited[warp]) < self._committed[warp] - newest:
            group = self._groups[number]
            if not group.is_committed():
                description = "waits for a wgmma that not all four warps of its warpgroup issue"
                yield Until(self._signal, group.is_committed, description)
            assert group.clock, "it has been committed"
            warp.known.learn(group.clock)
            group.ends.append(warp.now())
            self._awaited[warp] += 1
            group.waits += 1
            if group.waits == WARPGROUP:
                del self._groups[number]
