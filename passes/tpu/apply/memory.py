"""The block of memory that a load or store touches, viewed as a list of sublanes."""

from collections.abc import Sequence
from functools import cache, cached_property, reduce
from typing import NamedTuple, cast

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tpu.cells import PADDING, Cells, distinct, remembered
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import Start
from mosaic_opt.passes.tpu.apply.builder import Node, Spec, arithmetic, number, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.apply.runs import run_attributes
from mosaic_opt.passes.tpu.apply.shifts import as_i32
from mosaic_opt.passes.tpu.apply.sources import Form, MemoryBank, Run
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.apply.views import untileable
from mosaic_opt.passes.tpu.ir_views import Kind, dense_array, width_of
from mosaic_opt.passes.tpu.planner.plans import Traits

_UNBOUNDED = 1 << 30


class Side(NamedTuple):
    """The indices along one dimension, counted from the start of a tile."""

    indices: Sequence[int]
    inside: range
    """What lies outside memory can only be masked off, or in code that never runs."""


class Block:
    """Where elements are, in cells from the first sublane of the block's first tile.

    `sides` has what each index adds. A row of whole sublanes in memory of rank 1 has two sides.
    """

    def __init__(self, layout: TiledLayout, packing: int, sides: tuple[Side, ...]) -> None:
        self.unit, self.sides = LANES * packing, []
        for dim, (indices, inside) in enumerate(sides):
            is_long = len(sides) == 1 and isinstance(indices, range) and indices == inside
            step = LANES if is_long and indices[0] % LANES == len(indices) % LANES == 0 else 1
            for index in (np.array(indices[::step]), np.arange(step))[: 1 + (step > 1)]:
                sublane, within = divmod(layout.offset(dim, index), self.unit)
                cells = (sublane * packing + within % packing) * LANES + within // packing
                is_inside = step > 1 or (index >= inside.start) & (index < inside.stop)
                self.sides.append(np.where(is_inside, cells, PADDING))
        self.cells = Cells.along(self.sides).reshaped(tuple(len(each.indices) for each in sides))

    @cached_property
    def touched(self) -> np.ndarray:
        """A flag for each sublane of each vreg's worth of memory."""
        parts = (np.array(distinct(each[each >= 0] // self.unit), np.int64) for each in self.sides)
        sublanes = np.ravel(sum(np.ix_(*parts), np.zeros((), np.int64)))
        flags = np.zeros((sublanes.max(initial=0) // SUBLANES + 1, SUBLANES), np.bool_)
        flags.ravel()[sublanes] = True
        return flags


_block = remembered(Block)


@remembered
def _alignment(layout: TiledLayout, dim: int, packing: int) -> int:
    """The least step along a dimension that moves every element by the same whole sublanes."""
    tile, size = layout.first_tile[dim], LANES * packing
    is_minor = dim == len(layout.strides) - 1
    finest = min(tile, (LANES if len(layout.strides) > 1 else size) if is_minor else packing)
    step = layout.offset(dim, finest)
    is_even = step % size == 0 and layout.offset(dim, tile) == step * (tile // finest)
    return finest if is_even else tile


class Memory:
    """The block of an access. If that may be unaligned, an aligned block that covers it."""

    def __init__(self, ctx: Lowering, op: ir.Operation, vector: ir.Value) -> None:
        self.mover, self.b, self.access = ctx.mover, ctx.builder, ctx.layouts.access(op)
        root, layout = self.access.root, self.access.layout
        type = ir.MemRefType(root.type)
        self.element = str(type.element_type)
        if Kind.of(vector).element != self.element or self.element == "i1":
            remedy = "keep masks in memory as i32"
            raise OpError(op, f"'{op.name}' cannot move {vector.type} to or from {type}; {remedy}")
        if layout is None or None in layout.strides or not layout.tiles:
            raise untileable(op, root)
        self.carrier = "i16" if self.element == "f16" else self.element  # libtpu loads no f16.
        self.packing = packing = 32 // width_of(self.element)
        self.inside: dict[int, Node] = {}
        """For each dimension that is covered, how far inside the block the access starts."""
        self._first = 0
        self._varying: Node | None = None
        """What is added to the row of each load or store at run time."""
        shape = type.shape
        sides = tuple(self._side(layout, dim, size) for dim, size in enumerate(shape))
        for dim in self.inside:
            start, unit = self.access.start[dim], _alignment(layout, dim, packing)
            ctx.unaligned.append((op, dim, unit, start.divisor))
        self.block = _block(layout, packing, sides)

        extent = layout.extent([max(each, 1) for each in shape])
        rows = max(-(-extent // (LANES * packing)), 1) * packing
        tiles = f"({packing},{LANES})" + f"({packing},1)" * (packing > 1)
        space = f", {type.memory_space}" if type.memory_space is not None else ""
        self._view = self.b.op(
            "tpu.reinterpret_cast",
            f"memref<{rows}x{LANES}x{self.carrier}, #tpu.tiled<{tiles},[1,1]>{space}>",
            root,
            operandSegmentSizes=dense_array([1, 0, 0, 0]),
        )
        self._place = self.b.place
        self._row = cache(self._varying_row) if self._varying else self.b.index
        self._loads: dict[Spec, dict[tuple[Node, ...], Node]] = {}

    def _sum(self, start: Start) -> Node:
        b = self.b
        terms = [as_i32(b, each) for each in start.varying] + [number(b, start.fixed)] * bool(
            start.fixed
        )
        return reduce(lambda x, y: b.op("arith.addi", "i32", x, y), terms)

    def _side(self, layout: TiledLayout, dim: int, size: int) -> Side:
        """Also adds what this dimension's start adds to the address."""
        b, access, tile = self.b, self.access, layout.first_tile[dim]
        start, count, step = access.start[dim], access.shape[dim], access.steps[dim]
        fixed, inside = start.fixed, range(-_UNBOUNDED, _UNBOUNDED)

        def add(steps: Node, length: int) -> None:
            rows = layout.offset(dim, length) // LANES
            term = arithmetic(b, "muli", steps, rows) if rows != 1 else steps
            self._varying = (
                b.op("arith.addi", "i32", self._varying, term) if self._varying else term
            )

        unit = _alignment(layout, dim, self.packing)
        if not start.varying:
            inside = range(-(-size // tile) * tile if size >= 0 else _UNBOUNDED)
        elif start.divisor % unit == 0:
            index = self._sum(Start(0, start.varying))
            add(arithmetic(b, "divsi", index, unit) if unit > 1 else index, unit)
        elif count == 1 and self.packing == 1 and dim == len(access.shape) - 2:
            fixed, index = 0, self._sum(start)  # One row of words, whose tile has to be found.
            add(arithmetic(b, "remui", index, tile), 1)
            add(arithmetic(b, "divui", index, tile), tile)
        else:
            whole, index = -(-size // unit) * unit if size >= 0 else _UNBOUNDED, self._sum(start)
            fixed, count, step = 0, min(-(-((count - 1) * step + unit) // unit) * unit, whole), 1
            first = arithmetic(b, "divui", index, unit)
            add(first := arithmetic(b, "minsi", first, (whole - count) // unit), unit)
            self.inside[dim] = b.op("arith.subi", "i32", index, arithmetic(b, "muli", first, unit))
        origin, first_index = fixed - fixed % tile, fixed % tile
        self._first += layout.offset(dim, origin) // (LANES * self.packing)
        indices = (
            range(first_index, first_index + count * step, step) if step else (first_index,) * count
        )
        low, high = (
            max(inside.start - origin, first_index),
            min(inside.stop - origin, indices[-1] + 1),
        )
        return Side(indices, range(low, high))

    def places(self, run: Run, shifts: Sequence[int]) -> list[list[Node]]:
        """The memrefs, rows and columns of the runs. They are computed where the access is."""
        rows = ((self._first + run.first + each) * self.packing for each in shifts)
        return [
            [self._view] * len(shifts),
            [*map(self._row, rows)],
            [self.b.index(0)] * len(shifts),
        ]

    def _varying_row(self, fixed: int) -> Node:
        b, row = self.b, cast(Node, self._varying)
        if fixed:
            row = b.record(b.spec("arith.addi", ("i32",)), [row, number(b, fixed)], self._place)
        return b.record(b.spec("arith.index_cast", ("index",)), [row], self._place)

    def load(self, run: Run, shifts: Sequence[int]) -> list[Node]:
        spec = self.b.spec("tpu.load", (vreg_type(self.carrier),), run_attributes(run))
        loaded, places = (
            self._loads.setdefault(spec, {}),
            list(zip(*self.places(run, shifts), strict=True)),
        )
        new = [each for each in dict.fromkeys(places) if each not in loaded]
        loaded.update(zip(new, self.b.records(spec, new, self._place), strict=True))
        return [loaded[each] for each in places]

    def vector(self) -> Vector:
        """Nothing is loaded until it is needed, and then with the order that is needed."""
        touched = self.block.touched

        def consecutive(numbers: Sequence[int]) -> list[Node]:
            by_flags: dict[tuple[bool, ...], list[int]] = {}
            for each, flags in zip(numbers, touched[list(numbers)].tolist(), strict=True):
                by_flags.setdefault(tuple(flags), []).append(each * SUBLANES)
            loads: dict[int, Node] = {}
            for flags, shifts in by_flags.items():
                loads.update(zip(shifts, self.load(Run(0, 1, flags), shifts), strict=True))
            return [loads[each * SUBLANES] for each in numbers]

        bank = MemoryBank(
            len(touched), Traits(), consecutive, self.mover.target.costs.load, load=self.load
        )
        return Vector.in_forms(self.mover, [Form(self.block.cells, (bank,))], self.element)
