"""Views that start or end inside a tile.

A copy moves whole tiles, but they need not be those of its buffer. If the sublanes of a view are
evenly spaced, then the same memory with lower tiles and other strides has the view in whole tiles.
"""

import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import Access, Start, kept_dims
from mosaic_opt.passes.tpu.ir_views import Kind, Shape, shape_of, width_of
from mosaic_opt.passes.tpu.legalize.rewriter import OpWriter
from mosaic_opt.passes.tpu.memref_layouts import tiles_of_height, with_layout

_WORD = Kind(None, "i32")


class _Span(NamedTuple):
    """What a view takes of one dimension of tiled memory."""

    layout: TiledLayout
    dim: int
    start: Start
    size: int
    whole: int

    @property
    def tile(self) -> int:
        return self.layout.first_tile[self.dim]

    @property
    def firsts(self) -> np.ndarray:
        """Where it may start. At run time, the first tile stands for all."""
        if not self.start.varying:
            return np.array([self.start.fixed])
        step = math.gcd(self.start.divisor, self.tile)
        return np.arange(self.start.fixed % step, min(self.tile, self.whole - self.size + 1), step)

    def offsets(self, count: int) -> np.ndarray:
        """A row for each start."""
        return np.asarray(self.layout.offset(self.dim, self.firsts[:, None] + np.arange(count)))

    @property
    def pitch(self) -> int:
        """What each index inside a tile adds to the address of a start."""
        return int(self.offsets(1)[-1, 0]) // max(int(self.firsts[-1]), 1)

    def starts_on(self, sublane: int) -> bool:
        if not len(offsets := self.offsets(1)[:, 0]) or (offsets % sublane).any():
            return False
        return not self.start.varying or bool((offsets == self.firsts * self.pitch).all())

    def stride(self, tiles: tuple[Shape, ...], rank: int, dim: int) -> int | None:
        """That with which a dimension in these tiles finds the same elements, if there is one."""
        tile = TiledLayout(tiles, (1,) * rank).first_tile[dim]
        padded, room = -(-self.size // tile) * tile, -(-self.whole // self.tile) * self.tile
        is_last = not self.start.varying and self.start.fixed + self.size == self.whole
        if padded > self.size and not (is_last and self.start.fixed + padded <= room):
            return None
        count = min(padded, 2 * max(self.tile, tile))
        offsets = self.offsets(max(count, tile + 1))
        offsets -= offsets[:, :1]
        stride = max(int(offsets[0, tile]) // math.prod(tiles[0]), 1)
        found = TiledLayout(tiles, (stride,) * rank).offset(dim, np.arange(count))
        return stride if (offsets[:, :count] == found).all() else None

    def terms(self, b: OpWriter) -> Iterator[ir.Value]:
        """What a start that is known only at run time adds to the address."""
        parts = [
            *self.start.varying,
            *[b.constant(_WORD, self.start.fixed)] * bool(self.start.fixed),
        ]
        index, tile_size = _sum(b, parts), self.layout.offset(self.dim, self.tile)
        if self.tile > 1 and self.pitch:
            inside = b.with_constant("arith.remui", index, self.tile)
            yield b.with_constant("arith.muli", inside, self.pitch)
        tiles = b.with_constant("arith.divui", index, self.tile) if self.tile > 1 else index
        yield b.with_constant("arith.muli", tiles, tile_size)


def _sum(b: OpWriter, terms: list[ir.Value]) -> ir.Value:
    return reduce(partial(b.same, "arith.addi"), terms)


def retiled(view: ir.Operation) -> ir.Value | None:
    """The result of a chain of slices and squeezes, in the highest tiles that it fills."""
    type, shape = ir.MemRefType(view.result.type), shape_of(view.result)
    access = Access.within(view.result, [Start()] * len(shape), [*shape], [1] * len(shape))
    layout, root = access.layout, ir.MemRefType(access.root.type)
    if layout is None or min((*shape, *root.shape), default=0) < 1 or not shape:
        return None
    if root.memory_space != type.memory_space or layout.extent(root.shape) >= 1 << 31:
        return None  # The offset is an i32.
    packing = 32 // width_of(str(type.element_type))
    spans = [
        _Span(layout, dim, *each)
        for dim, each in enumerate(zip(access.start, access.shape, root.shape, strict=True))
    ]
    if not all(each.starts_on(LANES * packing) for each in spans):
        return None
    kept = [spans[dim] for dim in kept_dims(access.shape, shape)]
    for height in (packing << n for n in (3, 2, 1, 0)):
        tiles = tiles_of_height(height, len(shape), packing)
        strides = tuple(each.stride(tiles, len(shape), dim) for dim, each in enumerate(kept))
        if None not in strides:
            new = with_layout(type, TiledLayout(tiles, strides))
            return _reinterpreted(OpWriter(view), access.root, spans, new, LANES * packing)
    return None


def _reinterpreted(
    b: OpWriter, root: ir.Value, spans: list[_Span], type: ir.MemRefType, sublane: int
) -> ir.Value:
    fixed = sum(int(each.offsets(1)[0, 0]) for each in spans if not each.start.varying)
    terms = [term for each in spans if each.start.varying for term in each.terms(b)]
    offset = _sum(b, [*terms, *[b.constant(_WORD, fixed)] * bool(fixed or not terms)])
    if terms:
        offset = b.op("tpu.assume_multiple", _WORD, offset, multiple=f"{sublane} : i32")
    segments = ir.DenseI32ArrayAttr.get([1, 1, 0, 0])
    cast = b.create(
        "tpu.reinterpret_cast", [type], [root, offset], {"operandSegmentSizes": segments}
    )
    return cast.result
