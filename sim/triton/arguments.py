"""The arrays and the grid of one launch."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.findings import Kind, MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.signature import Operand, Role, is_operand_name, stray_names
from mosaic_opt.dialects.triton.convention import KernelFunction
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.sim import arrays
from mosaic_opt.sim.arguments import as_array
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect, format_extent
from mosaic_opt.sim.observers import observer
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.triton.global_memory import GlobalArray
from mosaic_opt.sim.triton.program import Machine
from mosaic_opt.sim.triton.races import History
from mosaic_opt.sim.triton.types import Descriptor, read_element
from mosaic_opt.sim.values import Value

GRID = "grid"
_MAX_PROGRAMS = 1 << 26
_MADE_UP_ELEMENTS = 1 << 16
_MADE_UP_INTEGER = 16
"""Triton may have been told that 16 divides an integer argument."""


class Arguments:
    """Matches a user's arrays to a kernel's arguments, and gives back those of its pointers."""

    def __init__(
        self,
        kernel: Kernel,
        function: KernelFunction,
        given: Mapping[str, ArrayLike],
        options: RunOptions,
    ) -> None:
        self._kernel, self._function, self._given, self._options = kernel, function, given, options
        self._inputs = function.signature().with_role(Role.INPUT)
        self._bound: dict[int, tuple[GlobalArray, Array]] = {}
        names = {operand.name for operand in self._inputs}
        if unknown := sorted(set(filter(is_operand_name, given)) - names):
            raise self._mismatch(f"the kernel takes no {', '.join(unknown)}; its argument K is inK")

    def _mismatch(self, message: str) -> Fault:
        lines = (
            f"{x.name}: {'an array of' if x.shape else 'one'} {x.element_type}"
            for x in self._inputs
        )
        return Fault(message, [(None, f"the kernel expects {line}") for line in lines])

    def _warn(self, message: str, severity: str) -> None:
        self._options.warn(MosaicWarning.at(self._kernel.source_name, message, severity))

    @property
    def grid(self) -> tuple[int, ...]:
        """`--grid`, or else the array `grid`, or else that of the kernel's call."""
        stated = self._options.grid or {**self._kernel.config, **self._given}.get(GRID)
        if stated is None:
            problem = "the kernel asks for its place in the grid; give --grid, or an array `grid`"
            expect(not self._function.grid_rank, problem)
            stated = ()
        sizes = np.ravel(as_array(GRID, stated))
        is_valid = sizes.size <= 3 and (
            not sizes.size or (sizes.dtype.kind in "iu" and sizes.min() >= 0)
        )
        expect(is_valid, "the grid must be one to three integers that are not negative")
        grid = (*sizes.tolist(), 1, 1, 1)[:3]
        expect(math.prod(grid) <= _MAX_PROGRAMS, f"the grid has over {_MAX_PROGRAMS:,} programs")
        return grid

    def with_random(self, seed: int) -> dict[str, Array]:
        """The IR has no sizes, so what is made up is only a guess, of which a note tells."""
        made: dict[str, Array] = {}
        for number, operand in enumerate(self._inputs):
            element, rng = read_element(operand.element_type), np.random.default_rng([seed, number])
            if operand.name in self._given:
                continue
            stated = (self._kernel.call.arrays or {}).get(operand.name)
            shape = tuple(size or 1 for size in stated.shape) if stated else (_MADE_UP_ELEMENTS,)
            made[operand.name] = arrays.random_array(shape if operand.shape else (), element, rng)
            if not operand.shape and not element.float_type and element.width > 1:
                made[operand.name] = np.array(_MADE_UP_INTEGER)
        if made and self._kernel.call.arrays is None:
            guess = (
                f"an array has {_MADE_UP_ELEMENTS:,} elements, and an integer is {_MADE_UP_INTEGER}"
            )
            self._warn(f"{', '.join(made)} are made up: {guess}", "note")
        if GRID not in self._given and not self._options.grid and GRID not in self._kernel.config:
            made[GRID] = np.ones(3, np.int32)
        return made | {name: self._given[name] for name in self._given}

    def bind(self, machine: Machine) -> list[Any]:
        """Puts the arrays into global memory, and returns the function's arguments."""
        if missing := [operand.name for operand in self._inputs if operand.name not in self._given]:
            remedy = "give them with --args, or have them made up with --random"
            raise self._mismatch(f"the operands lack {', '.join(missing)}; {remedy}")
        if strays := [name for name in stray_names(self._given) if name != GRID]:
            self._warn(
                f"these arrays are no operands, and are not used: {', '.join(strays)}", "warning"
            )
        return [self._bind(machine, *pair) for pair in enumerate(self._inputs)]

    def _bind(self, machine: Machine, number: int, operand: Operand) -> Any:
        name, argument = operand.name, self._function.arguments[number]
        given = as_array(name, self._given[name])
        bits = np.asarray(arrays.to_bits(name, given, read_element(operand.element_type)))
        width = read_element(operand.element_type).width
        value = observer.enter(self._options.observers, name, Value(bits), width)
        if not operand.shape:
            expect(
                bits.size == 1, f"{name} has {bits.size} elements, but the kernel expects a scalar"
            )
            hint = self._function.divisibility(number)
            if int(bits.flat[0]) % hint and not read_element(operand.element_type).float_type:
                message = (
                    f"{name} is {given.flat[0]}, but the kernel is compiled for multiples of {hint}"
                )
                machine.report(Fault(message))
            return value.reshape(())
        is_watched = machine.options.check_races and number in self._function.written_arguments
        array = GlobalArray(
            name, bits, History(name, bits.size, machine.accesses) if is_watched else None
        )
        if value.shadow is not None:
            array.shadow = value.shadow.flatten()
        self._bound[number], address = (array, given), machine.memory.add(array)
        if not isinstance(argument.type, tt.DescriptorType):
            return Value(np.uint64(address))
        rank = argument.type.block.rank
        expect(given.ndim == rank, f"{name} is a descriptor, and needs an array of rank {rank}")
        strides = (math.prod(given.shape[dim + 1 :]) * bits.itemsize for dim in range(rank))
        return Descriptor(address, given.shape, tuple(strides))

    def take_results(self, machine: Machine, poison: Poison) -> dict[str, Array]:
        results = {}
        for number, (array, given) in self._bound.items():
            name, element = f"out{number}", read_element(self._inputs[number].element_type)
            value = array.read(np.arange(given.size).reshape(given.shape), array.element_bytes)
            observer.leave(self._options.observers, name, value)
            bits = value.bits
            if value.shadow is not None and array.spoiled_by:
                message = (
                    f"stores undefined data that reaches {name}: {format_extent(value.shadow != 0)}"
                )
                fault = array.spoiled_by.fault(
                    message, [poison.note(value.shadow)], Kind.UNDEFINED_OUTPUT
                )
                machine.report(fault)
                bits = poison.garble(value, element)
            results[name] = arrays.from_bits(
                bits, element, arrays.result_dtype(element, given.dtype)
            )
            if given.dtype == bool or (
                given.dtype.kind == "f" and given.itemsize > array.element_bytes
            ):
                results[name] = results[name].astype(given.dtype, copy=False)
        return results
