"""One device's part of a call: its operands in memory, and its results."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.dialects.tpu.convention import FAR_SPACES, Operand
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import INDEX, Array, Type
from mosaic_opt.sim.errors import Fault, Note, format_extent
from mosaic_opt.sim.memory.buffer import Box, Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.observers import observer
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.memories import Allocation
from mosaic_opt.sim.tpu.operands import type_of, whole_shape
from mosaic_opt.sim.tpu.topology import CoreId
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import TRACKED_WIDTH, Value


class _Output(NamedTuple):
    """Where an output is, and the form in which the caller gets it back."""

    view: TpuView
    """Its elements, without any tile padding."""
    dtype: np.dtype
    shape: tuple[int, ...]


def _type_in_memory(operand: Operand) -> Type:
    """Returns the type of an operand as a whole. One that passes through a window lies in HBM."""
    type = type_of(operand)
    return replace(type, layout=None, space=MemorySpace("hbm")) if operand.window else type


def _memory_name(space: MemorySpace | None) -> str:
    name = space.name if space else "vmem"
    return "hbm" if name in FAR_SPACES else name


class Device:
    """Holds one device's operands from before the kernel starts until its results are taken."""

    def __init__(self, machine: Machine, number: int) -> None:
        self._machine = machine
        self._id = CoreId(number)
        self._outputs: dict[str, _Output] = {}
        self.views: dict[str, TpuView] = {}
        """Each operand as a whole, by name. One with no window has its argument's type."""
        self.prefetched: list[TpuView] = []

    def bind(
        self, operand: Operand, array: Array, *, is_undefined: bool, alias: Operand | None = None
    ) -> None:
        """Puts an array in memory. An input's `alias` is the output that shares its buffer.

        The two share none if the kernel sees them in different memories, as one of them must then
        be a copy. The output still starts with the input's contents.
        """
        shape = whole_shape(operand, array)
        if alias is None:
            self._hold([operand], array, shape, is_undefined)
        elif type_of(alias).element.width != type_of(operand).element.width:
            raise Fault(f"{operand.name} and {alias.name} are aliased, but differ in their types")
        elif len({_memory_name(_type_in_memory(side).space) for side in (operand, alias)}) == 1:
            whole_shape(alias, array)
            self._hold([operand, alias], array, shape, is_undefined)
        else:
            self._hold([operand], array, shape, is_undefined)
            self._hold([alias], array, whole_shape(alias, array), is_undefined)
        if operand.role == Role.PREFETCH:
            self.prefetched.append(self.views[operand.name])

    def expect_result(self, output: Operand, array: Array) -> None:
        """Notes that a bound output is to come back with the shape and type of an array."""
        view, shape = self.views[output.name], whole_shape(output, array)
        dtype = arrays.result_dtype(view.element, array.dtype)
        self._outputs[output.name] = _Output(
            view.slice((0,) * len(shape), shape), dtype, array.shape
        )

    def _hold(
        self, sharers: list[Operand], array: Array, shape: tuple[int, ...], is_undefined: bool
    ) -> None:
        """Makes the one buffer of some operands. It is tiled if the type of any of them is."""
        first, types = sharers[0], list(map(_type_in_memory, sharers))
        name = first.name if len(sharers) == 1 else f"{first.name} (also {sharers[1].name})"
        if is_undefined:
            contents = Value(np.zeros(shape, types[0].element.storage))
        else:
            contents = Value(arrays.to_bits(first.name, array, types[0].element))
            observers, width = self._machine.options.observers, types[0].element.width
            contents = observer.enter(observers, first.name, contents, width)
        tiled = next((type for type in types if type.layout is not None), None)
        if tiled is None:
            allocation = Allocation(name, name, types[0], shape, is_operand=True)
            buffer = self._machine.memories.renew(allocation, self._id, contents)
            view = TpuView.over(buffer, types[0], shape)
        else:
            view = self._hold_tiled(name, tiled, shape, contents)
        if is_undefined and not view.element.is_semaphore:
            cause = "does not alias" if first.role == Role.OUTPUT else "leaves undefined"
            origin = Origin(f"{first.name}, which the call {cause}, before any store to it", None)
            self._machine.poison.mark_unwritten(view.buffer, origin)
        for operand, type in zip(sharers, types, strict=True):
            own = view if type.layout is not None else view.slice((0,) * len(shape), shape)
            self.views[operand.name] = replace(own, element=type.element, space=type.space)

    def _hold_tiled(
        self, name: str, type: Type, shape: tuple[int, ...], contents: Value
    ) -> TpuView:
        """Lowering may have rounded the type up to whole tiles, whose padding is undefined."""
        sizes = zip(shape, type.shape, strict=True)
        padded = tuple(size if stated is None else stated for size, stated in sizes)
        origin = f"the tile padding of {name}"
        allocation = Allocation(name, name, type, padded, origin=origin, is_operand=True)
        view = self._machine.memories.view(allocation, self._id)
        source = Buffer(name, contents, type.element.width)
        view.copy_from(View.over(source, Type(type.element), shape))
        return view

    def take_result(self, name: str) -> Array:
        """Returns an output, and frees its memory. It reports what is undefined in it."""
        view, dtype, shape = self._outputs.pop(name)
        buffer, element = view.buffer, view.element
        full_name = self._machine.topology.on_device(name, self._id.device)
        for address, semaphore in self._machine.memories.semaphores_in(buffer).items():
            buffer.write(np.array([address]), INDEX.width, Value(INDEX.bits(semaphore.count)))
        value = _read_whole(view)
        if value.shadow is not None and buffer.has_unwritten:
            value = self._excuse_unwritten(full_name, view, value)
        observer.leave(self._machine.options.observers, name, value)
        buffer.discard()
        bits = value.bits if value.bits.flags.writeable else value.bits.copy()
        if value.shadow is not None:
            self._machine.report(self._describe_undefined_output(full_name, value.shadow))
            bits = self._machine.poison.garble(value, element)
        return arrays.from_bits(bits, element, dtype).reshape(shape)

    def _excuse_unwritten(self, name: str, view: TpuView, value: Value) -> Value:
        """Returns an output with zeros in the blocks that were never touched, and warns of those.

        An output that is in a core's own memory as a whole is one block.
        """
        view.buffer.forget_unwritten()
        written = _read_whole(view)
        is_untouched = (value.full_shadow() != 0) & (written.full_shadow() == 0)
        is_one_block = _memory_name(view.space) != "hbm"
        if not is_untouched.any() or (is_one_block and not is_untouched.all()):
            return value
        notes: list[Note] = [(None, "they are zeros here, and could be anything on a chip")]
        message = f"nothing is ever stored in part of {name}: {format_extent(is_untouched)}"
        self._machine.report(
            Fault(message, notes, kind=Kind.UNDEFINED_OUTPUT, is_warning=True, about=name)
        )
        return written

    def _describe_undefined_output(self, name: str, shadow: Array) -> Fault:
        message = f"undefined data reaches {name}"
        origin = int(shadow.flat[np.argmax(shadow != 0)]) >> TRACKED_WIDTH
        if store := self._machine.last_stores.get(origin):
            message = f"stores undefined data that reaches {name}"
        fault = Fault(
            f"{message}: {format_extent(shadow != 0)}",
            [self._machine.poison.note(shadow)],
            kind=Kind.UNDEFINED_OUTPUT,
            about=name,
        )
        return fault.at(store) if store else fault


def _read_whole(view: TpuView) -> Value:
    """Returns all of an output. If it is not tiled, the result shares the buffer's memory."""
    buffer, element = view.buffer, view.element
    if view.is_tiled:
        buffer = Buffer(buffer.name, Value(np.zeros(view.shape, element.storage)), element.width)
        View.over(buffer, Type(element), view.shape).copy_from(view)
    everything = Box(0, (math.prod(view.shape),), (1,))
    return buffer.read(everything, element.width, is_final=True).reshape(view.shape)
