"""What one load or store can do: pair evenly spaced sublanes of memory with those of a vreg."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, memoize
from mosaic_opt.layout.tpu.patterns import Pattern
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.vreg_ops import Attributes, dense_array

NOT_IN_MEMORY = -1
_MANY_LOADS = 16
"""Where one sublane needs more loads than this, the planner does better on whole vregs."""


class SublaneRun(NamedTuple):
    """The sublanes that one load or store pairs up.

    Each enabled sublane `s` of the vreg goes with sublane `first + s * stride` of memory. So
    `first` is where sublane 0 would be, even if it is not enabled, and may be negative.
    """

    first: int
    stride: int
    enabled: tuple[bool, ...]
    """A flag for each of the vreg's 8 sublanes."""


WHOLE_VREG = SublaneRun(first=0, stride=1, enabled=(True,) * SUBLANES)


@memoize
def run_attributes(run: SublaneRun) -> Attributes:
    """Returns the attributes of the `tpu.load` or `tpu.store` that makes a run."""
    return (
        ("sublane_mask", dense_array(run.enabled, "i1")),
        ("sublane_stride", f"{run.stride} : i32"),
    )


def cover_with_runs(wanted: Sequence[Sequence[int]], least_stride: int) -> Iterator[SublaneRun]:
    """Yields runs that together make each wanted pair exactly once, longest first where it can.

    `wanted[s]` lists the sublanes of memory to pair with the vreg's sublane `s`. A load may have a
    stride of 0, which repeats a sublane. A store needs a `least_stride` of 1.

    Here three sublanes are 2 apart in memory, and the fourth takes a run of its own:

    >>> for run in cover_with_runs([[10], [12], [14], [40], [], [], [], []], least_stride=1):
    ...     print(run.first, run.stride, [s for s in range(8) if run.enabled[s]])
    10 2 [0, 1, 2]
    37 1 [3]
    """
    left = [list(addresses) for addresses in wanted]
    while any(left):
        run = _longest_run(left, least_stride)
        for sublane in range(SUBLANES):
            if run.enabled[sublane]:
                left[sublane].remove(run.first + sublane * run.stride)
        yield run


def _longest_run(wanted: list[list[int]], least_stride: int) -> SublaneRun:
    """Returns the run through the first wanted pair that makes the most others too."""
    start = next(sublane for sublane, addresses in enumerate(wanted) if addresses)
    address = wanted[start][0]
    strides = [1]
    for sublane in range(start + 1, SUBLANES):
        for other in wanted[sublane][:2]:  # Trying only two of each bounds the search.
            stride, rest = divmod(other - address, sublane - start)
            if not rest and stride >= least_stride and stride not in strides:
                strides.append(stride)

    def run_with(stride: int) -> SublaneRun:
        first = address - start * stride
        enabled = (first + sublane * stride in wanted[sublane] for sublane in range(SUBLANES))
        return SublaneRun(first, stride, tuple(enabled))

    return max(map(run_with, strides), key=lambda run: sum(run.enabled))


class FoldedLoad(NamedTuple):
    """A load that brings sublanes of one of a pattern's memories to where they are needed."""

    memory: int
    run: SublaneRun


def estimate_loads(pattern: Pattern) -> int:
    """Returns about how many sources a pattern over memory has after `fold_into_loads`."""
    return len(pattern.sources) if pattern.depth > _MANY_LOADS else pattern.depth


@memoize
def fold_into_loads(
    pattern: Pattern, memories: tuple[int, ...]
) -> tuple[Pattern, list[FoldedLoad]]:
    """Lets loads do a pattern's moves between sublanes. Returns what is left to do, and the loads.

    `memories` has a number for each of `pattern.sources`: that of the memory which it is in, or
    `NOT_IN_MEMORY`. In the new pattern, the loaded vregs are numbered on from the last old source.

    Every other row of two vregs in memory is one load of stride 2, after which nothing moves:

    >>> even_rows = Pattern(np.arange(16 * 128).reshape(16, 128)[::2], 128)
    >>> rest, (load,) = fold_into_loads(even_rows, (0, 0))
    >>> even_rows.sources, rest.sources, rest.is_in_place, load.run.stride
    ([0, 1], [2], True, 2)
    """
    # Unless it says otherwise, each array has an entry for each position: [8, sublane_size].
    sublane_size = pattern.sublane_size
    cells = pattern.cells.reshape(SUBLANES, sublane_size).copy()
    from_sublane, within = divmod(cells, sublane_size)
    source = np.searchsorted(pattern.sources, from_sublane // SUBLANES)
    source = np.minimum(source, len(memories) - 1)  # Zeros sort after every source.
    memory_of = np.where(
        pattern.real.reshape(cells.shape), np.array(memories)[source], NOT_IN_MEMORY
    )
    to_sublane = np.arange(SUBLANES)[:, None]  # [8, 1]

    loads: list[FoldedLoad] = []
    for memory in sorted({*memories} - {NOT_IN_MEMORY}):
        is_here = memory_of == memory
        wanted = [distinct(row[flags]) for row, flags in zip(from_sublane, is_here, strict=True)]
        if max(map(len, wanted)) > _MANY_LOADS:
            return pattern, []
        for run in cover_with_runs(wanted, least_stride=0):
            is_on_run = from_sublane == run.first + to_sublane * run.stride
            is_loaded = is_here & is_on_run & np.array(run.enabled)[:, None]
            vreg = pattern.sources[-1] + 1 + len(loads)
            loaded_cells = (vreg * SUBLANES + to_sublane) * sublane_size + within
            cells = np.where(is_loaded, loaded_cells, cells)
            loads.append(FoldedLoad(memory, run))
    return Pattern(cells.reshape(-1, LANES), sublane_size), loads
