"""The blocks of an operand that pass through VMEM as the grid advances."""

from collections.abc import Sequence
from typing import Any

from mosaic_opt.dialects.tpu.convention import Window
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import Fault, Site, spell_index, spell_shape
from mosaic_opt.sim.interpreter import Program
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Allocation
from mosaic_opt.sim.tpu.operands import Operand
from mosaic_opt.sim.values import Value


class IndexMap:
    def __init__(self, program: Program, name: str, window: Window) -> None:
        self.name, self.window, self._program = name, window, program
        self._function = program.function(window.index_map)
        self.site = Site.of(program.definitions[window.index_map])

    def index(self, core: Core, arguments: Sequence[Any]) -> tuple[int, ...]:
        try:
            if len(arguments) != len(self._function.body.blocks[0].arguments):
                what = "the grid indices and the prefetched memrefs"
                raise Fault(f"the index map of {self.name} must take {what}")
            results = self._call(core, arguments)
            if [
                isinstance(each, Value) and (each.shape, each.bits.itemsize) for each in results
            ] != [((), 4)] * len(self.window.shape):
                raise Fault(
                    f"the index map of {self.name} must return {len(self.window.shape)} i32"
                )
            try:
                return tuple(
                    int(I32.signed(core.poison.require(each, "a block index"))) for each in results
                )
            except Fault as fault:
                raise Fault(f"the index map of {self.name} {fault}", fault.notes) from None
        except Fault as fault:
            fault.site = fault.site or self.site
            raise

    def _call(self, core: Core, arguments: Sequence[Any]) -> Sequence[Any]:
        try:
            next(self._function.call(core, arguments))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        raise Fault(f"the index map of {self.name} must not wait")

    def start(self, index: tuple[int, ...]) -> list[int]:
        """The first element of a block. In an element window it may lie in the padding."""
        if self.window.padding:
            return [i - low for i, low in zip(index, self.window.padding[0], strict=True)]
        return [i * size for i, size in zip(index, self.window.shape, strict=True)]


class Pipeline:
    """One operand's window. A block stays in it for as long as its index does not change."""

    def __init__(self, core: Core, operand: Operand, whole: View, index_map: IndexMap) -> None:
        self._core, self._operand, self._whole, self._map = core, operand, whole, index_map
        self._window = index_map.window
        self._index: tuple[int, ...] | None = None
        self._visited: set[tuple[int, ...]] = set()
        shape = tuple(
            self._window.shape[dim] if size is None else size
            for dim, size in enumerate(operand.type.shape)
        )
        name = f"the window of {operand.name}"
        self.view = core.machine.view(Allocation(name, name, operand.type, shape), core.id)
        self._site = Site("the pipeline", index_map.site.location)
        self._size = View.extent(operand.type, shape)

    def advance(self, arguments: Sequence[Any]) -> None:
        index = self._map.index(self._core, arguments)
        if index == self._index:
            return
        self.flush()
        self._check(index)
        self._index, name = index, self._operand.name
        whole, block = self._overlap(index)
        is_output, is_back = self._operand.role == "output", index in self._visited
        fetches = not is_output or (is_back and self._window.revisits_any_block)
        if fetches:
            cause = f"the part of a block of {name} that lies outside the array"
        elif is_back:
            cause = f"the window of {name}, which does not get back a block that the grid left"
        else:
            cause = f"the window of {name}, where nothing has been stored"
        if not fetches or whole.byte_count * 8 < self._size * whole.element.width:
            width = whole.element.width
            self.view.buffer.replace(
                self._core.poison.fill((self._size,), width, Origin(cause, None)), width
            )
        if fetches:
            block.copy_from(whole)
        if is_output:
            self._visited.add(index)

    def flush(self) -> None:
        """Writes an output's block back, and leaves the window empty."""
        self._core.site = self._site
        if self._index is not None and self._operand.role == "output":
            whole, block = self._overlap(self._index)
            whole.copy_from(block)
        self._index = None

    def _overlap(self, index: tuple[int, ...]) -> tuple[View, View]:
        """The part of a block that is inside the array, as a view of each."""
        start = self._map.start(index)
        first = [max(i, 0) for i in start]
        sizes = zip(start, first, self._window.shape, self._whole.shape, strict=True)
        shape = tuple(max(min(i + block, size) - low, 0) for i, low, block, size in sizes)
        skipped = [low - i for low, i in zip(first, start, strict=True)]
        return self._whole.slice(first, shape), self.view.slice(skipped, shape)

    def _check(self, index: tuple[int, ...]) -> None:
        window, shape = self._window, self._whole.shape
        if window.padding:
            unit, limits = (
                "element",
                [sum(each) for each in zip(shape, *window.padding, strict=True)],
            )
        else:
            unit, limits = (
                "block",
                [-(-size // block) for size, block in zip(shape, window.shape, strict=True)],
            )
        if not all(0 <= i < limit for i, limit in zip(index, limits, strict=True)):
            raise Fault(
                f"the index map of {self._operand.name} returns {unit} {spell_index(index)}, "
                f"out of bounds of its {spell_shape(limits)} {unit}s",
                site=self._map.site,
            )
