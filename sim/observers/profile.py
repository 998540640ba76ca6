"""Counts what a run executes.

All the ops of a block run equally often, so only blocks are counted, and an op's work is what its
types say times that. What depends on values, such as the bytes of a copy, its rule adds to
`counts`.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from mosaic_opt.layout.nvidia import BANKS_BYTES, SECTOR_BYTES, count_bank_conflicts, count_sectors
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Site
from mosaic_opt.sim.interpreter import Compute, Op
from mosaic_opt.sim.observers.observer import Observer

_MAX_PATTERNS = 1 << 16


class Profile(Observer):
    """The counts of one run."""

    def __init__(self) -> None:
        self.counts: dict[Site | None, Counter[str]] = defaultdict(Counter)
        self.ops: list[Op] = []
        """Those that were translated, whether or not they ran."""
        self._runs: dict[ir.Block, list[int]] = {}
        self._sectors: dict[Hashable, Array] = {}
        self._patterns: dict[tuple[bytes, bytes, int, bool], Any] = {}

    def wrap(self, op: Op, compute: Compute) -> Compute:
        self.ops.append(op)
        if op.source.block in self._runs:
            return compute
        runs = self._runs[op.source.block] = [0]

        def counted(*arguments: Any) -> Any:
            runs[0] += 1
            return compute(*arguments)

        return counted

    def runs_of(self, block: ir.Block) -> int:
        return self._runs.get(block, [0])[0]

    # A GPU's memory.

    @property
    def footprint(self) -> int:
        """The bytes that must pass between HBM and the cache, which may serve all the repeats."""
        return SECTOR_BYTES * int(sum(map(np.count_nonzero, self._sectors.values())))

    def note_global(
        self, site: Site | None, memory: tuple[str, int], offsets: Array, size: int, *, writes: bool
    ) -> None:
        """Counts pieces of `size` bytes in a memory, which is given by its name and its size."""
        if (memory, writes) not in self._sectors:
            self._sectors[memory, writes] = np.zeros(memory[1] // SECTOR_BYTES + 1, bool)
        self._sectors[memory, writes][offsets // SECTOR_BYTES] = True
        self.counts[site]["bytes"] += offsets.size * size

    def note_instruction(
        self, site: Site | None, lanes: Array, offsets: Array, size: int, *, is_shared: bool
    ) -> None:
        """Counts one load or store of a warp. Few patterns of addresses occur, so they are kept."""
        offsets = offsets - (int(offsets[0]) & -BANKS_BYTES)
        key = lanes.tobytes(), offsets.tobytes(), size, is_shared
        if (counts := self._patterns.get(key)) is None:
            if is_shared:
                pairs = zip(lanes.tolist(), offsets.tolist(), strict=True)
                counts = {"bank_conflicts": count_bank_conflicts(pairs, size)}
            else:
                sectors, wasted = count_sectors(offsets.tolist(), size)
                counts = {"sectors": sectors, "wasted_sectors": wasted}
            if len(self._patterns) < _MAX_PATTERNS:
                self._patterns[key] = counts
        own = self.counts[site]
        for name, count in counts.items():
            own[name] += count
