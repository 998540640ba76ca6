"""Stores. One can take the sublanes of a vreg to any evenly spaced sublanes of memory.

So there is a choice of which sublanes of memory to gather in one vreg, and the cheapest is taken.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.cells import (
    PADDING,
    ZERO,
    Blocks,
    Cells,
    Pattern,
    Stamp,
    classes,
    distinct,
    remembered,
)
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import STORES
from mosaic_opt.passes.tpu.apply.builder import FLAGS, WORDS, Node, splat, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.memory import Block, Memory
from mosaic_opt.passes.tpu.apply.mover import Way
from mosaic_opt.passes.tpu.apply.runs import run_attributes, runs
from mosaic_opt.passes.tpu.apply.shifts import shifted
from mosaic_opt.passes.tpu.apply.sources import Form, Run
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.ir_views import dense_array, is_vector
from mosaic_opt.passes.tpu.planner import tables
from mosaic_opt.passes.tpu.planner.plans import Traits


class Sublanes:
    """The sublanes of memory in a block, each as some of its rows by some of its columns."""

    def __init__(self, block: Block) -> None:
        unit, sides = block.unit, [np.zeros(1, np.int64)] * (2 - len(block.sides)) + block.sides
        *leading, rows, columns = (np.where(each < 0, 0, each % unit) for each in sides)
        width = LANES if columns.max() < LANES else unit
        if (rows % width).any() or any(each.any() for each in leading):  # An unusual tiling.
            sides, width = [np.zeros(1, np.int64), block.cells.dense().ravel()], unit
        self.shape = tuple(map(len, sides))
        (down, self.rows), (across, self.columns) = (
            _by_sublane(sides[-2], unit, width, unit // width),
            _by_sublane(sides[-1], unit, 1, width),
        )
        grid = Cells.along(
            [*(np.where(each < 0, PADDING, each // unit) for each in sides[:-2]), down, across]
        )
        self.addresses = grid.dense().ravel()
        self.grid, self.unit = grid.shape, unit
        self.least_stores = -(-int((self.addresses >= 0).sum()) // SUBLANES)

    @remembered
    def of(self, cells: Cells, unit: int) -> Blocks:
        return cells.reshaped(self.shape).blocks(self.rows, self.columns, unit)

    @remembered
    def grouped(self, order: str, cells: Cells | None = None) -> "Grouping":
        """Each order gives every sublane of memory a position among sublanes of vregs."""
        if cells is not None:  # Where its elements are already.
            positions = self.of(cells, self.unit).first
        elif order == "memory":
            positions = self.addresses
        elif order == "rank":
            positions = np.searchsorted(distinct(self.addresses), self.addresses)
        else:  # As in native tiles.
            *leading, down, across = self.grid
            tall = -(-down // SUBLANES) * SUBLANES
            positions = np.arange(np.prod([*leading, across, tall])).reshape(-1, across, tall)
            positions = positions[..., :down].swapaxes(1, 2).ravel()
        real = np.flatnonzero(self.addresses >= 0)
        real = real[np.argsort(positions[real], kind="stable")]
        ordered = positions[real]
        repeats = np.arange(len(real)) - np.searchsorted(ordered, ordered)
        vreg = ordered // SUBLANES * (repeats.max() + 1) + repeats
        numbers = distinct(vreg)
        slots = np.full((len(numbers), SUBLANES), -1)
        slots[np.searchsorted(numbers, vreg), ordered % SUBLANES] = real
        return Grouping(self, slots)


def _by_sublane(
    side: np.ndarray, unit: int, step: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sublanes that one dimension reaches, and the index at each of their `count` places."""
    real = np.flatnonzero(side >= 0)
    sublanes = np.array(distinct(side[real] // unit) or [PADDING])
    indices = np.full((len(sublanes), count), PADDING)
    indices[np.searchsorted(sublanes, side[real] // unit), side[real] % unit // step] = real
    return sublanes, indices


_sublanes = remembered(Sublanes)


class Store(NamedTuple):
    """The stores, one from each of some vregs, that differ only in their address."""

    run: Run
    places: list[int]
    shifts: list[int]
    words: np.ndarray | None
    """Those to write, unless that is all."""
    merge: Pattern | None
    """A word is written whole, so its other subelements are taken from a second source."""


class Grouping:
    def __init__(self, sublanes: Sublanes, slots: np.ndarray) -> None:
        self.sublanes, self.slots, self.key = sublanes, slots, slots.tobytes()

    @remembered
    def stamps(self, cells: Cells, unit: int) -> list[Stamp]:
        return self.sublanes.of(cells, unit).stamps(self.slots)

    @remembered
    def stores(self) -> list[Store]:
        sublanes, slots, unit = self.sublanes, self.slots, self.sublanes.unit
        written = sublanes.of(Cells.counting(sublanes.shape, (0,) * len(sublanes.shape)), unit)
        addresses = sublanes.addresses[slots]
        shifts = np.where(slots < 0, ZERO, addresses).min(1)
        both = np.concatenate([addresses - shifts[:, None], written.kinds[slots]], 1)
        numbers, rows = classes(np.where(np.tile(slots < 0, 2), -1, both))
        stores, position = [], np.arange(SUBLANES * unit).reshape(SUBLANES, -1, LANES)
        for number, row in enumerate(rows):
            places = np.flatnonzero(numbers == number)
            for run in runs([[each] * (each >= 0) for each in row[:SUBLANES].tolist()], 1):
                enabled = np.array(run.enabled)[:, None]
                new = ((written.cells[row[SUBLANES:]] >= 0) & enabled).reshape(position.shape)
                words = np.asarray(new.any(1))
                kept = words[:, None] & ~new
                merge = np.where(new, position, np.where(kept, position + position.size, PADDING))
                stores.append(
                    Store(
                        run,
                        places.tolist(),
                        shifts[places].tolist(),
                        words if (enabled & ~words).any() else None,
                        Pattern(merge, unit) if kept.any() else None,
                    )
                )
        return stores


def _stores(memory: Memory, grouping: Grouping, gather: Way, mask: Vector | None) -> list[Node]:
    b, vregs, nodes = memory.b, gather(), []
    flags = mask and mask.gathered(lambda form: grouping.stamps(form.cells, LANES), len(vregs))
    for run, places, shifts, words, merge in grouping.stores():
        own, masks = [vregs[i] for i in places], [[flags[i] for i in places]] if flags else []
        if merge:
            own = memory.mover.stamp(merge, [own, memory.load(run, shifts)], (Traits(), Traits()))
        if words is not None:
            fixed = [tables.mask(b, words, np.array(run.enabled)[:, None] & ~words)] * len(own)
            masks = [b.map(b.spec("arith.andi", (FLAGS,)), masks[0], fixed) if masks else fixed]
        segments = "operandSegmentSizes", dense_array([1, 1, 2, len(masks)])
        spec = b.spec("tpu.store", (), (*run_attributes(run), segments))
        own = b.casts(own, vreg_type(memory.carrier))
        nodes += b.records(spec, zip(own, *memory.places(run, shifts), *masks, strict=True))
    return nodes


def _groupings(sublanes: Sublanes, form: Form) -> Iterator[Grouping]:
    seen = set()
    for order in ("source", "memory", "native", "rank")[bool(form.packs) :]:
        grouping = sublanes.grouped(order, form.cells if order == "source" else None)
        if grouping.key not in seen:
            seen.add(grouping.key)
            yield grouping


@lowers(*STORES)
def store(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    memory, last = Memory(ctx, op, op.operands[0]), op.operands[-1]
    value = ctx[op.operands[0]].reshaped(memory.access.shape)
    mask = ctx[last].as_words().reshaped(value.shape) if is_vector(last) else None
    if memory.inside:
        value, mask = _in_cover(memory, value, mask)
    if mask and value.width < 32:  # Stores are masked by words.
        value, mask = _selected(mask.retyped("i1"), value, memory.vector()), None
    mask, sublanes = mask and mask.retyped("i1"), _sublanes(memory.block)
    if sublanes.least_stores:
        ways = (
            partial(_stores, memory, grouping, gather, mask)
            for form in value.forms
            for grouping in _groupings(sublanes, form)
            for gather in ctx.mover.ways(form, grouping.stamps(form.cells, value.unit(form)))
        )
        floor = sublanes.least_stores * (ctx.target.costs.store + value.forms[0].price)
        ctx.builder.effects += ctx.builder.cheapest(ways, floor)
    return []


def _selected(mask: Vector, new: Vector, old: Vector) -> Vector:
    b, words = new.mover.builder, mask.native()
    choices = mask.vregs(words), new.as_words().vregs(words), old.as_words().vregs(words)
    merged = b.map(b.spec("arith.select", (WORDS,)), *choices)
    return Vector.in_vregs(new.mover, new.shape, "i32", words, merged).from_words(new.element)


def _in_cover(memory: Memory, value: Vector, mask: Vector | None) -> tuple[Vector, Vector]:
    """Moves a value to its place in the covering block, with a mask of that place."""
    flags = mask or Vector.uniform(memory.mover, value.shape, "i32", splat(memory.b, -1))
    moved = []
    for vector, filler in (value, PADDING), (flags, ZERO):
        for dim, start in memory.inside.items():
            size, step = memory.block.cells.shape[dim], memory.access.steps[dim]
            spaced = (divmod(i, step) for i in range(size))
            indices = tuple(filler if rest or i >= value.shape[dim] else i for i, rest in spaced)
            vector = shifted(vector.taken(dim, indices), dim, start, filler).taken(dim, range(size))
        moved.append(vector)
    return moved[0], moved[1]
