"""Loads and stores.

Memory is viewed as a list of sublanes. One load or store can pair any evenly spaced sublanes of
memory with any sublanes of a vreg. What has to move between lanes or inside words is the planner's.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tiled import TiledLayout
from mosaic_opt.layout.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.accesses import LOADS, STORES, Access, Start
from mosaic_opt.passes.apply import tables
from mosaic_opt.passes.apply.builder import FLAGS, Builder, number, select, splat, vreg_type
from mosaic_opt.passes.apply.lowering import Lowered, Lowering, lowers
from mosaic_opt.passes.apply.movement import arithmetic, as_i32, dynamic_slice, shifted
from mosaic_opt.passes.apply.vectors import PADDING, Vector, positions, spread
from mosaic_opt.passes.apply.views import untileable
from mosaic_opt.passes.ir_views import Kind, dense_array, is_vector, shape_of, width_of
from mosaic_opt.passes.vector_layouts import needed_layouts

_OWN = np.arange(SUBLANES)


class Run(NamedTuple):
    """The enabled sublanes `s` of a vreg, and the sublanes `first + s * stride` of memory."""

    first: int
    stride: int
    enabled: np.ndarray


def _runs(needed: list[list[int]], least_stride: int) -> Iterator[Run]:
    """Covers the pairs of a vreg's sublane and the sublanes of memory listed for it."""
    while any(needed):
        start = next(s for s, each in enumerate(needed) if each)
        address = needed[start][0]
        steps = (
            divmod(other - address, s - start)
            for s in range(start + 1, SUBLANES)
            for other in needed[s][:2]
        )
        strides = [1, *(stride for stride, rest in steps if not rest and stride >= least_stride)]
        covered = [
            np.array([address + (s - start) * stride in each for s, each in enumerate(needed)])
            for stride in strides
        ]
        best = int(np.argmax([each.sum() for each in covered]))
        run = Run(address - start * strides[best], strides[best], covered[best])
        for s in np.flatnonzero(run.enabled).tolist():
            needed[s].remove(run.first + s * run.stride)
        yield run


def _sum(b: Builder, start: Start) -> ir.Value:
    terms = [as_i32(b, each) for each in start.varying] + [number(b, start.fixed)] * bool(
        start.fixed
    )
    return reduce(lambda x, y: b.op("arith.addi", "i32", x, y), terms)


