"""What the index maps make of the grid: blocks that are skipped, come back to, or shared."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mosaic_opt.sim.tpu.ops  # noqa: F401  # It registers the rules.
from mosaic_opt.core.ir import functions
from mosaic_opt.reports.tpu.subject import Operand, Record, Subject, advice
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import I32, Type
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Program
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine, Settings
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.windows import IndexMap
from mosaic_opt.sim.values import Value

Index = tuple[int, ...]
MAX_STEPS = 1 << 17
"""Longer grids are not walked."""


class Grid:
    """`given` may have the dynamic bounds and the prefetched arrays, by the names of `--args`."""

    def __init__(self, subject: Subject, given: Mapping[str, Any]) -> None:
        self.subject, self._given, self._core = subject, given, Core(Machine(Settings()), CoreId())
        self._program = Program(subject.module, self._core.poison)
        names = (f"in{number}" for number in itertools.count())
        bounds = [
            self._number(next(names)) if each is None else each for each in subject.signature.grid
        ]
        self.bounds = tuple(each for each in bounds if each is not None and each >= 0)
        self.is_known = len(self.bounds) == len(bounds)
        self._prefetch = [
            self._view(next(names), Type.of(each.type)) for each in subject.signature.prefetch
        ]
        self._visits: dict[str, list[Index] | None] = {}

    def _number(self, name: str) -> int | None:
        array = np.asarray(self._given.get(name, ()))
        return int(array.item()) if array.size == 1 and array.dtype.kind in "iu" else None

    def _view(self, name: str, type: Type) -> View | None:
        if name not in self._given:
            return None
        array = np.atleast_1d(self._given[name])
        buffer = Buffer(name, Value(arrays.to_bits(name, array, type.element)), type.element.width)
        return View.over(buffer, Type(type.element), array.shape)

    def indices(self, operand: Operand, steps: Sequence[Index]) -> list[Index] | None:
        """None if they depend on what only the caller knows."""
        if operand.window is None or not self.is_known:
            return None
        function = functions(self.subject.module)[operand.window.index_map]
        memrefs = list(function.regions[0].blocks[0].arguments)[len(self.bounds) :]
        if any(
            view is None and any(each.uses)
            for each, view in zip(memrefs, self._prefetch, strict=False)
        ):
            return None
        index_map, known = IndexMap(self._program, operand.name, operand.window), {}
        self._core.grid, dims = self.bounds, sorted(frozenset[int]().union(*operand.grid_dims))
        keys = [tuple(step[dim] for dim in dims) for step in steps]
        for key, step in zip(keys, steps, strict=True):
            if key not in known:
                self._core.begin_step(step)
                arguments = [*(Value(I32.bits(each)) for each in step), *self._prefetch]
                with np.errstate(all="ignore"):
                    known[key] = index_map.index(self._core, arguments)
        return [known[key] for key in keys]

    def steps(self) -> list[Index]:
        is_short = self.is_known and math.prod(self.bounds) <= MAX_STEPS
        return list(itertools.product(*map(range, self.bounds))) if is_short else []

    def visits(self, operand: Operand) -> list[Index] | None:
        if operand.name not in self._visits:
            self._visits[operand.name] = self.indices(operand, self.steps()) or None
        return self._visits[operand.name]

    def copies_per_step(self, operand: Operand) -> float:
        """How often a window is fetched or written back. If that is not known, at each step."""
        if (visits := self.visits(operand)) is None:
            return 1 if operand.moves or not self.is_known else 1 / max(math.prod(self.bounds), 1)
        return sum(1 for _ in itertools.groupby(visits)) / len(visits)

    def advice(self) -> Iterator[Record]:
        for operand in (each for each in self.subject.operands if each.role == "output"):
            if visits := self.visits(operand):
                yield from itertools.islice(self._clashes(operand, visits), 1)
                yield from self._gaps(operand, visits)

    def _clashes(self, operand: Operand, visits: list[Index]) -> Iterator[Record]:
        semantics, first = self.subject.signature.semantics, dict[Index, Index]()
        parallel = [dim for dim, each in enumerate(semantics) if str(each).endswith("parallel")]
        for step, block, before in zip(self.steps(), visits, [None, *visits], strict=False):
            earlier = first.setdefault(block, step)
            both = f"block {list(block)} of {operand.name}"
            if dims := [dim for dim in parallel if earlier[dim] != step[dim]]:
                yield advice(
                    "parallel_writes",
                    operand.location,
                    f"steps {list(earlier)} and {list(step)} both write {both}, "
                    "and may run at once",
                    f"make grid dimension {dims[0]} arbitrary, or use its index in the index map",
                )
            elif (
                earlier != step
                and block != before
                and not (operand.window and operand.window.revisits_any_block)
            ):
                yield advice(
                    "revisited_block",
                    operand.location,
                    f"step {list(step)} comes back to {both}, "
                    f"which does not have what step {list(earlier)} wrote",
                    "put the grid dimensions that this index map ignores last",
                )

    def _gaps(self, operand: Operand, visits: list[Index]) -> Iterator[Record]:
        if operand.window is None or operand.window.padding:
            return
        counts = [max(each) + 1 for each in zip(*visits, strict=True)]
        if operand.whole is not None:
            counts = [
                -(-size // block)
                for size, block in zip(operand.whole, operand.window.shape, strict=True)
            ]
        seen = {
            each for each in visits if all(0 <= i < n for i, n in zip(each, counts, strict=True))
        }
        if (missing := math.prod(counts) - len(seen)) > 0 and min(counts) > 0:
            blocks = (np.unravel_index(number, counts) for number in range(len(seen) + 1))
            block = next(each for each in blocks if each not in seen)
            yield advice(
                "unwritten_block",
                operand.location,
                f"the grid never writes {missing} of the {math.prod(counts)} blocks of "
                f"{operand.name}, first {[*map(int, block)]}",
                "make the grid and the index map cover the array, unless it aliases an input",
            )


def least_span(subject: Subject, operand: Operand) -> tuple[int, ...] | None:
    """The shape that reaches the block of the grid's last step."""
    grid, window = Grid(subject, {}), operand.window
    try:
        found = grid.indices(operand, [tuple(max(each - 1, 0) for each in grid.bounds)])
    except Fault:
        return None
    if found is None or window is None:
        return None
    return tuple(
        max(i, 0) * (1 if window.padding else n) + n
        for i, n in zip(found[0], window.shape, strict=True)
    )
