"""The arrays of one call: those that the user gave, and those that are made up for the rest."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.ir import memory_uses
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import GridIndex, RunOptions
from mosaic_opt.core.locations import nearest_location, source_position
from mosaic_opt.core.signature import Role, is_operand_name, stray_names
from mosaic_opt.dialects.tpu.convention import KernelFunction, Operand, Window, count_inputs
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.errors import Fault, format_shape
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu import operands
from mosaic_opt.sim.tpu.index_maps import IndexMaps
from mosaic_opt.sim.tpu.topology import Share, check_grid_size
from mosaic_opt.sim.tpu.windows import first_element

_STEERING_ROLES = (Role.GRID_BOUND, Role.PREFETCH)
"""The roles of the operands that decide which blocks the grid visits."""


class Arguments:
    """Matches a user's arrays to a kernel's operands, by what its call says or else by a guess."""

    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[KernelFunction],
        given: Mapping[str, ArrayLike],
        options: RunOptions,
    ) -> None:
        self._kernel = kernel
        self._call = kernel.call
        self._functions = functions
        self._given = given
        self._options = options
        self.input_count = count_inputs(functions, kernel.call, given)
        """How many of each function's `operands` are inputs."""
        self.signature = functions[0].signature(self.input_count)
        passed = {operand.name for operand in self.signature.passed}
        named = {*filter(is_operand_name, given), *kernel.call.mentioned_names}
        if unknown := sorted(named - passed):
            message = f"the kernel has no operand {', '.join(unknown)}"
            raise operands.mismatch(message, self.signature.passed)

    def for_run(self) -> Mapping[str, ArrayLike]:
        """Returns an array for every operand. Only those whose contents do not count are made."""
        missing = [op for op in self.signature.passed if op.name not in self._given]
        if needed := [op.name for op in missing if self._needs_contents(op)]:
            remedy = "give them with --args, or have them made up with --random"
            message = f"the operands lack {', '.join(needed)}; {remedy}"
            raise operands.mismatch(message, self.signature.passed)
        self._warn_of_guesses()
        return ChainMap(self._make_up(missing, seed=0), self._given)  # type: ignore[arg-type]

    def with_random(self, seed: int) -> dict[str, Array]:
        """Returns the given arrays, and made-up ones for the rest."""
        passed = self.signature.passed
        made = self._make_up([op for op in passed if op.name not in self._given], seed)
        return {
            op.name: made[op.name] if op.name in made else self._given[op.name] for op in passed
        }

    def starts_undefined(self, operand: Operand, array: ArrayLike) -> bool:
        """Says whether an operand's array gives only its shape and type."""
        if operand.name in self._call.forced_undefined:
            return True
        return self._is_left_undefined(operand) and arrays.is_unfilled(array)

    def _is_left_undefined(self, operand: Operand) -> bool:
        is_new_output = operand.role == Role.OUTPUT and self._call.arrays is not None
        return is_new_output or operand.name in self._call.undefined | self._call.forced_undefined

    def _needs_contents(self, operand: Operand) -> bool:
        return not self._is_left_undefined(operand) and operand.name not in self._call.aliases

    # Making arrays up.

    def _make_up(self, missing: Sequence[Operand], seed: int) -> dict[str, Array]:
        """Inputs are random. An output is a copy of its alias, or else zeros."""
        self._check_can_make_up(missing)
        made: dict[str, Array] = {}
        for operand in missing:
            if input := self._call.aliases.get(operand.name):
                made[operand.name] = np.array(made[input] if input in made else self._given[input])
                continue
            shape, element = self._choose_shape(operand), operands.type_of(operand).element
            if self._options.devices:
                shape = (self._options.devices, *shape)
            View.extent(Type(element), shape)  # It refuses a shape that is too large.
            stated = (self._call.arrays or {}).get(operand.name)
            dtype = arrays.result_dtype(element, None, unsigned=bool(stated and stated.is_unsigned))
            if self._is_left_undefined(operand):
                made[operand.name] = arrays.unfilled(shape, dtype)
            elif operand.role == Role.OUTPUT:
                made[operand.name] = np.zeros(shape, dtype)
            else:
                rng = np.random.default_rng([seed, self.signature.passed.index(operand)])
                made[operand.name] = arrays.random_array(shape, element, rng).astype(
                    dtype, copy=False
                )
        return made

    def _check_can_make_up(self, missing: Sequence[Operand]) -> None:
        unknown = [op for op in missing if op.role in _STEERING_ROLES or not self._has_shape(op)]
        if unknown:
            names = ", ".join(f"{op.name} ({operands.describe_role(op)})" for op in unknown)
            message = f"cannot make up {names}: only the caller knows them; give them with --args"
            raise operands.mismatch(message, unknown)

    def _has_shape(self, operand: Operand) -> bool:
        is_known = self._stated_shape(operand) is not None or None not in operand.shape
        return is_known or operand.window is not None or operand.name in self._call.aliases

    def _stated_shape(self, operand: Operand) -> tuple[int, ...] | None:
        """Returns the shape that the call gives an operand, unless it has a symbolic size."""
        stated = (self._call.arrays or {}).get(operand.name)
        if stated is None or None in stated.shape:
            return None
        return tuple(size for size in stated.shape if size is not None)

    def _choose_shape(self, operand: Operand) -> tuple[int, ...]:
        """Where the call does not say, an array just holds every block that the grid visits."""
        if (stated := self._stated_shape(operand)) is not None:
            return stated
        if operand.window is None:
            return operands.type_of(operand).shape
        spans = (_span(operand.name, operand.window, maps, grid) for maps, grid in self._grids)
        shape = tuple(map(max, zip(*spans, strict=True)))
        if self._call.arrays is not None and shape != operand.window.shape:
            self._warn(
                f"{operand.name} has a symbolic size, and is taken to be {format_shape(shape)}, "
                "which the grid covers; if it is not, give it with --args"
            )
        return shape

    @cached_property
    def _grids(self) -> list[tuple[IndexMaps, GridIndex]]:
        """The index maps and the grid of each device, or of one if all must be alike."""
        signature, given, options = self.signature, self._given, self._options
        steering = signature.with_role(*_STEERING_ROLES)
        bounds = operands.read_grid_bounds(signature, given, options.devices)
        by_device: list[dict[str, Array]] = [{} for _ in (bounds if steering else bounds[:1])]
        for operand in steering:
            parts = operands.split_by_device(operand.name, given[operand.name], options.devices)
            for own, part in zip(by_device, parts, strict=True):
                own[operand.name] = part.reshape(operands.whole_shape(operand, part))
        module, limit = self._kernel.module, options.max_steps
        return [
            (
                IndexMaps(module, signature, own, max_steps=limit, device=device),
                check_grid_size(operands.fill_grid(signature.grid, bounds[device])),
            )
            for device, own in enumerate(by_device)
        ]

    # Warnings. A guess is never silent where it could change a result.

    def check_against_call(self, operand: Operand, array: Array) -> None:
        """Warns if one device's array is not of the shape that the program passes."""
        stated = self._stated_shape(operand)
        is_scalar = array.size == 1 and array.ndim < 2
        if stated is not None and stated != array.shape and not (is_scalar and len(stated) < 2):
            shapes = f"{format_shape(array.shape)}, but the call passes {format_shape(stated)}"
            self._warn(f"{operand.name} has shape {shapes}")

    def check_alias(self, output: str, array: ArrayLike, input_array: ArrayLike) -> None:
        """Checks the array that was given for an aliased output, of which only the type counts."""
        input = self._call.aliases[output]
        if np.shape(array) != np.shape(input_array):
            shapes = f"{format_shape(np.shape(input_array))} and {format_shape(np.shape(array))}"
            raise Fault(f"{input} and {output} are aliased, but have the shapes {shapes}")
        if not arrays.have_equal_contents(array, input_array):
            message = f"{output} is an alias of {input}, so it starts as that, and not as given"
            self._warn(message, severity="note")

    def _warn_of_guesses(self) -> None:
        for caveat in self._call.caveats:
            self._warn(caveat, severity="note")
        if strays := stray_names(self._given):
            self._warn(f"these arrays are no operands, and are not used: {', '.join(strays)}")
        if self._call.arrays is not None:
            return
        for function in self._functions:
            for operand in function.signature(self.input_count).with_role(Role.INPUT):
                if operand.name not in self._call.aliases.values():
                    self._warn_if_written(operand)

    def _warn_if_written(self, input: Operand) -> None:
        if input.value is None or operands.type_of(input).element.is_semaphore:
            return
        if writer := next((use.op for use in memory_uses(input.value) if use.writes), None):
            self._warn(
                f"'{writer.name}' writes to the input {input.name}, which no result will show; "
                f"if the call aliases it to an output, say so with --alias {input.name}=outN",
                where=source_position(nearest_location(writer)),
            )

    def _warn(self, message: str, severity: str = "warning", where: str | None = None) -> None:
        self._options.warn(MosaicWarning.at(where or self._kernel.source_name, message, severity))


def _span(name: str, window: Window, index_maps: IndexMaps, grid: GridIndex) -> tuple[int, ...]:
    """Returns the shape that reaches the end of every block, less any padding after the array."""
    ends = list(window.shape)
    for index in index_maps.visit(name, window, Share.whole(grid).steps()):
        for dim, first in enumerate(first_element(window, index)):
            ends[dim] = max(ends[dim], first + window.shape[dim])
    padding = window.padding[1] if window.padding else [0] * len(ends)
    return tuple(max(end - after, 1) for end, after in zip(ends, padding, strict=True))
