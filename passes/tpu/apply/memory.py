"""The memory that one load or store touches: its addresses, and the loads from it."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, element_type, is_integer
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import Start, is_never_a_multiple
from mosaic_opt.passes.tpu.apply.builder import Node, OpTemplate
from mosaic_opt.passes.tpu.apply.footprints import AxisIndices, alignment, find_footprint
from mosaic_opt.passes.tpu.apply.lowering import Lowering, UnalignedAccess
from mosaic_opt.passes.tpu.apply.rounding import ceil_div, round_up
from mosaic_opt.passes.tpu.apply.runs import SublaneRun, run_attributes
from mosaic_opt.passes.tpu.apply.shifts import as_i32
from mosaic_opt.passes.tpu.apply.sources import MemoryPool, Source
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.apply.view_errors import no_tiling_error
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    dense_array,
    scalar_constant,
    scalar_op,
    vreg_type,
)

_UNBOUNDED = 1 << 30
"""Stands for the size of a dynamic dimension. It is beyond any memory, and fits in an i32."""


class _Extent(NamedTuple):
    """The indices `first + i * step` for `i` below `size`, less their run-time part."""

    first: int
    size: int
    step: int
    in_bounds: range = range(-_UNBOUNDED, _UNBOUNDED)


class AccessedMemory:
    """The block of memory under one load or store, viewed as a list of sublanes.

    The view has 128 columns, and `packing` rows to a sublane. The row of each new load or store is
    a constant, plus one run-time value that they all share.

    If a start is not known to be aligned, the block is a larger, aligned one that covers the
    access. Say that 8 rows are loaded at an unknown row `i`, from tiles of 8. Then the block is 16
    rows from `i // 8 * 8`, and `starts_in_cover` has `i % 8`, which the rule must still shift by.
    Near the end of the memref, the block starts earlier instead of reaching outside.
    """

    def __init__(self, ctx: Lowering, op: AnyOp, vector: ir.Value) -> None:
        """`vector` is the value that `op` loads or stores."""
        self._ctx, self._op = ctx, op.operation
        self.access = ctx.layouts.access(self._op)
        type, layout = ir.MemRefType(self.access.root.type), self.access.layout
        element = type.element_type
        if element_type(vector) != element or is_integer(element, 1):
            remedy = "keep masks in memory as i32"
            raise OpError(op, f"'{op.name}' cannot move {vector.type} to or from {type}; {remedy}")
        if layout is None or None in layout.strides or not layout.tiles:
            raise no_tiling_error(op, self.access.root)
        self._layout: TiledLayout = layout
        self._packing = 32 // bitwidth(element)
        self._element = str(element)
        moved_as = (
            "i16" if isinstance(element, ir.F16Type) else self._element
        )  # libtpu loads no f16.
        self.vreg_type = vreg_type(moved_as)
        """The type of the vregs that are loaded and stored."""
        self.starts_in_cover: dict[int, Node] = {}
        """For each dimension that had to be covered, how far into the block the access starts."""

        # Each dimension adds to these two, which together say where the block's first tile is.
        self._first_sublane = 0
        self._run_time_row: Node | None = None
        axes = tuple(self._locate(dim, size) for dim, size in enumerate(type.shape))
        self.footprint = find_footprint(layout, self._packing, axes)

        self._view = self._view_as_sublanes(type, moved_as)
        self._place = ctx.builder.place  # Loads are recorded later, but must read memory here.
        self._rows: dict[int, Node] = {}
        self._loads: dict[OpTemplate, dict[tuple[Node, ...], Node]] = {}

    def _view_as_sublanes(self, type: ir.MemRefType, element: str) -> Node:
        packing = self._packing
        extent = self._layout.extent([max(size, 1) for size in type.shape])
        rows = max(ceil_div(extent, LANES * packing), 1) * packing
        tiles = f"({packing},{LANES})({packing},1)" if packing > 1 else f"(1,{LANES})"
        space = "" if type.memory_space is None else f", {type.memory_space}"
        return self._ctx.builder.op(
            "tpu.reinterpret_cast",
            f"memref<{rows}x{LANES}x{element}, #tpu.tiled<{tiles},[1,1]>{space}>",
            self.access.root,
            operandSegmentSizes=dense_array([1, 0, 0, 0]),
        )

    def _locate(self, dim: int, size: int) -> AxisIndices:
        """Adds the first tile along a dimension to the address, and returns the indices from it."""
        first, count, step, in_bounds = self._split_off_run_time_start(dim, size)
        first_in_tile = first % self._layout.first_tile[dim]
        tile_start = first - first_in_tile
        self._first_sublane += self._layout.offset(dim, tile_start) // (LANES * self._packing)
        indices: Sequence[int]
        if step:
            indices = range(first_in_tile, first_in_tile + count * step, step)
        else:
            indices = (first_in_tile,) * count
        low = max(in_bounds.start - tile_start, first_in_tile)
        high = min(in_bounds.stop - tile_start, indices[-1] + 1)
        return AxisIndices(indices, range(low, high))

    def _split_off_run_time_start(self, dim: int, size: int) -> _Extent:
        """Adds what is known only at run time of a dimension's start to the address."""
        access, tile = self.access, self._layout.first_tile[dim]
        start, count, step = access.start[dim], access.shape[dim], access.steps[dim]
        if not start.varying:
            return _Extent(start.fixed, count, step, range(_padded_size(size, tile)))

        b, aligned = self._ctx.builder, alignment(self._layout, dim, self._packing)
        divisor = start.divisor
        if divisor % aligned == 0:
            index = self._sum(Start(0, start.varying))
            self._advance(
                dim, scalar_op(b, "divsi", index, aligned) if aligned > 1 else index, aligned
            )
            return _Extent(start.fixed, count, step)

        index = self._sum(start)
        if count == 1 and self._packing == 1 and dim == len(access.shape) - 2:
            # One row of words is whole sublanes, wherever in its tile it is.
            self._advance(dim, scalar_op(b, "remui", index, tile), 1)
            self._advance(dim, scalar_op(b, "divui", index, tile), tile)
            return _Extent(0, count, step)

        whole, span = _padded_size(size, aligned), (count - 1) * step + 1
        if span > whole:
            message = f"'{self._op.name}' spans {span} indices of dimension {dim}, which has {size}"
            raise OpError(self._op, f"{message}; it is out of bounds wherever it starts")
        cover = min(round_up((count - 1) * step + aligned, aligned), whole)
        steps = scalar_op(b, "divui", index, aligned)
        steps = scalar_op(b, "minsi", steps, (whole - cover) // aligned)
        self._advance(dim, steps, aligned)
        cover_start = scalar_op(b, "muli", steps, aligned)
        self.starts_in_cover[dim] = b.op("arith.subi", "i32", index, cover_start)
        is_never_aligned = len(start.varying) == 1 and is_never_a_multiple(
            start.varying[0], aligned
        )
        self._ctx.note_unaligned(
            UnalignedAccess(
                self._op, dim, needed=aligned, proven=divisor, may_be_aligned=not is_never_aligned
            )
        )
        return _Extent(0, cover, 1)

    def _sum(self, start: Start) -> Node:
        """Returns a start as an i32."""
        b = self._ctx.builder
        terms = [as_i32(b, value) for value in start.varying]
        fixed = scalar_constant(b, start.fixed)  # Even a 0 takes its turn among the constants.
        if start.fixed:
            terms.append(fixed)
        return reduce(partial(b.op, "arith.addi", "i32"), terms)

    def _advance(self, dim: int, times: Node, indices: int) -> None:
        """Moves the block along a dimension by `times` times that many indices."""
        b, rows = self._ctx.builder, self._layout.offset(dim, indices) // LANES
        term = times if rows == 1 else scalar_op(b, "muli", times, rows)
        if self._run_time_row is not None:
            term = b.op("arith.addi", "i32", self._run_time_row, term)
        self._run_time_row = term

    def address_operands(self, run: SublaneRun, shifts: Sequence[int]) -> list[list[Node]]:
        """Returns the memrefs, the rows and the columns for making a run at each of some shifts."""
        b, first = self._ctx.builder, self._first_sublane + run.first
        row_index = b.index if self._run_time_row is None else self._run_time_index
        rows = [row_index((first + shift) * self._packing) for shift in shifts]
        return [[self._view] * len(shifts), rows, [b.index(0)] * len(shifts)]

    def _run_time_index(self, fixed: int) -> Node:
        """Returns the run-time row plus a constant, as an index that is computed at the access."""
        if (index := self._rows.get(fixed)) is None:
            b, row = self._ctx.builder, self._run_time_row
            assert row is not None
            if fixed:
                add = b.template("arith.addi", ("i32",))
                row = b.record(add, [row, scalar_constant(b, fixed)], self._place)
            to_index = b.template("arith.index_cast", ("index",))
            index = self._rows[fixed] = b.record(to_index, [row], self._place)
        return index

    def load(self, run: SublaneRun, shifts: Sequence[int]) -> list[Node]:
        """Loads a run once for each shift, that many sublanes further on.

        Equal loads are shared only within this access, as a store may come before the next one.
        """
        b = self._ctx.builder
        template = b.template("tpu.load", (self.vreg_type,), run_attributes(run))
        loaded = self._loads.setdefault(template, {})
        addresses = list(zip(*self.address_operands(run, shifts), strict=True))
        new = [address for address in dict.fromkeys(addresses) if address not in loaded]
        loaded.update(zip(new, b.record_all(template, new, self._place), strict=True))
        return [loaded[address] for address in addresses]

    def contents(self) -> Vector:
        """Returns the block as a vector. Nothing is loaded until the vregs of some layout are."""
        pool = MemoryPool(
            count=len(self.footprint.touched),
            replication=Replication(),
            vregs=self._load_consecutive,
            price=self._ctx.target.costs.load,
            load=self.load,
        )
        source = Source(self.footprint.cells, (pool,))
        return Vector.from_sources(self._ctx.mover, [source], self._element)

    def _load_consecutive(self, numbers: Sequence[int]) -> list[Node]:
        """Loads sublanes `8n` to `8n + 7` for each number, less those that the access misses."""
        shifts = [number * SUBLANES for number in numbers]
        by_mask: dict[tuple[bool, ...], list[int]] = {}
        for shift, mask in zip(shifts, self.footprint.touched[list(numbers)].tolist(), strict=True):
            by_mask.setdefault(tuple(mask), []).append(shift)
        loads: dict[int, Node] = {}
        for mask, alike in by_mask.items():
            run = SublaneRun(first=0, stride=1, enabled=mask)
            loads.update(zip(alike, self.load(run, alike), strict=True))
        return [loads[shift] for shift in shifts]


def _padded_size(size: int, multiple: int) -> int:
    return _UNBOUNDED if ir.ShapedType.is_dynamic_size(size) else round_up(size, multiple)
