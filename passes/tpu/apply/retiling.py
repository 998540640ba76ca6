"""Gives whole tiles to a view that starts or ends inside a tile of its buffer.

A copy moves whole tiles, but they need not be those of its buffer. Take row 3 of a 16x256 buffer of
f32, in tiles of 8x128. Its two halves are sublanes 3 and 11 of the memory. That is also a 1x256
memref that starts at sublane 3, and has tiles of 1x128 that lie 8 such tiles apart. So the view can
be replaced by a `tpu.reinterpret_cast` to that type, of which it is the whole.

This works whenever the view's sublanes are evenly spaced along each dimension.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.ir import Shape, shape_of
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute, integer_type
from mosaic_opt.passes.tpu.accesses import Access, Start, kept_dims
from mosaic_opt.passes.tpu.apply.rounding import round_up
from mosaic_opt.passes.tpu.memref_layouts import tiles_of_height, with_layout

_TILE_SUBLANES = (8, 4, 2, 1)
"""The heights of tile to try. The highest makes for the fewest pieces to copy."""
_MAX_ELEMENTS = 1 << 31
"""The offset of a `tpu.reinterpret_cast` is an i32."""


class _Span(NamedTuple):
    """What a view takes of one dimension of a tiled buffer. Addresses are in elements."""

    layout: TiledLayout
    dim: int
    start: Start
    size: int
    whole: int
    """The size of the buffer in this dimension."""

    @property
    def tile(self) -> int:
        return self.layout.first_tile[self.dim]

    @property
    def possible_starts(self) -> np.ndarray:
        """The indices that it may start at. For a run-time start, the first tile stands for all."""
        if not self.start.varying:
            return np.array([self.start.fixed])
        step = math.gcd(self.start.divisor, self.tile)
        end = min(self.tile, self.whole - self.size + 1)
        return np.arange(self.start.fixed % step, end, step)

    def addresses(self, count: int) -> np.ndarray:
        """Returns what `count` indices from each possible start add: `[starts, count]`."""
        indices = self.possible_starts[:, None] + np.arange(count)
        return np.asarray(self.layout.offset(self.dim, indices))

    @property
    def start_addresses(self) -> np.ndarray:
        return self.addresses(1)[:, 0]

    @property
    def pitch(self) -> int:
        """What a start's address gains for each index inside its tile, if that is one number."""
        return int(self.start_addresses[-1]) // max(int(self.possible_starts[-1]), 1)

    def starts_on_sublanes(self, sublane_size: int) -> bool:
        """Says whether each possible start begins a sublane, at an address that we can compute."""
        addresses = self.start_addresses
        if not len(addresses) or (addresses % sublane_size).any():
            return False
        if not self.start.varying:
            return True
        return bool((addresses == self.possible_starts * self.pitch).all())

    def stride_in(self, tiles: tuple[Shape, ...], rank: int, dim: int) -> int | None:
        """Returns the stride that makes `dim` of a memref in other tiles this span, if one does."""
        new_tile = TiledLayout(tiles, (1,) * rank).first_tile[dim]
        padded = round_up(self.size, new_tile)
        if padded > self.size and not self._may_grow_to(padded):
            return None
        # The first tile's neighbour gives the stride. Both tilings repeat, so two tiles prove it.
        count = min(padded, 2 * max(self.tile, new_tile))
        addresses = self.addresses(max(count, new_tile + 1))
        addresses -= addresses[:, :1]
        stride = max(int(addresses[0, new_tile]) // math.prod(tiles[0]), 1)
        new_addresses = TiledLayout(tiles, (stride,) * rank).offset(dim, np.arange(count))
        return stride if (addresses[:, :count] == new_addresses).all() else None

    def _may_grow_to(self, size: int) -> bool:
        """Says whether a copy of `size` indices would take in nothing more than padding."""
        first = self.start.fixed
        is_last = not self.start.varying and first + self.size == self.whole
        return is_last and first + size <= round_up(self.whole, self.tile)

    def write_address(self, w: OpWriter) -> list[ir.Value]:
        """Writes the terms that a run-time start adds: for its place in a tile, and the tile's."""
        parts = list(self.start.varying)
        if self.start.fixed:
            parts.append(w.constant(integer_type(32), self.start.fixed))
        index, terms = _write_sum(w, parts), []
        if self.tile > 1 and self.pitch:
            inside = w.with_constant("arith.remui", index, self.tile)
            terms.append(w.with_constant("arith.muli", inside, self.pitch))
        tiles = w.with_constant("arith.divui", index, self.tile) if self.tile > 1 else index
        terms.append(w.with_constant("arith.muli", tiles, self.layout.offset(self.dim, self.tile)))
        return terms


def retile(view: ir.Operation) -> ir.Value | None:
    """Returns the result of a chain of slices and squeezes in the highest tiles that it fills.

    It returns None, and writes nothing, if there are no such tiles or a size is dynamic.
    """
    type, shape = ir.MemRefType(view.result.type), shape_of(view.result)
    rank = len(shape)
    access = Access.within(view.result, [Start()] * rank, [*shape], [1] * rank)
    layout, buffer = access.layout, ir.MemRefType(access.root.type)
    if layout is None or not rank or min(*shape, *buffer.shape) < 1:
        return None
    if buffer.memory_space != type.memory_space or layout.extent(buffer.shape) >= _MAX_ELEMENTS:
        return None

    packing = 32 // bitwidth(type.element_type)
    extents = zip(access.start, access.shape, buffer.shape, strict=True)
    spans = [_Span(layout, dim, *extent) for dim, extent in enumerate(extents)]
    if not all(span.starts_on_sublanes(LANES * packing) for span in spans):
        return None
    kept = [spans[dim] for dim in kept_dims(access.shape, shape)]
    for sublanes in _TILE_SUBLANES:
        tiles = tiles_of_height(sublanes * packing, rank, packing)
        strides = tuple(span.stride_in(tiles, rank, dim) for dim, span in enumerate(kept))
        if None not in strides:
            w = OpWriter(view)
            return w.op(
                "tpu.reinterpret_cast",
                with_layout(type, TiledLayout(tiles, strides)),
                access.root,
                _write_offset(w, spans, LANES * packing),
                operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 1, 0, 0]),
            )
    return None


def _write_offset(w: OpWriter, spans: list[_Span], sublane_size: int) -> ir.Value:
    """Writes the address of the view's first element."""
    i32 = integer_type(32)
    fixed = sum(int(span.start_addresses[0]) for span in spans if not span.start.varying)
    terms = [term for span in spans if span.start.varying for term in span.write_address(w)]
    if not terms:
        return w.constant(i32, fixed)
    if fixed:
        terms.append(w.constant(i32, fixed))
    multiple = integer_attribute(sublane_size, 32)
    return w.op("tpu.assume_multiple", i32, _write_sum(w, terms), multiple=multiple)


def _write_sum(w: OpWriter, terms: list[ir.Value]) -> ir.Value:
    return reduce(partial(w.same, "arith.addi"), terms)
