"""The arrays of a TPU's call, whose shapes may follow from the blocks that its grid visits."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from numpy.typing import ArrayLike

from mosaic_opt.core.ir import memory_uses
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import GridIndex, RunOptions
from mosaic_opt.core.locations import nearest_location, source_position
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import (
    KernelFunction,
    Operand,
    Signature,
    Window,
    count_inputs,
)
from mosaic_opt.sim import arguments
from mosaic_opt.sim.elements import Array, Element, Type
from mosaic_opt.sim.errors import format_shape
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu import operands
from mosaic_opt.sim.tpu.index_maps import IndexMaps
from mosaic_opt.sim.tpu.topology import Share, check_grid_size
from mosaic_opt.sim.tpu.windows import first_element

_STEERING_ROLES = (Role.GRID_BOUND, Role.PREFETCH)
"""The roles of the operands that decide which blocks the grid visits."""


class Arguments(arguments.Arguments[Operand]):
    """Matches a user's arrays to a kernel's operands, by what its call says or else by a guess."""

    signature: Signature

    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[KernelFunction],
        given: Mapping[str, ArrayLike],
        options: RunOptions,
    ) -> None:
        self._functions = functions
        self.input_count = count_inputs(functions, kernel.call, given)
        """How many of each function's `operands` are inputs."""
        super().__init__(kernel, functions[0].signature(self.input_count), given, options)

    def _element_of(self, operand: Operand) -> Element:
        return operands.type_of(operand).element

    def _describe(self, operand: Operand) -> str:
        return operands.describe_operand(operand)

    # Making arrays up.

    def _whole_shape(self, operand: Operand) -> tuple[int, ...]:
        shape = self._choose_shape(operand)
        if self._options.devices:
            shape = (self._options.devices, *shape)
        View.extent(Type(self._element_of(operand)), shape)  # It refuses a shape that is too large.
        return shape

    def _check_can_make_up(self, missing: Sequence[Operand]) -> None:
        unknown = [op for op in missing if op.role in _STEERING_ROLES or not self._has_shape(op)]
        if unknown:
            names = ", ".join(f"{op.name} ({operands.describe_role(op)})" for op in unknown)
            message = f"cannot make up {names}: only the caller knows them; give them with --args"
            raise self._mismatch(message, unknown)

    def _has_shape(self, operand: Operand) -> bool:
        is_known = self._stated_shape(operand) is not None or None not in operand.shape
        return is_known or operand.window is not None or operand.name in self._call.aliases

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

    def _warn_of_guesses(self) -> None:
        super()._warn_of_guesses()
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
            where = source_position(nearest_location(writer))
            self._warn_of_written_input(input, writer.name, where)


def _span(name: str, window: Window, index_maps: IndexMaps, grid: GridIndex) -> tuple[int, ...]:
    """Returns the shape that reaches the end of every block, less any padding after the array."""
    ends = list(window.shape)
    for index in index_maps.visit(name, window, Share.whole(grid).steps()):
        for dim, first in enumerate(first_element(window, index)):
            ends[dim] = max(ends[dim], first + window.shape[dim])
    padding = window.padding[1] if window.padding else [0] * len(ends)
    return tuple(max(end - after, 1) for end, after in zip(ends, padding, strict=True))
