"""The blocks of an operand that pass through VMEM as the grid advances."""

from collections.abc import Sequence
from typing import Any

from mosaic_opt.core.findings import Kind
from mosaic_opt.core.launch import GridIndex
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Operand, Window
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import Fault, Note, Site, format_index, format_shape
from mosaic_opt.sim.interpreter import Interpreter
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.memories import Allocation
from mosaic_opt.sim.tpu.operands import type_of
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value

BlockIndex = tuple[int, ...]
"""What an index map returns. It counts blocks, or elements if the window has padding."""


def leading_arguments(step: GridIndex, prefetched: Sequence[View | None]) -> list[Any]:
    """Returns the arguments of an index map, which are also the kernel's first ones."""
    return [*(Value(I32.bits(index)) for index in step), *prefetched]


def first_element(window: Window, index: BlockIndex) -> list[int]:
    """Returns where a block begins. In a window with padding, that may be before the array."""
    if window.padding:
        return [i - before for i, before in zip(index, window.padding[0], strict=True)]
    return [i * size for i, size in zip(index, window.shape, strict=True)]


class IndexMap:
    """The function that says which block of one operand a grid step sees."""

    def __init__(self, interpreter: Interpreter, name: str, window: Window) -> None:
        self.window = window
        self._subject = f"the index map of {name}"
        self._function = interpreter.function(window.index_map)
        self.site = Site.of(interpreter.definitions[window.index_map])

    def evaluate(self, core: Core, arguments: Sequence[Any]) -> BlockIndex:
        if len(arguments) != len(self._function.body.blocks[0].arguments):
            raise self.fault("must take the grid indices and the prefetched memrefs")
        results, rank = self._call(core, arguments), len(self.window.shape)
        if len(results) != rank or not all(map(_is_word, results)):
            raise self.fault(f"must return {rank} i32")
        for result in results:
            if fault := core.poison.find_undefined(result, "a block index"):
                core.machine.report(self.fault(str(fault), fault.kind, fault.notes, core))
        return tuple(int(I32.signed(result.bits)) for result in results)

    def fault(
        self,
        problem: str,
        kind: Kind = Kind.INVALID,
        notes: Sequence[Note] = (),
        core: Core | None = None,
    ) -> Fault:
        fault = Fault(f"{self._subject} {problem}", notes, self.site, kind=kind)
        fault.moment = core.moment() if core else None
        return fault

    def _call(self, core: Core, arguments: Sequence[Any]) -> Sequence[Any]:
        try:
            next(self._function.call(core, arguments))
        except StopIteration as end:
            results: Sequence[Any] = end.value
            return results
        raise self.fault("must not wait")


def _is_word(result: object) -> bool:
    return isinstance(result, Value) and result.shape == () and result.bits.dtype == I32.storage


class Pipeline:
    """One operand's window on one core. A block stays in it until the index map gives another.

    An input's block is copied in when it enters. An output's is copied out when it leaves, and
    enters undefined. So is the part of any block that lies outside the array.
    """

    def __init__(self, core: Core, operand: Operand, whole: TpuView, index_map: IndexMap) -> None:
        self._core = core
        self._name = operand.name
        self._is_output = operand.role == Role.OUTPUT
        self._whole = whole
        self._index_map = index_map
        self._window = index_map.window
        self._site = Site("the pipeline", index_map.site.op)
        self._index: BlockIndex | None = None
        self._visited: set[BlockIndex] = set()
        """The blocks of an output that have been in the window."""

        type, name = type_of(operand), f"the window of {operand.name}"
        sizes = zip(type.shape, self._window.shape, strict=True)
        shape = tuple(block if stated is None else stated for stated, block in sizes)
        self._extent = TpuView.extent(type, shape)
        self.view = core.machine.memories.view(Allocation(name, name, type, shape), core.id)
        """What the kernel is given."""

    def advance(self, arguments: Sequence[Any]) -> None:
        """Brings in the block for the step that these arguments of the index map stand for."""
        index = self._index_map.evaluate(self._core, arguments)
        if index == self._index:
            return
        self.flush()
        self._check_bounds(index)
        self._index = index
        in_array, in_window = self._overlap(index)
        is_back = index in self._visited
        if not self._is_output or (is_back and self._window.revisits_any_block):
            if in_array.byte_count * 8 < self._extent * in_array.element.width:
                self._undefine(f"the part of a block of {self._name} that lies outside the array")
            in_window.copy_from(in_array)
            self._count(in_array)
        elif is_back:
            self._undefine(
                f"the window of {self._name}, which does not get back a block that the grid left"
            )
        else:
            self._undefine(f"the window of {self._name}, where nothing has been stored")
        if self._is_output:
            self._visited.add(index)

    def flush(self) -> None:
        """Writes an output's block back, and leaves the window empty."""
        self._core.site = self._site
        if self._index is not None and self._is_output:
            in_array, in_window = self._overlap(self._index)
            in_array.copy_from(in_window)
            self._count(in_array)
        self._index = None

    def _count(self, moved: View) -> None:
        if profile := self._core.machine.options.profile:
            profile.counts[self._site]["bytes"] += moved.byte_count

    def _undefine(self, origin: str) -> None:
        width = self.view.element.width
        contents = self._core.poison.fill((self._extent,), width, Origin(origin, None))
        self.view.buffer.replace(contents, width)

    def _overlap(self, index: BlockIndex) -> tuple[View, View]:
        """Returns the part of a block that is inside the array, as a view of each of the two."""
        in_array, in_window, shape = [], [], []
        start = first_element(self._window, index)
        for first, block, size in zip(start, self._window.shape, self._whole.shape, strict=True):
            inside = range(max(first, 0), min(first + block, size))
            in_array.append(inside.start)
            in_window.append(inside.start - first)
            shape.append(len(inside))
        return self._whole.slice(in_array, tuple(shape)), self.view.slice(in_window, tuple(shape))

    def _check_bounds(self, index: BlockIndex) -> None:
        window, shape = self._window, self._whole.shape
        if window.padding:
            unit = "element"
            limits = [sum(sizes) for sizes in zip(shape, *window.padding, strict=True)]
        else:
            unit = "block"
            limits = [-(-size // block) for size, block in zip(shape, window.shape, strict=True)]
        is_excused = not self._is_output and not self._core.machine.call.checks_bounds
        if not is_excused and not all(
            0 <= i < limit for i, limit in zip(index, limits, strict=True)
        ):
            outside = f"out of bounds of its {format_shape(limits)} {unit}s"
            problem = f"returns {unit} {format_index(index)}, {outside}"
            self._core.machine.report(self._index_map.fault(problem, Kind.BOUNDS, core=self._core))
