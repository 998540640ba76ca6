"""The arrays of one call, into global memory and out of it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.findings import Kind
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.locations import source_position
from mosaic_opt.core.signature import Operand, Role
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.sim import arguments, arrays
from mosaic_opt.sim.elements import Array, Element, read_builtin_element
from mosaic_opt.sim.errors import Fault, Note, expect, format_extent, format_shape
from mosaic_opt.sim.gpu.lanes import from_bytes, to_bytes
from mosaic_opt.sim.gpu.machine import Machine
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.observers import observer
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.values import TRACKED_WIDTH, Value

_MAX_ELEMENTS = 1 << 32


class Arguments(arguments.Arguments[Operand]):
    """Matches a user's arrays to a kernel's buffers.

    A buffer that the kernel never uses may be missing from its module. Any array will do for that.
    """

    def __init__(
        self,
        kernel: Kernel,
        host: HostFunction,
        given: Mapping[str, ArrayLike],
        options: RunOptions,
    ) -> None:
        super().__init__(kernel, host.signature(kernel.call, given), given, options)

    def _element_of(self, operand: Operand) -> Element:
        return read_builtin_element(operand.element_type)

    def _describe(self, operand: Operand) -> str:
        if operand.value is None:
            return f"{operand.name}: {operand.role}, which it never uses"
        return (
            f"{operand.name}: {operand.role}, {operand.element_type}, {format_shape(operand.shape)}"
        )

    def _needs_contents(self, operand: Operand) -> bool:
        return operand.value is not None and super()._needs_contents(operand)

    def _whole_shape(self, operand: Operand) -> tuple[int, ...]:
        stated = self._stated_shape(operand)
        if stated is None and operand.value is None:
            return (0,)
        shape = tuple(size or 0 for size in operand.shape) if stated is None else stated
        limit = f"more than {_MAX_ELEMENTS:,} elements, which is the limit"
        expect(math.prod(shape) <= _MAX_ELEMENTS, f"has an {operand.name} of {limit}")
        return shape

    # Into memory.

    def bind(self, machine: Machine, given: Mapping[str, ArrayLike]) -> None:
        """Gives the machine a memory for each buffer. An aliased output has that of its input."""
        operands, aliases = self.signature.operands, self._call.aliases
        by_name = {operand.name: operand for operand in operands}
        memories: dict[str, Memory] = {}
        for number, operand in enumerate(operands):
            if (input := aliases.get(operand.name)) is None:
                users = [
                    operand,
                    *(by_name[name] for name in aliases if aliases[name] == operand.name),
                ]
                typed = next((user for user in users if user.value is not None), operand)
                memory = self._make_memory(machine, operand, typed, given[operand.name])
                memory.keeps_reads = len(users) > 1 or operand.role == Role.OUTPUT
            else:
                self.check_alias(operand.name, given[operand.name], given[input])
                memory = memories[input]
            machine.buffers[number + 1] = memories[operand.name] = memory

    def _make_memory(
        self, machine: Machine, operand: Operand, typed: Operand, given: ArrayLike
    ) -> Memory:
        if typed.value is None:
            return Memory(operand.name, 0)
        array, element = arguments.as_array(operand.name, given), self._element_of(typed)
        if not _has_shape(array.shape, typed.shape):
            message = f"{operand.name} has shape {format_shape(array.shape)}"
            raise Fault(f"{message}, but the kernel expects {self._describe(typed)}")
        width = _stored_width(element)
        size = -(-array.size * width // 8)
        if self.starts_undefined(operand, given):
            memory = Memory(operand.name, size)
            origin = Origin(f"{operand.name}, where nothing has been stored", None)
            memory.start_undefined(machine.poison, origin)
        else:
            bits = arrays.to_bits(operand.name, array, element).reshape(-1)
            data = to_bytes(
                observer.enter(self._options.observers, operand.name, Value(bits), width), width
            )
            memory = Memory(operand.name, size, contents=data.bits)
            if data.shadow is not None:
                memory.write(np.arange(size), 1, data)
        return machine.watch(memory)

    # Out of it.

    def take_results(self, machine: Machine, given: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Returns the outputs, and reports what is undefined in them."""
        results, by_name = {}, {operand.name: operand for operand in self.signature.operands}
        for number, operand in enumerate(self.signature.operands):
            memory, array = machine.buffers[number + 1], np.asarray(given[operand.name])
            if operand.role == Role.INPUT:
                self._warn_if_written(machine, operand, memory)
                continue
            input = self._call.aliases.get(operand.name)
            typed = by_name[input] if input and operand.value is None else operand
            if typed.value is None:
                results[operand.name] = np.array(given[input] if input else array)
                continue
            element = self._element_of(typed)
            bits = self._read_output(machine, operand.name, memory, element, array.shape)
            results[operand.name] = arrays.from_bits(
                bits, element, arrays.result_dtype(element, array.dtype)
            )
        return results

    def _read_output(
        self, machine: Machine, name: str, memory: Memory, element: Element, shape: tuple[int, ...]
    ) -> Array:
        (data, unwritten), width = memory.contents(), _stored_width(element)

        def elements(of: Value) -> Value:
            return from_bytes(of, width)[: math.prod(shape)].reshape(shape)

        if unwritten is not None and unwritten.any() and not self._options.blocks:
            flags = elements(Value(unwritten.view(np.uint8) * np.uint8(0xFF))).bits != 0
            notes: list[Note] = [(None, "they are zeros here, and could be anything on a GPU")]
            message = f"nothing is ever stored in part of {name}: {format_extent(flags)}"
            machine.report(
                Fault(message, notes, kind=Kind.UNDEFINED_OUTPUT, is_warning=True, about=name)
            )
        value = elements(data)
        observer.leave(self._options.observers, name, value)
        if value.shadow is None or not value.shadow.any():
            return value.bits if value.bits.flags.writeable else value.bits.copy()
        origin = int(value.shadow.flat[np.argmax(value.shadow != 0)]) >> TRACKED_WIDTH
        store = machine.undefined_stores.get(origin)
        message = f"{'stores undefined data that' if store else 'undefined data'} reaches {name}"
        notes = [machine.poison.note(value.shadow)]
        fault = Fault(
            f"{message}: {format_extent(value.shadow != 0)}",
            notes,
            kind=Kind.UNDEFINED_OUTPUT,
            about=name,
        )
        machine.report(fault.at(store) if store else fault)
        return machine.poison.garble(value, element)

    def _warn_if_written(self, machine: Machine, input: Operand, memory: Memory) -> None:
        write = machine.first_writes.get(memory)
        if write and write.site and input.name not in self._call.aliases.values():
            self._warn_of_written_input(
                input, write.site.name, source_position(write.site.location)
            )


def _stored_width(element: Element) -> int:
    """An `i1` takes a byte, and other narrow elements are packed."""
    expect(element.width != 6, "has a buffer of 6-bit elements, which cannot be simulated")
    return 8 if element.width == 1 else element.width


def _has_shape(shape: Sequence[int], expected: Sequence[int | None]) -> bool:
    """Dimensions of size 1 do not count, since JAX adds and drops those."""
    return [size for size in shape if size != 1] == [size for size in expected if size != 1]
