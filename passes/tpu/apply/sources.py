"""Where the elements of a vector come from: a map of cells, over vregs that are made on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.apply.runs import SublaneRun
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import width_of


@dataclass(frozen=True, eq=False)
class VregPool:
    """Vregs numbered from 0, whose ops are recorded only when somebody asks for them.

    Only their bits count: they come in whichever vreg type is at hand, and the user casts them.
    Two pools are equal only if they are the same object.
    """

    count: int
    replication: Replication
    """What repeats inside each of the vregs, which saves the planner from moving it."""
    vregs: Callable[[Sequence[int]], list[Node]]
    """Returns the vregs that have these numbers."""
    price: float = 0
    """The least that making one of the vregs costs."""
    depth: int = 0
    """How many other pools stand between this one and vregs that exist already."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MemoryPool(VregPool):
    """Memory as a pool. Vreg `n` is sublanes `8n` to `8n + 7`, but any run can be loaded."""

    load: Callable[[SublaneRun, Sequence[int]], list[Node]]
    """Takes a run and some shifts, and loads the run once for each, that many sublanes further."""


class Source(NamedTuple):
    """One way to get the elements of a vector: for each element, a cell of some vreg.

    The cells run through the vregs of one pool after another. With 32-bit elements a vreg has
    1,024 cells, so over pools of 2 and 3 vregs, cell 3,077 is lane 5 of the second pool's vreg 1.
    """

    cells: Cells
    """The cell of each element. It has the vector's shape."""
    pools: tuple[VregPool, ...]
    packs_to: str = ""
    """If the pools still hold 32-bit elements, the narrow type that they have to be packed to."""

    @property
    def price(self) -> float:
        """The least that one vreg of the vector costs, if all that the pools hold is needed."""
        price = min(pool.price for pool in self.pools)
        if not self.packs_to:
            return price
        return 1 + price * 32 / width_of(self.packs_to)  # One op packs several vregs of words.

    @property
    def is_in_memory(self) -> bool:
        return any(isinstance(pool, MemoryPool) for pool in self.pools)

    def sublane_size(self, width: int) -> int:
        """Returns how many cells a sublane of the pools has, in a vector of that element width."""
        return LANES if self.packs_to else LANES * 32 // width

    def move(self, arrange: Callable[[Cells], Cells]) -> "Source":
        """Returns the same pools under another map."""
        return Source(arrange(self.cells), self.pools, self.packs_to)


def concatenate_sources(parts: Sequence[Source], axis: int, width: int) -> Source:
    """Joins sources along an axis. They must agree in `packs_to`.

    The result has the pools of each part in turn. Parts that have the same pools, such as two
    slices of one vector, share them.
    """
    pools: list[VregPool] = []
    first_vreg: dict[tuple[VregPool, ...], int] = {}
    for part in parts:
        if part.pools not in first_vreg:
            first_vreg[part.pools] = sum(pool.count for pool in pools)
            pools += part.pools
    vreg_size = SUBLANES * parts[0].sublane_size(width)
    first_cells = tuple(first_vreg[part.pools] * vreg_size for part in parts)
    cells = Cells.concatenate(tuple(part.cells for part in parts), first_cells, axis)
    return Source(cells, tuple(pools), parts[0].packs_to)