class Memory:
    """An access whose place within its sublanes is known. Only whole sublanes are added later."""

    def __init__(self, ctx: Lowering, access: Access, layout: TiledLayout) -> None:
        self.ctx, self.b, type = ctx, ctx.builder, ir.MemRefType(access.root.type)
        self.element = str(type.element_type)
        self.carrier = "i16" if self.element == "f16" else self.element  # libtpu loads no f16.
        self.packing = packing = 32 // width_of(self.element)
        self.size = size = LANES * packing
        limits = [each if each >= 0 else 1 << 30 for each in type.shape]
        self.base: ir.Value | None = None
        self.addresses, inside = np.zeros((), np.int64), np.ones((), np.bool_)
        for dim, (start, grid, step) in enumerate(
            zip(access.start, np.indices(access.shape, sparse=True), access.steps, strict=True)
        ):
            index = start.fixed + grid * step
            if not start.varying:
                inside = inside & (index >= 0) & (index < layout.padded(limits)[dim])
            else:
                unit = alignment(layout, dim, packing)
                if start.divisor % unit:  # One row of words, whose tile has to be found.
                    index = grid
                    row, tile = _sum(self.b, start), layout.first_tile[dim]
                    self._add(arithmetic(self.b, "remui", row, tile), layout.offset(dim, 1) // size)
                    self._add(
                        arithmetic(self.b, "divui", row, tile), layout.offset(dim, tile) // size
                    )
                else:
                    count = _sum(self.b, Start(0, start.varying))
                    self._add(
                        arithmetic(self.b, "divsi", count, unit) if unit > 1 else count,
                        layout.offset(dim, unit) // size,
                    )
            self.addresses = self.addresses + layout.offset(dim, index)
        # What lies outside memory can only be masked off or in code that never runs.
        lowest = int(self.addresses.min())
        self.shift = min(lowest // size, 0)
        self.addresses = np.where(inside, self.addresses - self.shift * size, PADDING)

        rows = max(-(-layout.extent([max(each, 1) for each in type.shape]) // size), 1) * packing
        tiles = f"({packing},{LANES})" + f"({packing},1)" * (packing > 1)
        space = f", {type.memory_space}" if type.memory_space is not None else ""
        self.view = self.b.op(
            "tpu.reinterpret_cast",
            f"memref<{rows}x{LANES}x{self.carrier}, #tpu.tiled<{tiles},[1,1]>{space}>",
            access.root,
            operandSegmentSizes=dense_array([1, 0, 0, 0]),
        )

    def _add(self, count: ir.Value, sublanes: int) -> None:
        term = arithmetic(self.b, "muli", count, sublanes) if sublanes != 1 else count
        self.base = term if self.base is None else self.b.op("arith.addi", "i32", self.base, term)

    def _place(self, run: Run) -> tuple[list[ir.Value], dict[str, str]]:
        b, first = self.b, run.first + self.shift
        if self.base is None:
            row = number(b, first * self.packing, "index")
        else:
            row = b.op(
                "arith.index_cast",
                "index",
                arithmetic(b, "muli", arithmetic(b, "addi", self.base, first), self.packing),
            )
        attributes = {
            "sublane_mask": dense_array(run.enabled.tolist(), "i1"),
            "sublane_stride": f"{run.stride} : i32",
        }
        return [self.view, row, number(b, 0, "index")], attributes

    def _load(self, run: Run) -> int:
        """The first cell of the loaded vreg."""
        operands, attributes = self._place(run)
        return (
            self.ctx.mover.add(
                self.b.effect("tpu.load", [vreg_type(self.carrier)], operands, **attributes)
            )
            * SUBLANES
            * self.size
        )

    def load(self, layout: VectorLayout, shape: tuple[int, ...]) -> Vector:
        wanted = spread(layout, self.addresses.reshape(shape)).reshape(-1, SUBLANES, self.size)
        sublane, within = divmod(wanted, self.size)
        lane, subelement = divmod(within, self.packing)
        cells = (_OWN[:, None] * self.packing + subelement) * LANES + lane
        for memory, own in zip(sublane, cells, strict=True):
            for run in _runs([np.unique(each[each >= 0]).tolist() for each in memory], 0):
                own[
                    (memory == (run.first + _OWN * run.stride)[:, None]) & run.enabled[:, None]
                ] += self._load(run)
        vregs = self.ctx.mover.gather(
            np.where(wanted < 0, PADDING, cells).reshape(len(cells), -1, LANES), layout.bitwidth
        )
        return Vector.in_vregs(
            self.ctx.mover,
            shape,
            self.element,
            layout,
            [self.b.cast(each, vreg_type(self.element)) for each in vregs],
        )

    def store(self, value: Vector, layout: VectorLayout, mask: Vector | None) -> None:
        b, packing, addresses = self.b, self.packing, self.addresses.reshape(-1)
        real = np.flatnonzero(addresses >= 0)
        sublane, within = divmod(addresses[real], self.size)
        sublanes, first, which = np.unique(sublane, return_index=True, return_inverse=True)
        elements = np.full((sublanes.size, packing, LANES), PADDING)
        elements[which, within % packing, within // packing] = real

        # Each sublane of memory is stored from the sublane that its first element is in.
        layout = replace(layout, offsets=(layout.offsets[0] or 0, layout.offsets[1] or 0))
        slots = positions(layout, value.shape).reshape(-1)[real[first]] // self.size
        needs: dict[int, list[list[int]]] = {}
        for slot, each in zip(slots.tolist(), sublanes.tolist(), strict=True):
            needs.setdefault(slot // SUBLANES, [[] for _ in _OWN])[slot % SUBLANES].append(each)
        runs = [run for needed in needs.values() for run in _runs(needed, 1)]
        if not runs:
            return
        rows = np.minimum(
            np.searchsorted(sublanes, [run.first + _OWN * run.stride for run in runs]),
            sublanes.size - 1,
        )
        taken = np.where(
            np.array([run.enabled for run in runs])[..., None, None], elements[rows], PADDING
        )

        def cells_of(vector: Vector) -> np.ndarray:
            return np.where(taken < 0, PADDING, vector.cells.reshape(-1)[taken])

        cells, words = cells_of(value), np.asarray((taken >= 0).any(2))
        for run, own, kept in zip(runs, cells, words[:, :, None] & (taken < 0), strict=True):
            if kept.any():  # A word is written whole, so its other subelements are read first.
                own[kept] = self._load(run) + np.flatnonzero(kept)
        vregs = value.gathered(cells.reshape(len(runs), -1, LANES))
        flags = (
            mask.gathered(cells_of(mask).reshape(len(runs), -1, LANES))
            if mask
            else [None] * len(runs)
        )
        for run, vreg, written, flag in zip(runs, vregs, words, flags, strict=True):
            masks = [flag] if flag is not None else []
            if (skipped := run.enabled[:, None] & ~written).any():
                masks.append(tables.mask(b, written, skipped))
            masks = [b.op("arith.andi", FLAGS, *masks)] if len(masks) > 1 else masks
            operands, attributes = self._place(run)
            b.effect(
                "tpu.store",
                [],
                [b.cast(vreg, vreg_type(self.carrier)), *operands, *masks],
                operandSegmentSizes=dense_array([1, 1, 2, len(masks)]),
                **attributes,
            )


def alignment(layout: TiledLayout, dim: int, packing: int) -> int:
    """The least step along a dimension that moves every element by the same whole sublanes."""
    tile, size = layout.first_tile[dim], LANES * packing
    is_minor = dim == len(layout.strides) - 1
    finest = min(tile, (LANES if len(layout.strides) > 1 else size) if is_minor else packing)
    step = layout.offset(dim, finest)
    return (
        finest if step % size == 0 and layout.offset(dim, tile) == step * (tile // finest) else tile
    )


def _covering(
    op: ir.Operation, ctx: Lowering, access: Access
) -> tuple[Access, TiledLayout, dict[int, ir.Value]]:
    """An aligned access around one that may not be, and how far inside it that one starts."""
    layout, type, b = access.layout, ir.MemRefType(access.root.type), ctx.builder
    if layout is None or None in layout.strides or not layout.tiles:
        raise untileable(op, access.root)
    packing, inside = 32 // width_of(str(type.element_type)), {}
    start, shape, steps = list(access.start), list(access.shape), list(access.steps)
    for dim, each in enumerate(access.start):
        unit, span = alignment(layout, dim, packing), (shape[dim] - 1) * steps[dim] + 1
        is_one_row = span == 1 and packing == 1 and dim == len(shape) - 2
        if not each.varying or each.divisor % unit == 0 or is_one_row:
            continue
        whole = -(-type.shape[dim] // unit) * unit if type.shape[dim] >= 0 else 1 << 30
        shape[dim], steps[dim] = min(-(-(span + unit - 1) // unit) * unit, whole), 1
        index = _sum(b, each)
        first = arithmetic(
            b, "minsi", arithmetic(b, "divui", index, unit), (whole - shape[dim]) // unit
        )
        first = arithmetic(b, "muli", first, unit)
        start[dim], inside[dim] = Start(0, (first,)), b.op("arith.subi", "i32", index, first)
    return Access(access.root, tuple(start), tuple(shape), tuple(steps)), layout, inside


def _check_element(op: ir.Operation, vector: ir.Value, access: Access) -> None:
    if (
        Kind.of(vector).element != str(ir.MemRefType(access.root.type).element_type)
        or Kind.of(vector).element == "i1"
    ):
        raise OpError(
            op,
            f"'{op.name}' cannot move {vector.type} to or from {access.root.type}; "
            "keep masks in memory as i32",
        )


@lowers(*LOADS)
def load(op: ir.Operation, ctx: Lowering) -> Lowered:
    """A mask only makes positions undefined, so it can be ignored."""
    access = Access.of(op)
    _check_element(op, op.result, access)
    cover, layout, inside = _covering(op, ctx, access)
    memory = Memory(ctx, cover, layout)
    if not inside:
        return memory.load(ctx.layout(op.result), shape_of(op.result))
    vector = memory.load(
        VectorLayout.native(Kind.of(op.result).width, len(cover.shape)), cover.shape
    )
    for dim, start in inside.items():
        size, step = access.shape[dim], access.steps[dim]
        vector = dynamic_slice(ctx, vector, dim, start, (size - 1) * step + 1)
        vector = vector.with_cells(vector.cells.take(np.arange(size) * step, dim))
    return vector.reshaped(shape_of(op.result))


@lowers(*STORES)
def store(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    access, value, last = Access.of(op), ctx[op.operands[0]], op.operands[-1]
    _check_element(op, op.operands[0], access)
    mask = ctx[last].as_words().from_words("i1") if is_vector(last) else None
    cover, layout, inside = _covering(op, ctx, access)
    memory, own = Memory(ctx, cover, layout), needed_layouts(op)[0]
    if inside or own is None:
        value, mask = _in_cover(ctx, value, mask, access, cover, inside)
        own = VectorLayout.native(value.width, len(cover.shape))
        if value.width < 32:  # Stores are masked by words.
            words = VectorLayout.native(32, len(cover.shape))
            choices = (
                mask.vregs(words),
                value.as_words().vregs(words),
                memory.load(own, cover.shape).as_words().vregs(words),
            )
            merged = [select(ctx.builder, *each) for each in zip(*choices, strict=True)]
            value, mask = (
                Vector.in_vregs(ctx.mover, cover.shape, "i32", words, merged).from_words(
                    value.element
                ),
                None,
            )
    memory.store(value, own, mask)
    return []


def _in_cover(
    ctx: Lowering,
    value: Vector,
    mask: Vector | None,
    access: Access,
    cover: Access,
    inside: dict[int, ir.Value],
) -> tuple[Vector, Vector]:
    """Moves a value to its place in the covering block, with a mask of that place."""
    flags = (
        mask.as_words()
        if mask
        else Vector.uniform(ctx.mover, value.shape, "i32", splat(ctx.builder, -1))
    )
    where = tuple(
        slice(0, (size - 1) * step + 1, step) if dim in inside else slice(None)
        for dim, (size, step) in enumerate(zip(access.shape, access.steps, strict=True))
    )
    moved = []
    for vector, filler in (value.as_words(), PADDING), (flags, ctx.mover.zero_cell(32)):
        cells = np.full(cover.shape, filler)
        cells[where] = vector.cells.reshape(access.shape)
        vector = vector.with_cells(cells)
        for dim, start in inside.items():
            vector = shifted(ctx, vector, dim, start, cover.shape[dim], filler)
            vector = vector.with_cells(vector.cells.take(range(cover.shape[dim]), dim))
        moved.append(vector)
    return moved[0].from_words(value.element), moved[1].from_words("i1")
