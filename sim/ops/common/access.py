"""Loads and stores of blocks. A position that a mask disables is neither accessed nor checked."""

from collections.abc import Iterable, Sequence

import numpy as np

from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.memory.placement import Index
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.values import Value, add, choose, derive, place


def block_load(
    op: Op,
    base: ir.Value,
    indices: Iterable[ir.Value],
    *,
    steps: Sequence[int] = (),
    mask: ir.Value | None = None,
    otherwise: ir.Value | None = None,
) -> Compute:
    """Returns the compute of an op that loads its result from a block that starts at `indices`.

    A disabled position takes its element from `otherwise`, or is undefined.
    """
    shape = op.result.shape
    block = _block_shape(op.type(base), op.result)

    def load(frame: Frame, view: View, start: Sequence[Value]) -> Value:
        return view.read(op.integers(start), block, steps).reshape(shape)

    def load_masked(
        frame: Frame, view: View, start: Sequence[Value], flags: Value, fallback: Value | None
    ) -> Value:
        index = block_index(op.integers(start), block)
        enabled = np.broadcast_to(op.mask(flags), shape)
        found = view.gather(enabled_index(index, enabled.reshape(block)))
        return expand(op, found, enabled, fallback)

    if mask is None:
        return op.bind(load, base, indices)
    return op.bind(load_masked, base, indices, mask, otherwise)


def block_store(
    op: Op,
    stored: ir.Value,
    base: ir.Value,
    indices: Iterable[ir.Value],
    *,
    steps: Sequence[int] = (),
    mask: ir.Value | None = None,
    adds: bool = False,
) -> Compute:
    """Returns the compute of an op that stores, or adds, to a block that starts at `indices`."""
    block = _block_shape(op.type(base), op.type(stored))

    def store(frame: Frame, value: Value, view: View, start: Sequence[Value]) -> None:
        first, value = op.integers(start), value.reshape(block)
        if adds:
            value = add(view.element, view.read(first, block), value)
        frame.agent.note_store(value)
        view.write(first, value, steps)

    def store_masked(
        frame: Frame, value: Value, view: View, start: Sequence[Value], flags: Value
    ) -> None:
        index = block_index(op.integers(start), block)
        value, enabled = under_mask(value.reshape(block), flags.reshape(block), view.element.width)
        scatter(frame, view, enabled_index(index, enabled), value[enabled], adds)

    if mask is None:
        return op.bind(store, stored, base, indices)
    return op.bind(store_masked, stored, base, indices, mask)


def expect_same_width(memref: Type, vector: Type) -> None:
    expect(vector.element.width == memref.element.width, "needs elements as wide as the memref's")


def _block_shape(memref: Type, vector: Type) -> tuple[int, ...]:
    """Returns the block that a vector covers. One of lower rank covers the minor dimensions."""
    expect_same_width(memref, vector)
    expect(len(vector.shape) <= len(memref.shape), "has a vector of higher rank than its memref")
    return (1,) * (len(memref.shape) - len(vector.shape)) + vector.shape


def block_index(start: Sequence[int], shape: tuple[int, ...]) -> list[Array]:
    """Returns the index of each element of a block: for each dimension, a broadcastable array."""
    return [first + grid for first, grid in zip(start, np.indices(shape, sparse=True), strict=True)]


def enabled_index(index: Index, enabled: Array) -> list[Array]:
    """Returns the indices at the enabled positions: for each dimension, an array (enabled,)."""
    return [np.broadcast_to(along_dim, enabled.shape)[enabled] for along_dim in index]


def expand(op: Op, found: Value, enabled: Array, otherwise: Value | None = None) -> Value:
    """Returns the result of a masked load, given the elements at the enabled positions."""
    if otherwise is None:
        origin = op.origin("a disabled position")
        otherwise = op.poison.fill(op.result.shape, op.result.element.width, origin)
    return place(found, enabled, otherwise)


def under_mask(value: Value, flags: Value, width: int) -> tuple[Value, Array]:
    """Returns what a masked store writes, and where. An undefined flag writes undefined data."""
    enabled = flags.bits.view(np.bool_)
    if flags.shadow is None:
        return value, enabled
    unknown = flags.shadow != 0
    return choose(unknown, derive(value.bits, width, flags), value), unknown | enabled


def scatter(frame: Frame, view: View, index: Index, value: Value, adds: bool) -> None:
    """Stores a value at distinct positions, or adds it to what is there."""
    if adds:
        value = add(view.element, view.gather(index), value)
    frame.agent.note_store(value)
    view.scatter(index, value)


def fill_dynamic(
    op: Op, numbers: Sequence[int | None], given: Sequence[Value], role: str
) -> tuple[int, ...]:
    """Returns sizes or strides, with the given operands in the places of the Nones."""
    dynamic = op.integers(given, role)
    least = min(dynamic, default=0)
    expect(least >= 0, f"is given {least} as {role}")
    remaining = iter(dynamic)
    return tuple(next(remaining) if number is None else number for number in numbers)
