"""Making up the operands that a user has not given."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.launch import GridIndex, RunOptions
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.convention import Operand, Signature, Window
from mosaic_opt.mlir import ir
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu import operands
from mosaic_opt.sim.tpu.index_maps import IndexMaps
from mosaic_opt.sim.tpu.topology import Share
from mosaic_opt.sim.tpu.windows import first_element

_STEERING_ROLES = (Role.GRID_BOUND, Role.PREFETCH)
"""The roles of the operands that decide which blocks the grid visits."""


def complete_operands(
    module: ir.Operation,
    signature: Signature,
    given: Mapping[str, ArrayLike],
    *,
    seed: int,
    options: RunOptions,
) -> dict[str, Array]:
    """Returns the given arrays, with random inputs and outputs of zeros for the rest.

    An operand with a window gets the smallest shape that holds every block which the grid visits.
    """
    _check_the_rest_can_be_made_up(signature, given)
    grids = _read_grids(module, signature, given, options)
    completed = {}
    for number, operand in enumerate(signature.passed):
        if operand.name in given:
            completed[operand.name] = given[operand.name]
            continue
        shape = operands.type_of(operand).shape
        if operand.window:
            spans = (_span(operand.name, operand.window, maps, grid) for maps, grid in grids)
            shape = tuple(map(max, zip(*spans, strict=True)))
        if options.devices:
            shape = (options.devices, *shape)
        completed[operand.name] = _make_up(operand, shape, np.random.default_rng([seed, number]))
    return completed


def _check_the_rest_can_be_made_up(signature: Signature, given: Mapping[str, ArrayLike]) -> None:
    unknown = [
        operand
        for operand in signature.passed
        if operand.name not in given
        and (operand.role in _STEERING_ROLES or (None in operand.shape and not operand.window))
    ]
    if unknown:
        names = ", ".join(f"{op.name} ({operands.describe_role(op)})" for op in unknown)
        message = f"cannot make up {names}: only the caller knows them; give them with --args"
        raise operands.mismatch(message, unknown)


def _read_grids(
    module: ir.Operation, signature: Signature, given: Mapping[str, ArrayLike], options: RunOptions
) -> list[tuple[IndexMaps, GridIndex]]:
    """Returns the index maps and the grid of each device, or of one if all must be alike."""
    steering = signature.with_role(*_STEERING_ROLES)
    bounds = operands.read_grid_bounds(signature, given, options.devices)
    by_device: list[dict[str, Array]] = [{} for _ in (bounds if steering else bounds[:1])]
    for operand in steering:
        parts = operands.split_by_device(operand.name, given, options.devices)
        for own, part in zip(by_device, parts, strict=True):
            own[operand.name] = part.reshape(operands.whole_shape(operand, part))
    return [
        (
            IndexMaps(module, signature, own, max_steps=options.max_steps, device=device),
            operands.fill_grid(signature.grid, bounds[device]),
        )
        for device, own in enumerate(by_device)
    ]


def _span(name: str, window: Window, index_maps: IndexMaps, grid: GridIndex) -> tuple[int, ...]:
    """Returns the shape that reaches the end of every block, less any padding after the array."""
    ends = list(window.shape)
    for index in index_maps.visit(name, window, Share.whole(grid).steps()):
        for dim, first in enumerate(first_element(window, index)):
            ends[dim] = max(ends[dim], first + window.shape[dim])
    padding = window.padding[1] if window.padding else [0] * len(ends)
    return tuple(max(end - after, 1) for end, after in zip(ends, padding, strict=True))


def _make_up(operand: Operand, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    element = operands.type_of(operand).element
    View.extent(Type(element), shape)  # It refuses a shape that is too large.
    if operand.role == Role.OUTPUT:
        return np.zeros(shape, arrays.result_dtype(element, None))
    return arrays.random_array(shape, element, rng)
