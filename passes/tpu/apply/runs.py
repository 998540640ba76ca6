"""What one load or store can do: pair evenly spaced sublanes of memory with those of a vreg."""

from collections.abc import Iterator

import numpy as np

from mosaic_opt.layout.tpu.cells import Pattern, distinct, remembered
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.sources import Run
from mosaic_opt.passes.tpu.ir_views import dense_array

_MANY_LOADS = 16
"""For one vreg. Beyond it the planner does better on whole vregs."""


def runs(needed: list[list[int]], least_stride: int) -> Iterator[Run]:
    """Covers the pairs of a vreg's sublane and the sublanes of memory listed for it."""
    while any(needed):
        start = next(s for s, each in enumerate(needed) if each)
        address = needed[start][0]
        steps = (
            divmod(other - address, s - start)
            for s in range(start + 1, SUBLANES)
            for other in needed[s][:2]
        )
        strides = [1, *(stride for stride, rest in steps if not rest and stride >= least_stride)]
        options = (
            Run(
                address - start * stride,
                stride,
                tuple(address + (s - start) * stride in each for s, each in enumerate(needed)),
            )
            for stride in dict.fromkeys(strides)
        )
        run = max(options, key=lambda each: sum(each.enabled))
        for s in range(SUBLANES):
            if run.enabled[s]:
                needed[s].remove(run.first + s * run.stride)
        yield run


@remembered
def folded(pattern: Pattern, memories: tuple[int, ...]) -> tuple[Pattern, list[tuple[int, Run]]]:
    """Lets loads bring each sublane to the sublane that needs it.

    `memories` has for each source a number for the memory that it is in, or -1. Returns a pattern
    whose sources beyond the last of the old ones are loads, and the memory and run of each.
    """
    unit, size = pattern.unit, SUBLANES * pattern.unit
    sublane, within = divmod(pattern.cells.reshape(SUBLANES, unit), unit)
    source = np.minimum(np.searchsorted(pattern.sources, sublane // SUBLANES), len(memories) - 1)
    memory = np.where(pattern.real.reshape(SUBLANES, unit), np.array(memories)[source], -1)
    cells, own = pattern.cells.reshape(SUBLANES, unit).copy(), np.arange(SUBLANES)[:, None]
    loads: list[tuple[int, Run]] = []
    for number in sorted({*memories} - {-1}):
        here = memory == number
        needed = [distinct(row[where]) for row, where in zip(sublane, here, strict=True)]
        if max(map(len, needed)) > _MANY_LOADS:
            return pattern, []
        for run in runs(needed, 0):
            taken = (
                here & (sublane == run.first + own * run.stride) & np.array(run.enabled)[:, None]
            )
            vreg = pattern.sources[-1] + 1 + len(loads)
            cells = np.where(taken, vreg * size + own * unit + within, cells)
            loads.append((number, run))
    return Pattern(cells.reshape(-1, LANES), unit), loads


@remembered
def run_attributes(run: Run) -> tuple[tuple[str, str], ...]:
    return ("sublane_mask", dense_array(run.enabled, "i1")), (
        "sublane_stride",
        f"{run.stride} : i32",
    )
