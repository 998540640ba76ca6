"""What the index maps make of the grid: blocks that are skipped, come back to, or shared."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from numpy.typing import ArrayLike

from mosaic_opt.core.call import Call
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.launch import GridIndex
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Window
from mosaic_opt.reports.tpu.schema import AdviceJson, make_advice
from mosaic_opt.reports.tpu.subject import Memref, Subject
from mosaic_opt.sim.errors import Fault, format_index
from mosaic_opt.sim.tpu.index_maps import IndexMaps

BlockIndex = tuple[int, ...]

_MAX_WALKED_STEPS = 1 << 17
"""A longer grid is not walked, as that would take seconds."""
_PARALLEL_SEMANTICS = ("parallel", "core_parallel", "subcore_parallel")


class Grid:
    """A kernel's grid, and the blocks that its windows visit.

    `given` may hold the dynamic bounds and the prefetched arrays, by the names of `--args`. An
    index map that does something undefined raises a `Fault`.
    """

    def __init__(self, subject: Subject, given: Mapping[str, ArrayLike]) -> None:
        self._subject = subject
        self._index_maps = IndexMaps(subject.kernel.module, subject.signature, given)
        known = tuple(bound for bound in self._index_maps.bounds if bound is not None)
        self.bounds = known if len(known) == len(self._index_maps.bounds) else None
        """The size of each dimension, or None if any is known only at run time."""
        self._visits: dict[str, list[BlockIndex]] = {}

    @cached_property
    def _steps(self) -> list[GridIndex]:
        """Every step in order, or none if the grid is too long or its size is not known."""
        if self.bounds is None or math.prod(self.bounds) > _MAX_WALKED_STEPS:
            return []
        return list(itertools.product(*map(range, self.bounds)))

    def blocks_at(self, memref: Memref, steps: Sequence[GridIndex]) -> list[BlockIndex]:
        """Returns the window's block at each step, or nothing if only the caller can know it."""
        if memref.window is None:
            return []
        # Steps that agree in the dimensions that the index map reads have the same block.
        dims = sorted(frozenset[int]().union(*memref.grid_dims))
        keys = [tuple(step[dim] for dim in dims) for step in steps]
        first_steps: dict[tuple[int, ...], GridIndex] = {}
        for key, step in zip(keys, steps, strict=True):
            first_steps.setdefault(key, step)
        blocks = self._index_maps.block_indices(
            memref.name, memref.window, list(first_steps.values())
        )
        if blocks is None:
            return []
        block_of = dict(zip(first_steps, blocks, strict=True))
        return [block_of[key] for key in keys]

    def _walk(self, memref: Memref) -> list[BlockIndex]:
        """Returns the window's block at every step, or nothing if the grid cannot be walked."""
        if memref.name not in self._visits:
            self._visits[memref.name] = self.blocks_at(memref, self._steps)
        return self._visits[memref.name]

    def copies_per_step(self, memref: Memref) -> float:
        """Returns the share of the steps at which an operand is fetched or written back."""
        if visits := self._walk(memref):
            change_count = sum(1 for _ in itertools.groupby(visits))
            return change_count / len(visits)
        if memref.moves or self.bounds is None:
            return 1
        return 1 / max(math.prod(self.bounds), 1)

    def advise_on_outputs(self) -> Iterator[AdviceJson]:
        """Yields, for each output, its first clash of two steps and its first skipped block."""
        for output in self._subject.operands:
            if output.role != Role.OUTPUT or output.window is None:
                continue
            if visits := self._walk(output):
                yield from itertools.islice(self._find_clashes(output, output.window, visits), 1)
                call = self._subject.kernel.call
                if output.operand.name not in call.aliases:  # Else it keeps the input's blocks.
                    yield from _find_gap(output, output.window, visits, call)

    def advise_on_ranges(self) -> Iterator[AdviceJson]:
        """Yields, for each operand, the first step whose block lies outside its array."""
        for memref in self._subject.operands:
            is_excused = memref.role == Role.INPUT and not self._subject.kernel.call.checks_bounds
            if memref.window is None or memref.window.padding or is_excused:
                continue
            counts = [math.inf] * len(memref.window.shape)
            if memref.whole_shape is not None:
                sizes = zip(memref.whole_shape, memref.window.shape, strict=True)
                counts = [-(-whole // block) for whole, block in sizes]
            for step, block in zip(self._steps, self._walk(memref), strict=False):
                if not all(0 <= index < n for index, n in zip(block, counts, strict=True)):
                    yield make_advice(
                        "block_out_of_range",
                        memref.location,
                        message=f"step {list(step)} asks for block {format_index(block)} of "
                        f"{memref.name}, which is outside the array",
                        remedy="clamp the index in its index map, and skip that step with pl.when",
                    )
                    break

    def _find_clashes(
        self, output: Memref, window: Window, visits: list[BlockIndex]
    ) -> Iterator[AdviceJson]:
        """Yields an item for each step that may lose what an earlier one wrote to its block."""
        semantics = self._subject.entry.semantics
        parallel_dims = [dim for dim, kind in enumerate(semantics) if kind in _PARALLEL_SEMANTICS]
        first_visit: dict[BlockIndex, GridIndex] = {}
        previous_block = None
        for step, block in zip(self._steps, visits, strict=True):
            earlier = first_visit.setdefault(block, step)
            if racing_dims := [dim for dim in parallel_dims if earlier[dim] != step[dim]]:
                yield make_advice(
                    "parallel_writes",
                    output.location,
                    message=f"steps {list(earlier)} and {list(step)} both write "
                    f"block {list(block)} of {output.name}, and may run at once",
                    remedy=f"make grid dimension {racing_dims[0]} arbitrary, "
                    "or use its index in the index map",
                )
            elif earlier != step and block != previous_block and not window.revisits_any_block:
                yield make_advice(
                    "revisited_block",
                    output.location,
                    message=f"step {list(step)} comes back to block {list(block)} of "
                    f"{output.name}, which does not have what step {list(earlier)} wrote",
                    remedy="put the grid dimensions that this index map ignores last",
                )
            previous_block = block


def _find_gap(
    output: Memref, window: Window, visits: list[BlockIndex], call: Call
) -> Iterator[AdviceJson]:
    """Yields an item if the grid skips blocks of an output.

    If the array's shape is not known, it is taken to end with the farthest block that is visited.
    """
    if window.padding:  # Its index map counts elements, so the array has no fixed blocks.
        return
    if output.whole_shape is None:
        counts = [max(indices) + 1 for indices in zip(*visits, strict=True)]
    else:
        sizes = zip(output.whole_shape, window.shape, strict=True)
        counts = [-(-whole // block) for whole, block in sizes]
    written = {
        block
        for block in visits
        if all(0 <= index < count for index, count in zip(block, counts, strict=True))
    }
    block_count = math.prod(counts)
    if len(written) >= block_count or min(counts) <= 0:
        return
    in_order = (_nth_block(number, counts) for number in range(block_count))
    remedy = "make the grid and the index map cover the array"
    if call.arrays is None:
        remedy += ", unless it aliases an input"
    first_skipped = next(block for block in in_order if block not in written)
    yield make_advice(
        "unwritten_block",
        output.location,
        message=f"the grid never writes {block_count - len(written)} of the {block_count} "
        f"blocks of {output.name}, first {list(first_skipped)}",
        remedy=remedy,
    )


def _nth_block(number: int, counts: Sequence[int]) -> BlockIndex:
    """Counts blocks in row-major order. There may be more of them than numpy can index.

    >>> _nth_block(7, [4, 3])
    (2, 1)
    """
    return tuple(number // math.prod(counts[dim + 1 :]) % counts[dim] for dim in range(len(counts)))


def least_whole_shape(subject: Subject, memref: Memref) -> Shape | None:
    """Returns the least shape that holds the window's block at the last step, if that is known."""
    grid, window = Grid(subject, {}), memref.window
    if grid.bounds is None or window is None:
        return None
    last_step = tuple(max(bound - 1, 0) for bound in grid.bounds)
    try:
        blocks = grid.blocks_at(memref, [last_step])
    except Fault:
        return None
    if not blocks:
        return None
    strides = (1,) * len(window.shape) if window.padding else window.shape
    return tuple(
        max(index, 0) * stride + size
        for index, stride, size in zip(blocks[0], strides, window.shape, strict=True)
    )
