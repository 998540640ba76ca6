"""One device's part of a call: its operands in memory, and its results."""

import math
from dataclasses import replace

import numpy as np

from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import I32, INDEX, Array, Type
from mosaic_opt.sim.errors import Fault, spell_index
from mosaic_opt.sim.memory.buffer import Box, Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.machine import Allocation, Machine
from mosaic_opt.sim.tpu.operands import Operand
from mosaic_opt.sim.tpu.topology import CoreId, Step
from mosaic_opt.sim.values import Value


class Device:
    def __init__(self, machine: Machine, number: int) -> None:
        self._machine, self.number = machine, number
        self.views: dict[str, View] = {}
        """An operand with no window has the type of the kernel's argument."""
        self.prefetched: list[View] = []
        self._bounds: list[int] = []
        self._outputs: dict[str, tuple[View, np.dtype, tuple[int, ...]]] = {}

    def bind(self, operand: Operand, array: Array) -> None:
        """Puts an array in memory."""
        name, type, shape = operand.name, operand.type, operand.whole_shape(array)
        space = MemorySpace("hbm") if operand.window else type.space
        plain, id = replace(type, layout=None, space=space), CoreId(self.number)
        contents = Value(arrays.to_bits(name, array, type.element))
        if type.layout is None or operand.window:
            allocation = Allocation(name, name, plain, shape, is_operand=True)
            view = whole = View.over(self._machine.buffer(allocation, id, contents), plain, shape)
        else:
            sizes = zip(shape, type.shape, strict=True)
            padded = tuple(size if want is None else want for size, want in sizes)
            allocation = Allocation(
                name, name, type, padded, None, f"the tile padding of {name}", True
            )
            view = self._machine.view(allocation, id)
            view.copy_from(View.over(Buffer(name, contents, type.element.width), plain, shape))
            whole = view.slice((0,) * len(shape), shape)
        self.views[name] = view
        if operand.role == "output":
            self._outputs[name] = whole, arrays.result_dtype(type.element, array.dtype), array.shape
        elif operand.role == "scalar prefetch":
            self.prefetched.append(view)
        elif operand.role == "grid bound":
            self._bounds.append(bound := int(I32.signed(view.read_all().bits)))
            if bound < 0:
                raise Fault(f"{name} is a grid bound, and cannot be {bound}")

    def grid(self, sizes: tuple[int | None, ...]) -> Step:
        bounds = iter(self._bounds)
        return tuple(next(bounds) if size is None else size for size in sizes)

    def result(self, operand: Operand) -> Array:
        (whole, dtype, shape), element = self._outputs.pop(operand.name), operand.type.element
        name, buffer = self._machine.name_of(whole.buffer), whole.buffer
        for address, semaphore in self._machine.residents[buffer].semaphores.items():
            buffer.write(np.array([address]), INDEX.width, Value(INDEX.bits(semaphore.count)))
        if operand.type.layout is not None and operand.window is None:
            buffer = Buffer(name, Value(np.zeros(whole.shape, element.storage)), element.width)
            View.over(buffer, Type(element), whole.shape).copy_from(whole)
        everything = Box(0, (math.prod(whole.shape),), (1,))
        value = buffer.read(everything, element.width, final=True).reshape(whole.shape)
        whole.buffer.discard()
        if value.shadow is not None:
            raise self._undefined_output(name, value.shadow)
        bits = value.bits if value.bits.flags.writeable else value.bits.copy()
        return arrays.from_bits(bits, element, dtype).reshape(shape)

    def _undefined_output(self, name: str, shadow: Array) -> Fault:
        first = np.unravel_index(np.argmax(shadow != 0), shadow.shape)
        count = (
            f"{np.count_nonzero(shadow)} of {shadow.size} elements, first at {spell_index(first)}"
        )
        notes = [self._machine.poison.note(shadow)]
        if store := self._machine.stored_poison.get(int(shadow[first]) >> 32):
            return store.fault(f"stores undefined data that reaches {name}: {count}", notes)
        return Fault(f"undefined data reaches {name}: {count}", notes)
