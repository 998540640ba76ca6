"""One device's part of a call: its operands in memory, and its results."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.dialects.tpu.convention import Operand
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import INDEX, Array, Type
from mosaic_opt.sim.errors import Fault, format_index
from mosaic_opt.sim.memory.buffer import Box, Buffer
from mosaic_opt.sim.memory.view import View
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
    is_tiled: bool
    dtype: np.dtype
    shape: tuple[int, ...]


class Device:
    """Holds one device's operands from before the kernel starts until its results are taken."""

    def __init__(self, machine: Machine, number: int) -> None:
        self._machine = machine
        self._id = CoreId(number)
        self._outputs: dict[str, _Output] = {}
        self.views: dict[str, TpuView] = {}
        """Each operand as a whole, by name. One with no window has its argument's type."""
        self.prefetched: list[TpuView] = []

    def bind(self, operand: Operand, array: Array) -> None:
        """Puts an array in memory. One that passes through a window lies in HBM."""
        name, type, shape = operand.name, type_of(operand), whole_shape(operand, array)
        contents = Value(arrays.to_bits(name, array, type.element))
        is_tiled = type.layout is not None and operand.window is None
        if is_tiled:
            view = self._hold_tiled(name, type, shape, contents)
        else:
            space = MemorySpace("hbm") if operand.window else type.space
            view = self._hold_plain(name, replace(type, layout=None, space=space), shape, contents)
        self.views[name] = view
        if operand.role == Role.PREFETCH:
            self.prefetched.append(view)
        elif operand.role == Role.OUTPUT:
            elements = view.slice((0,) * len(shape), shape)
            dtype = arrays.result_dtype(type.element, array.dtype)
            self._outputs[name] = _Output(elements, is_tiled, dtype, array.shape)

    def _hold_plain(
        self, name: str, type: Type, shape: tuple[int, ...], contents: Value
    ) -> TpuView:
        allocation = Allocation(name, name, type, shape, is_operand=True)
        return TpuView.over(
            self._machine.memories.renew(allocation, self._id, contents), type, shape
        )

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
        """Returns an output, and frees its memory. It fails if any of it is undefined."""
        view, is_tiled, dtype, shape = self._outputs.pop(name)
        memories, buffer, element = self._machine.memories, view.buffer, view.element
        full_name = memories.name_of(buffer)
        for address, semaphore in memories.semaphores_in(buffer).items():
            buffer.write(np.array([address]), INDEX.width, Value(INDEX.bits(semaphore.count)))
        if is_tiled:
            buffer = Buffer(full_name, Value(np.zeros(view.shape, element.storage)), element.width)
            View.over(buffer, Type(element), view.shape).copy_from(view)
        everything = Box(0, (math.prod(view.shape),), (1,))
        value = buffer.read(everything, element.width, is_final=True).reshape(view.shape)
        view.buffer.discard()
        if value.shadow is not None:
            raise self._describe_undefined_output(full_name, value.shadow)
        bits = value.bits if value.bits.flags.writeable else value.bits.copy()
        return arrays.from_bits(bits, element, dtype).reshape(shape)

    def _describe_undefined_output(self, name: str, shadow: Array) -> Fault:
        first = np.unravel_index(np.argmax(shadow != 0), shadow.shape)
        count = np.count_nonzero(shadow)
        extent = f"{count} of {shadow.size} elements, first at {format_index(first)}"
        notes = [self._machine.poison.note(shadow)]
        if store := self._machine.last_stores.get(int(shadow[first]) >> TRACKED_WIDTH):
            return store.fault(f"stores undefined data that reaches {name}: {extent}", notes)
        return Fault(f"undefined data reaches {name}: {extent}", notes)
