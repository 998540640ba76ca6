"""Rolls and slices by amounts that are known only at run time. An amount is an i32 scalar."""

from itertools import repeat

import numpy as np

from mosaic_opt.layout.tpu.patterns import PADDING
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, NodeOrValue
from mosaic_opt.passes.tpu.apply.predicates import SIGNED_LESS
from mosaic_opt.passes.tpu.apply.rounding import round_up
from mosaic_opt.passes.tpu.apply.runs import WHOLE_VREG
from mosaic_opt.passes.tpu.apply.scratch import Scratch
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    FLAGS,
    WORDS,
    iota,
    scalar_constant,
    scalar_op,
    scalar_to_mask,
    vreg_type,
)

_LONG_ROLL = 27
"""From this many vregs along the axis, a store and a load of each beat the rounds of selects."""


def as_i32(b: Builder, value: ir.Value) -> Node:
    """Returns an index or an i32 of the kernel as an i32."""
    if isinstance(value.type, ir.IndexType):
        return b.op("arith.index_cast", "i32", value)
    return b.node_for(value)


def dynamic_roll(vector: Vector, axis: int, amount: NodeOrValue) -> Vector:
    """Moves element `i` of an axis to `(i + amount) % size`. The amount may be any integer."""
    b, size = vector.mover.builder, vector.shape[axis]
    positive = scalar_op(b, "addi", scalar_op(b, "remsi", amount, size), size)
    amount = scalar_op(b, "remui", positive, size)
    if size % _per_vreg(vector, axis) == 0:
        return _roll_whole_vregs(vector, axis, amount)
    # Padding would roll in, so slice two copies instead: abcabc holds abc, cab and bca.
    twice = vector.take(axis, (*range(size), *range(size)))
    start = b.op("arith.subi", "i32", scalar_constant(b, size), amount)
    return dynamic_slice(twice, axis, start, size)


def dynamic_slice(vector: Vector, axis: int, start: NodeOrValue, size: int) -> Vector:
    """Returns `size` elements of an axis, from `start` on, by rolling that one to the front."""
    b = vector.mover.builder
    padded_size = round_up(vector.shape[axis], _per_vreg(vector, axis))
    to_the_end = b.op("arith.subi", "i32", scalar_constant(b, padded_size), start)
    amount = scalar_op(b, "remui", to_the_end, padded_size)
    return pad_and_roll(vector, axis, amount).take(axis, range(size))


def pad_and_roll(vector: Vector, axis: int, amount: NodeOrValue, filler: int = PADDING) -> Vector:
    """Pads an axis to whole vregs, and rolls it by an amount from 0 to below that new size."""
    padded = vector.pad_to_multiple(axis, _per_vreg(vector, axis), filler)
    return _roll_whole_vregs(padded, axis, amount)


def _per_vreg(vector: Vector, axis: int) -> int:
    """Returns how many elements along an axis one native vreg of words holds."""
    return {1: LANES, 2: SUBLANES}.get(len(vector.shape) - axis, 1)


def _roll_whole_vregs(vector: Vector, axis: int, amount: NodeOrValue) -> Vector:
    """Rolls an axis that has no padding, by an amount from 0 to below its size.

    Take 32 rows, which are 4 vregs, and an amount of 19 = 2 * 8 + 3. Each vreg is rotated by 3
    sublanes. The first 3 sublanes of each have then wrapped around, and belong in the next vreg, so
    a select moves them on. Last, the vregs as wholes move on by 2.
    """
    b, scratch, per_vreg = vector.mover.builder, vector.mover.scratch, _per_vreg(vector, axis)
    if per_vreg == SUBLANES and vector.width < 32:  # Rows share words, and a rotate moves words.
        rolled = _roll_whole_vregs(vector.to_words(), axis, amount)
        return rolled.truncate_words(vector.element, vector.width)
    layout, integers = vector.native_layout, f"i{vector.width}"
    vregs = b.cast_all(vector.retype(integers).vregs(layout), WORDS)
    grid = np.arange(len(vregs)).reshape(layout.vreg_grid(vector.shape))  # The vregs' numbers.
    axis -= len(vector.shape)  # Counted from the end, it suits the grid too, which has rank >= 2.
    count = grid.shape[axis]

    def move_on(vregs: list[Node], where: Node, steps: int) -> list[Node]:
        """Where the mask is set, each vreg takes from the one `steps` before it on the axis."""
        earlier = [vregs[number] for number in np.roll(grid, steps, axis).ravel().tolist()]
        return b.map(b.template("arith.select", (WORDS,)), repeat(where), earlier, vregs)

    if per_vreg > 1:
        dim = axis + 2  # 0 for sublanes, and 1 for lanes.
        within = scalar_op(b, "remui", amount, per_vreg)
        rotate = b.template("tpu.dynamic_rotate", (WORDS,), (("dimension", f"{dim} : si32"),))
        vregs = b.map(rotate, vregs, repeat(within))
        if count > 1:
            seam = b.op("vector.broadcast", WORDS, within)
            has_wrapped = b.op("arith.cmpi", FLAGS, iota(b, dim), seam, predicate=SIGNED_LESS)
            vregs = move_on(vregs, has_wrapped, 1)

    if _LONG_ROLL <= count <= scratch.sublanes // SUBLANES:
        whole_steps = scalar_op(b, "divui", amount, per_vreg)
        for line in np.moveaxis(grid, axis, -1).reshape(-1, count).tolist():
            moved = _roll_through_scratch(b, scratch, [vregs[i] for i in line], whole_steps)
            for number, vreg in zip(line, moved, strict=True):
                vregs[number] = vreg
    else:  # A round of selects for each bit of the number of steps.
        for bit in range((count - 1).bit_length()):
            is_set = scalar_to_mask(b, scalar_op(b, "andi", amount, per_vreg << bit))
            vregs = move_on(vregs, is_set, 1 << bit)

    vregs = b.cast_all(vregs, vreg_type(integers))
    rolled = Vector.in_vregs(vector.mover, vector.shape, integers, layout, vregs)
    return rolled.retype(vector.element)


def _roll_through_scratch(
    b: Builder, scratch: Scratch, vregs: list[Node], steps: Node
) -> list[Node]:
    """Returns the list whose entry `i` is `vregs[(i - steps) % len(vregs)]`."""
    spill, count = scratch.spill(vregs), len(vregs)
    rolled = []
    for position in range(count):
        slot = b.op("arith.subi", "i32", scalar_constant(b, position + count), steps)
        row = scalar_op(b, "muli", scalar_op(b, "remui", slot, count), SUBLANES)
        rolled.append(scratch.reload(spill, b.op("arith.index_cast", "index", row), WHOLE_VREG))
    return rolled
