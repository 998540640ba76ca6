"""Moving whole sublanes through scratch memory: store vregs, and load them in another order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import memoize
from mosaic_opt.layout.tpu.patterns import Pattern, Stamp
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.builder import Builder, Node
from mosaic_opt.passes.tpu.apply.runs import SublaneRun, cover_with_runs, run_attributes
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, dense_array

SHUFFLE_PITCH = SUBLANES + 1
"""How many sublanes apart a shuffle stores its vregs. libtpu's own strided loads from scratch have
a stride of 9 too."""

_STORE_ATTRIBUTES = (
    ("sublane_mask", dense_array([True] * SUBLANES, "i1")),
    ("operandSegmentSizes", dense_array([1, 1, 2, 0])),  # A vreg, a memref, two indices, no mask.
)


class Spill(NamedTuple):
    """Vregs that have been put in scratch: the memref, and the stores that wrote them."""

    memref: Node
    stores: list[Node]


class Scratch:
    """The kernel's internal scratch memory, as a list of `sublanes` sublanes. There may be none.

    Every spill starts at sublane 0, so its reloads must be recorded before the next spill is.
    """

    def __init__(self, builder: Builder, sublanes: int) -> None:
        self._builder = builder
        self.sublanes = sublanes

    def spill(self, vregs: Sequence[Node], pitch: int = SUBLANES) -> Spill:
        """Stores vregs `pitch` sublanes apart."""
        b = self._builder
        type = (
            f"memref<{self.sublanes}x{LANES}xi32, #tpu.tiled<(8,128),[1,1]>, "
            "#tpu.memory_space<vmem>>"
        )
        memref = b.record(b.template("tpu.internal_scratch", (type,)), ())
        operands = [
            (vreg, memref, b.index(slot * pitch), b.index(0))
            for slot, vreg in enumerate(b.cast_all(vregs, WORDS))
        ]
        return Spill(memref, b.record_all(b.template("tpu.store", (), _STORE_ATTRIBUTES), operands))

    def reload(self, spill: Spill, row: Node, run: SublaneRun) -> Node:
        """Loads a vreg of words, with the run's stride and mask, from the index `row` on."""
        b = self._builder
        load = b.template("tpu.load", (WORDS,), run_attributes(run))
        # The stores are no effects: they are emitted only if a load that names them here is.
        load.operand_count = 3
        return b.record(load, [spill.memref, row, b.index(0), *spill.stores])


class SublaneShuffle(NamedTuple):
    """Result vregs that consist of whole sublanes of the same few source vregs.

    Swapping the two leading axes of an 8x8x128 vector is one: result `i` has sublane `i` of each of
    8 sources. In registers each result takes 7 blends, which makes 56, and rotates besides.
    Through scratch it takes 8 stores and 8 strided loads.
    """

    sources: tuple[int, ...]
    """The numbers of the source vregs."""
    results: dict[int, list[int]]
    """For each result vreg by number, the origin of its 8 sublanes: `8 * vreg + sublane`, or -1."""

    @property
    def saves_ops(self) -> bool:
        """Whether it takes fewer stores and loads than the blends that it replaces."""
        blends = (len(self.sources) - 1) * len(self.results)
        return blends > len(self.sources) + len(self.results)

    def loads(self) -> list[SublaneRun] | None:
        """Returns the load of each result from the spilled sources, or None if one needs more."""
        first_row = {source: slot * SHUFFLE_PITCH for slot, source in enumerate(self.sources)}
        loads = []
        for origins in self.results.values():
            wanted = [
                [first_row[origin // SUBLANES] + origin % SUBLANES] if origin >= 0 else []
                for origin in origins
            ]
            run, *others = cover_with_runs(wanted, least_stride=0)
            if others:
                return None
            loads.append(run)
        return loads


def find_shuffles(stamps: list[Stamp]) -> list[SublaneShuffle]:
    """Returns the shuffles among these stamps' results that may be worth a trip through scratch."""
    by_sources: dict[tuple[int, ...], dict[int, list[int]]] = {}
    for pattern, results, bases in stamps:
        if len(pattern.sources) <= 2 or (origins := _whole_sublanes(pattern)) is None:
            continue
        for result, base in zip(results, bases, strict=True):
            sources = tuple(base + source for source in pattern.sources)
            shifted = [origin + base * SUBLANES if origin >= 0 else -1 for origin in origins]
            by_sources.setdefault(sources, {})[result] = shifted
    shuffles = (SublaneShuffle(sources, results) for sources, results in by_sources.items())
    return [shuffle for shuffle in shuffles if shuffle.saves_ops]


@memoize
def _whole_sublanes(pattern: Pattern) -> list[int] | None:
    """Returns the source sublane of each sublane, or -1 for padding, if only whole ones move."""
    if pattern.has_zeros:
        return None
    size = pattern.sublane_size
    cells = pattern.cells.reshape(SUBLANES, size)
    real = pattern.real.reshape(SUBLANES, size)
    origins = np.where(real, cells, -1).max(1) // size  # [8]
    unmoved = origins[:, None] * size + np.arange(size)  # [8, size]
    if (real & (cells != unmoved)).any():
        return None
    return list(origins.tolist())
