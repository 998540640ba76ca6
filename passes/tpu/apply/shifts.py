"""Rolls and slices by amounts that are known only at run time."""

from itertools import repeat

import numpy as np

from mosaic_opt.layout.tpu.cells import PADDING
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import (
    FLAGS,
    WORDS,
    Builder,
    Node,
    Operand,
    arithmetic,
    iota,
    nonzero,
    number,
    vreg_type,
)
from mosaic_opt.passes.tpu.apply.sources import Run
from mosaic_opt.passes.tpu.apply.vectors import Vector

_LONG_ROLL = 27
"""From this many vregs, a store and a load of each beat the rounds of selects."""


def _unit(vector: Vector, axis: int) -> int:
    """How many elements along an axis one native vreg of words holds."""
    return {1: LANES, 2: SUBLANES}.get(len(vector.shape) - axis, 1)


def rolled(vector: Vector, axis: int, amount: Operand) -> Vector:
    b, size = vector.mover.builder, vector.shape[axis]
    amount = arithmetic(b, "addi", arithmetic(b, "remsi", amount, size), size)
    amount = arithmetic(b, "remui", amount, size)
    if size % _unit(vector, axis) == 0:
        return _cycled(vector, axis, amount)
    twice = vector.taken(axis, (*range(size), *range(size)))  # They hold every rotation.
    return dynamic_slice(twice, axis, b.op("arith.subi", "i32", number(b, size), amount), size)


def dynamic_slice(vector: Vector, axis: int, start: Operand, size: int) -> Vector:
    b, unit = vector.mover.builder, _unit(vector, axis)
    whole = -(-vector.shape[axis] // unit) * unit
    back = arithmetic(b, "remui", b.op("arith.subi", "i32", number(b, whole), start), whole)
    return shifted(vector, axis, back).taken(axis, range(size))


def shifted(vector: Vector, axis: int, amount: Operand, filler: int = PADDING) -> Vector:
    """Pads an axis to whole vregs, and rolls it. The amount is below that size."""
    unit = _unit(vector, axis)
    return _cycled(vector.padded(axis, -(-vector.shape[axis] // unit) * unit, filler), axis, amount)


def _cycled(vector: Vector, axis: int, amount: Operand) -> Vector:
    """Rolls an axis of whole vregs: inside each, then across the seams, then by powers of two."""
    mover, b, unit = vector.mover, vector.mover.builder, _unit(vector, axis)
    if unit == SUBLANES and vector.width < 32:  # Rows share words.
        return _cycled(vector.as_words(), axis, amount).from_words(vector.element, vector.width)
    layout, axis = vector.native(), axis - len(vector.shape)
    vregs = b.casts(vector.retyped(f"i{vector.width}").vregs(layout), WORDS)
    order = np.arange(len(vregs)).reshape(layout.vreg_grid(vector.shape))
    count = order.shape[axis]

    def moved(condition: Node, by: int) -> list[Node]:
        others = [vregs[i] for i in np.roll(order, by, axis).ravel().tolist()]
        return b.map(b.spec("arith.select", (WORDS,)), repeat(condition), others, vregs)

    if unit > 1:
        inside = arithmetic(b, "remui", amount, unit)
        spec = b.spec("tpu.dynamic_rotate", (WORDS,), (("dimension", f"{axis + 2} : si32"),))
        vregs = b.map(spec, vregs, repeat(inside))
        if count > 1:
            edge = b.op("vector.broadcast", WORDS, inside)
            vregs = moved(b.op("arith.cmpi", FLAGS, iota(b, axis + 2), edge, predicate="2"), 1)
    if _LONG_ROLL <= count <= mover.scratch_sublanes // SUBLANES:
        whole = arithmetic(b, "divui", amount, unit)
        for line in np.moveaxis(order, axis, -1).reshape(-1, count).tolist():
            spilled = mover.spill([vregs[i] for i in line])
            for place, i in enumerate(line):
                slot = b.op("arith.subi", "i32", number(b, place + count), whole)
                row = arithmetic(b, "muli", arithmetic(b, "remui", slot, count), SUBLANES)
                row = b.op("arith.index_cast", "index", row)
                vregs[i] = mover.reload(spilled, row, Run(0, 1, (True,) * SUBLANES))
    else:
        for by in (1 << bit for bit in range((count - 1).bit_length())):
            vregs = moved(nonzero(b, arithmetic(b, "andi", amount, by * unit)), by)
    integers = f"i{vector.width}"
    vregs = b.casts(vregs, vreg_type(integers))
    return Vector.in_vregs(mover, vector.shape, integers, layout, vregs).retyped(vector.element)


def as_i32(b: Builder, value: ir.Value) -> Node:
    is_index = isinstance(value.type, ir.IndexType)
    return b.op("arith.index_cast", "i32", value) if is_index else b.given(value)
