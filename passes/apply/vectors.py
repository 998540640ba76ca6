"""Logical vectors during lowering: each element is some position of some vreg.

An op that only moves elements rearranges that map with numpy, and emits nothing. The planner runs
when an op needs the vregs of a layout, so a chain of moves costs one plan.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from mosaic_opt.layout.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.apply.builder import WORDS, Builder, select, splat, vreg_type
from mosaic_opt.passes.apply.mover import Mover
from mosaic_opt.passes.apply.planner import Traits
from mosaic_opt.passes.ir_views import Shape, width_of

PADDING = -1


def positions(layout: VectorLayout, shape: Shape, every_copy: bool = False) -> np.ndarray:
    """Each element's flat position in the rows of the layout's vregs, over the implicit shape.

    Along a replicated dimension that is the first copy, or with `every_copy` all in the window.
    """
    *leading, down, across = layout.vreg_grid(shape)
    size, (height, width), tile = SUBLANES * LANES * layout.packing, layout.window, layout.tiling[1]
    row, column = (
        offset + np.arange(count)
        if offset is not None
        else np.arange(window)
        if every_copy
        else np.zeros(count, np.int64)
        for offset, count, window in zip(
            layout.offsets, layout.with_implicit(shape, 1)[-2:], layout.window, strict=True
        )
    )
    rows = row // height * across * size + row % height * tile
    columns = column // width * size + column % width // tile * height * tile + column % tile
    first = np.arange(math.prod(leading)).reshape(*leading, 1, 1) * (down * across * size)
    return first + rows[:, None] + columns


def spread(layout: VectorLayout, values: np.ndarray, padding: int = PADDING) -> np.ndarray:
    """Lays out an array of the vector's shape: for each vreg, its rows and lanes."""
    where = positions(layout, values.shape, every_copy=True)
    full = values.reshape(layout.with_implicit(values.shape, 1))
    full = full[..., *(slice(1 if offset is None else None) for offset in layout.offsets)]
    result = np.full(
        (math.prod(layout.vreg_grid(values.shape)), SUBLANES * layout.packing, LANES),
        padding,
        np.int64,
    )
    result.reshape(-1)[where] = full
    return result


