"""Evaluating a kernel's index maps without running it, for the reports and `--random`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.launch import MAX_STEPS, GridIndex, RunOptions
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Operand, Signature, Window
from mosaic_opt.mlir import ir
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import Type
from mosaic_opt.sim.interpreter import Interpreter
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.ops import RULES
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.types import read_element, read_type
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.tpu.windows import BlockIndex, IndexMap, leading_arguments
from mosaic_opt.sim.values import Value


class IndexMaps:
    """Says which block of an operand each step of the grid visits.

    `given` may hold the dynamic grid bounds and the prefetched arrays, by the names of `--args`.
    An array that does not fit, and an index map that does something undefined, raise a `Fault`.
    """

    def __init__(
        self,
        module: ir.Operation,
        signature: Signature,
        given: Mapping[str, ArrayLike],
        *,
        max_steps: int = MAX_STEPS,
        device: int = 0,
    ) -> None:
        dynamic = (
            _read_bound(given.get(bound.name, ())) for bound in signature.with_role(Role.GRID_BOUND)
        )
        self.bounds = tuple(next(dynamic) if size is None else size for size in signature.grid)
        """The grid's bounds. None stands for one that was not given as a count."""
        self._prefetched = [
            _hold(operand, given[operand.name]) if operand.name in given else None
            for operand in signature.with_role(Role.PREFETCH)
        ]
        id, grid = CoreId(device), tuple(bound or 0 for bound in self.bounds)
        self._core = Core(Machine.with_one_core(id, RunOptions(max_steps=max_steps)), id, grid)
        self._interpreter = Interpreter(module, RULES, self._core.poison, read_type=read_type)

    def block_indices(
        self, name: str, window: Window, steps: Sequence[GridIndex]
    ) -> list[BlockIndex] | None:
        """Returns what the index map of the operand `name` gives at each step.

        The result is None if a grid bound, or an array that the map uses, was not given.
        """
        if None in self.bounds or self._lacks_an_array(window):
            return None
        with np.errstate(all="ignore"):
            return list(self.visit(name, window, steps))

    def visit(self, name: str, window: Window, steps: Iterable[GridIndex]) -> Iterator[BlockIndex]:
        """Yields what `block_indices` lists. All that the index map uses must have been given."""
        index_map = IndexMap(self._interpreter, name, window)
        with self._core.locating_faults():
            for step in steps:
                self._core.begin_step(step)
                yield index_map.evaluate(self._core, leading_arguments(step, self._prefetched))

    def _lacks_an_array(self, window: Window) -> bool:
        if window.index_map not in self._interpreter.definitions:
            return False  # `IndexMap` reports that.
        arguments = list(
            self._interpreter.definitions[window.index_map].regions[0].blocks[0].arguments
        )
        memrefs = zip(arguments[len(self.bounds) :], self._prefetched, strict=False)
        return any(view is None and any(memref.uses) for memref, view in memrefs)


def _read_bound(given: ArrayLike) -> int | None:
    array = np.asarray(given)
    is_count = array.size == 1 and array.dtype.kind in "iu" and array.item() >= 0
    return int(array.item()) if is_count else None


def _hold(operand: Operand, given: ArrayLike) -> TpuView:
    """Puts a prefetched array in a buffer of its own, whatever shape the kernel states for it."""
    array, element = np.atleast_1d(given), read_element(operand.element_type)
    contents = Value(arrays.to_bits(operand.name, array, element))
    return TpuView.over(Buffer(operand.name, contents, element.width), Type(element), array.shape)
