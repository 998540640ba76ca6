"""Evaluating a kernel's index maps without running it, which is all that the reports need."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

import mosaic_opt.sim.tpu.ops  # noqa: F401  # It registers the rules.
from mosaic_opt.core.ir import functions
from mosaic_opt.core.launch import GridIndex
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Operand, Signature, Window
from mosaic_opt.mlir import ir
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import I32, Type
from mosaic_opt.sim.interpreter import Program
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine, Settings
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.windows import IndexMap
from mosaic_opt.sim.values import Value


class IndexMaps:
    """Says which block of an operand each step of the grid visits.

    `given` may hold the dynamic grid bounds and the prefetched arrays, by the names of `--args`.
    An array that does not fit, and an index map that does something undefined, raise a `Fault`.
    """

    def __init__(
        self, module: ir.Operation, signature: Signature, given: Mapping[str, ArrayLike]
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
        self._functions = functions(module)
        grid = tuple(bound or 0 for bound in self.bounds)
        self._core = Core(Machine(Settings()), CoreId(), grid=grid)
        self._program = Program(module, self._core.poison)

    def block_indices(
        self, name: str, window: Window, steps: Sequence[GridIndex]
    ) -> list[tuple[int, ...]] | None:
        """Returns what the index map of the operand `name` gives at each step.

        The result is None if a grid bound, or an array that the map uses, was not given.
        """
        if None in self.bounds or self._lacks_an_array(window):
            return None
        index_map = IndexMap(self._program, name, window)
        indices = []
        with np.errstate(all="ignore"):
            for step in steps:
                self._core.begin_step(step)
                arguments = [*(Value(I32.bits(index)) for index in step), *self._prefetched]
                indices.append(index_map.index(self._core, arguments))
        return indices

    def _lacks_an_array(self, window: Window) -> bool:
        if window.index_map not in self._functions:
            return False  # `IndexMap` reports that.
        arguments = list(self._functions[window.index_map].regions[0].blocks[0].arguments)
        memrefs = zip(arguments[len(self.bounds) :], self._prefetched, strict=False)
        return any(view is None and any(memref.uses) for memref, view in memrefs)


def _read_bound(given: ArrayLike) -> int | None:
    array = np.asarray(given)
    is_count = array.size == 1 and array.dtype.kind in "iu" and array.item() >= 0
    return int(array.item()) if is_count else None


def _hold(operand: Operand, given: ArrayLike) -> View:
    """Puts a prefetched array in a buffer of its own, whatever shape the kernel states for it."""
    array, element = np.atleast_1d(given), Type.of(operand.element_type).element
    contents = Value(arrays.to_bits(operand.name, array, element))
    return View.over(Buffer(operand.name, contents, element.width), Type(element), array.shape)