class Vector:
    """Immutable. `cells` numbers positions among all the vregs that the mover has been shown."""

    def __init__(self, mover: Mover, shape: Shape, element: str, width: int = 0) -> None:
        self.mover, self.shape, self.element = mover, shape, element
        self.width = width or width_of(element)
        self._depth = len(mover.builder.scopes)
        self._is_uniform = False
        self._known: dict[VectorLayout, list[ir.Value]] = {}

    @classmethod
    def in_vregs(
        cls, mover: Mover, shape: Shape, element: str, layout: VectorLayout, vregs: list[ir.Value]
    ) -> "Vector":
        vector = cls(mover, shape, element, layout.bitwidth)
        vector._known[layout] = vregs
        return vector

    @classmethod
    def uniform(cls, mover: Mover, shape: Shape, element: str, vreg: ir.Value) -> "Vector":
        layout = replace(VectorLayout.native(width_of(element), len(shape)), offsets=(None, None))
        vector = cls.in_vregs(
            mover, shape, element, layout, [vreg] * math.prod(layout.vreg_grid(shape))
        )
        vector._is_uniform = True
        return vector

    def with_cells(self, cells: np.ndarray, element: str = "") -> "Vector":
        vector = Vector(
            self.mover, cells.shape, element or self.element, 0 if element else self.width
        )
        vector.cells = cells
        return vector

    def moved(self, arrange: Callable[[np.ndarray], np.ndarray]) -> "Vector":
        return self.with_cells(np.asarray(arrange(self.cells)))

    def reshaped(self, shape: Shape) -> "Vector":
        return self if shape == self.shape else self.moved(lambda cells: cells.reshape(shape))

    def padded(self, shape: Shape, cell: int = PADDING) -> "Vector":
        widths = [(0, new - old) for old, new in zip(self.shape, shape, strict=True)]
        return (
            self
            if shape == self.shape
            else self.moved(lambda cells: np.pad(cells, widths, constant_values=cell))
        )

    @cached_property
    def cells(self) -> np.ndarray:
        (layout, vregs), b = next(iter(self._known.items())), self.mover.builder
        is_native = layout.tiling == VectorLayout.native(layout.bitwidth).tiling
        rows, lanes = (
            offset is None and (is_native or layout.offsets == (None, None))
            for offset in layout.offsets
        )
        with b.in_scope(self._depth):
            vregs = (
                [self._as_integers(b, each) for each in vregs] if self.element == "i1" else vregs
            )
        first = self.mover.add(vregs, Traits(rows, lanes, self.width if rows else 0))
        base: int = first * SUBLANES * LANES * layout.packing
        return np.reshape(positions(layout, self.shape) + base, self.shape)

    def _as_integers(self, b: Builder, mask: ir.Value) -> ir.Value:
        """Masks cannot be moved, so they travel as all ones or all zeros."""
        type = vreg_type(f"i{self.width}")
        words: ir.Value = select(
            b, mask, b.cast(splat(b, -1), type), b.cast(splat(b, 0), type), type
        )
        self.mover.masks[words] = mask
        return words

    def gathered(self, patterns: np.ndarray) -> list[ir.Value]:
        """A vreg for each pattern of this vector's cells."""
        b, vregs = self.mover.builder, self.mover.gather(patterns, self.width)
        if self.element != "i1":
            return [b.cast(each, vreg_type(self.element)) for each in vregs]
        type, flags = vreg_type(f"i{self.width}"), vreg_type("i1", self.width)
        unmoved = (self.mover.masks.get(b.cast(each, type)) for each in vregs)
        return [
            mask
            or b.op(
                "arith.cmpi", flags, b.cast(each, type), b.cast(splat(b, 0), type), predicate="1"
            )
            for each, mask in zip(vregs, unmoved, strict=True)
        ]

    def vregs(self, layout: VectorLayout) -> list[ir.Value]:
        """In row-major order. They are made where the vector was, outside any loop that uses it."""
        if layout.bitwidth != self.width:
            return self._mask_of_width(layout).vregs(layout)
        if self._is_uniform:
            return next(iter(self._known.values()))[:1] * math.prod(layout.vreg_grid(self.shape))
        if layout not in self._known:
            general = next((each for each in self._known if each.generalizes(layout)), None)
            if general is not None:
                grid = np.arange(len(self._known[general])).reshape(general.vreg_grid(self.shape))
                reused = np.broadcast_to(grid, layout.vreg_grid(self.shape)).ravel().tolist()
                self._known[layout] = [self._known[general][i] for i in reused]
            else:
                with self.mover.builder.in_scope(self._depth):
                    self._known[layout] = self.gathered(spread(layout, self.cells))
        return self._known[layout]

    def widened(self, element: str, unsigned: bool = False, extends: bool = True) -> "Vector":
        """Converts to a 32-bit type, by unpacking each vreg that holds some of the elements."""
        packing, b, size = 32 // self.width, self.mover.builder, SUBLANES * LANES
        slot, within = divmod(self.cells, size)
        used = np.unique(slot[slot >= 0])
        numbers = []
        for number, index in (divmod(each, packing) for each in used.tolist()):
            vreg, traits = self.mover.source(number)
            repeats = traits.same_sublanes and traits.same_subelements == self.width
            attributes = {
                "index": f"{0 if repeats else index} : i32",
                "pack_format": "#tpu.pack_format<compressed>",
                "integer_extended": str(extends).lower(),
            }
            wide = b.op(
                "tpu.unpack_subelements",
                vreg_type(element),
                b.cast(vreg, vreg_type(self.element)),
                **attributes,
            )
            if unsigned:
                wide = b.op("arith.andi", WORDS, wide, splat(b, (1 << self.width) - 1))
            numbers.append(self.mover.add([wide], Traits(repeats, traits.same_lanes)))
        cells = (
            np.array(numbers or [0])[np.minimum(np.searchsorted(used, slot), max(used.size - 1, 0))]
            * size
            + within
        )
        return self.with_cells(np.where(slot < 0, PADDING, cells), element)

    def narrowed(self, element: str, layout: VectorLayout) -> "Vector":
        vregs = self.mover.gather(spread(layout, self.cells), 32, packs=element)
        return Vector.in_vregs(self.mover, self.shape, element, layout, vregs)

    def as_words(self) -> "Vector":
        """Each element's bits in the low bits of a word of its own."""
        integers = self.with_cells(self.cells, f"i{self.width}")
        return (
            integers if self.width == 32 else integers.widened("i32", extends=self.element == "i1")
        )

    def from_words(self, element: str, width: int = 0) -> "Vector":
        """The inverse of `as_words`."""
        width = width or width_of(element)
        narrow = (
            self
            if width == 32
            else self.narrowed(f"i{width}", VectorLayout.native(width, len(self.shape)))
        )
        vector = Vector(self.mover, self.shape, element, width)
        vector.cells = narrow.cells
        return vector

    def as_mask(self) -> "Vector":
        """Of integers that are all ones or all zeros."""
        mask = Vector(self.mover, self.shape, "i1", self.width)
        mask.cells = self.cells
        return mask

    def _mask_of_width(self, layout: VectorLayout) -> "Vector":
        return self.as_words().from_words("i1", layout.bitwidth)
