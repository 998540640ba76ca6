"""Logical vectors during lowering: each element is at some position of some vreg, or of memory.

An op that only moves elements changes that map, and records nothing. The planner runs when an op
needs the vregs of a layout, so a chain of moves costs one plan.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mosaic_opt.core.ir import Shape
from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import PADDING, Stamp
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.apply.mover import Mover
from mosaic_opt.passes.tpu.apply.packing import unpack_pool
from mosaic_opt.passes.tpu.apply.predicates import NOT_EQUAL
from mosaic_opt.passes.tpu.apply.sources import Source, VregPool, concatenate_sources
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import splat, vreg_type, width_of

MASK = "i1"
"""The element type of a mask."""

# These three bound the time that a long chain of moves takes to lower.
_MAX_SOURCES = 4
"""A vector drops any further sources."""
_MAX_POOLS = 32
"""A vector with more pools goes into vregs before it is concatenated again."""
_MAX_DEPTH = 12
"""A vector whose pools are deeper goes into vregs before another pool is put on top."""


class Vector:
    """The value of a logical vector, and the ways to get it into vregs.

    It starts either from the vregs of one layout, or from `sources`. It may have several of those,
    such as before and after the transpose unit. They all give the same elements, and whichever is
    cheapest for the layout that is asked for is used. The last source never waits to be packed.

    Its shape, type and elements never change: every move returns a new vector. Two things are
    filled in on demand: the vregs of each layout that is asked for, and the source of a vector that
    started from vregs.

    Masks cannot be moved or packed, so a mask's sources hold integers of all ones or all zeros. Its
    `width` is that of those integers.
    """

    def __init__(self, mover: Mover, shape: Shape, element: str, width: int) -> None:
        """Use `in_vregs`, `uniform` or `from_sources`, which also say where the elements are."""
        self.mover = mover
        self.shape = shape
        self.element = element
        self.width = width
        self._scope = mover.builder.scope
        self._origin = mover.builder.origin
        self._is_uniform = False
        self._sources: list[Source] = []
        self._vregs: dict[VectorLayout, list[Node]] = {}

    @classmethod
    def in_vregs(
        cls, mover: Mover, shape: Shape, element: str, layout: VectorLayout, vregs: list[Node]
    ) -> "Vector":
        """Returns the vector that these vregs hold. They are `layout.vreg_grid`, row by row."""
        vector = cls(mover, shape, element, layout.bitwidth)
        vector._vregs[layout] = vregs
        return vector

    @classmethod
    def uniform(cls, mover: Mover, shape: Shape, element: str, vreg: Node) -> "Vector":
        """Returns a vector of the one element that fills `vreg`, which serves for every layout."""
        layout = replace(VectorLayout.native(width_of(element), len(shape)), offsets=(None, None))
        vector = cls.in_vregs(mover, shape, element, layout, [vreg] * layout.vreg_count(shape))
        vector._is_uniform = True
        return vector

    @classmethod
    def from_sources(
        cls, mover: Mover, sources: Sequence[Source], element: str, width: int | None = None
    ) -> "Vector":
        """Returns the vector that each source gives. Only a mask needs to be told its `width`."""
        *preferred, last = sources
        vector = cls(mover, sources[0].cells.shape, element, width or width_of(element))
        vector._sources = [*preferred[: _MAX_SOURCES - 1], last]
        return vector

    @property
    def is_mask(self) -> bool:
        return self.element == MASK

    @property
    def native_layout(self) -> VectorLayout:
        return VectorLayout.native(self.width, len(self.shape))

    def at_definition(self) -> AbstractContextManager[None]:
        """Records ops in the block that defines this vector, and charges them to its op.

        That keeps them out of any loop that only uses the vector.
        """
        return self.mover.builder.in_scope(self._scope, self._origin)

    def charge_to_current_op(self) -> "Vector":
        """Returns a twin whose vregs get the location of the op that is now being lowered.

        The two share the vregs that either makes.
        """
        twin = copy.copy(self)
        twin._origin = self.mover.builder.origin
        return twin

    # From sources to vregs.

    def vregs(self, layout: VectorLayout) -> list[Node]:
        """Returns the vregs of a layout, row by row. The first call for it records their ops."""
        if (vregs := self._vregs.get(layout)) is None:
            with self.at_definition():
                vregs = self._vregs[layout] = self._make_vregs(layout)
        return vregs

    def _make_vregs(self, layout: VectorLayout) -> list[Node]:
        if layout.bitwidth != self.width:  # Only a mask is asked for at another width.
            return self.to_words().truncate_words(MASK, layout.bitwidth).vregs(layout)
        count = layout.vreg_count(self.shape)
        if self._is_uniform:
            return next(iter(self._vregs.values()))[:1] * count
        for known, vregs in self._vregs.items():
            if known.generalizes(layout):  # Its vregs repeat along the axes that it replicates.
                numbers = np.arange(len(vregs)).reshape(known.vreg_grid(self.shape))
                numbers = np.broadcast_to(numbers, layout.vreg_grid(self.shape))
                return [vregs[number] for number in numbers.ravel().tolist()]
        return self.gather(
            lambda source: source.cells.patterns(layout, source.sublane_size(self.width)), count
        )

    def gather(self, stamps_for: Callable[[Source], list[Stamp]], count: int) -> list[Node]:
        """Makes `count` vregs in the cheapest way, given their stamps over each source."""
        alternatives = (
            alternative
            for source in self.sources
            for alternative in self.mover.alternatives(source, stamps_for(source))
        )
        good_enough = self.sources[0].price * count
        return self._restore_type(self.mover.builder.cheapest(alternatives, good_enough))

    def _restore_type(self, vregs: list[Node]) -> list[Node]:
        """Turns vregs that have this vector's bits into vregs of its type."""
        b = self.mover.builder
        if not self.is_mask:
            return b.cast_all(vregs, vreg_type(self.element))
        type = vreg_type(f"i{self.width}")
        integers = b.cast_all(vregs, type)
        zeros = [b.cast(splat(b, 0), type)] * len(integers)
        compare = b.template(
            "arith.cmpi", (vreg_type(MASK, self.width),), (("predicate", NOT_EQUAL),)
        )
        return self.mover.original_masks(integers, otherwise=b.map(compare, integers, zeros))

    def movable_vregs(self, layout: VectorLayout) -> list[Node]:
        """Returns `vregs(layout)`, but a mask's as integers of all ones or all zeros."""
        vregs, b = self.vregs(layout), self.mover.builder
        if not self.is_mask:
            return vregs
        type = vreg_type(f"i{layout.bitwidth}")
        ones = [b.cast(splat(b, -1), type)] * len(vregs)
        zeros = [b.cast(splat(b, 0), type)] * len(vregs)
        with self.at_definition():
            integers = b.map(b.template("arith.select", (type,)), vregs, ones, zeros)
        self.mover.remember_masks(integers, vregs)
        return integers

    # From vregs to sources.

    @property
    def sources(self) -> list[Source]:
        """The ways to get the elements, the likely cheapest first. There is at least one."""
        if not self._sources:
            self._sources = [self._source_of_first_vregs()]
        return self._sources

    def _source_of_first_vregs(self) -> Source:
        layout, vregs = next(iter(self._vregs.items()))
        if not self._is_uniform or self.is_mask:
            return self.source_through(layout)
        pool = self.mover.constant_pool(vregs[0], _replication(layout))
        return Source(Cells.from_strides(self.shape, (0,) * len(self.shape)), (pool,))

    def source_through(self, layout: VectorLayout) -> Source:
        """Returns the source whose one pool is this vector's vregs in a layout, made on demand."""
        if self._depth > _MAX_DEPTH:
            self.vregs(layout)
        all_vregs = cache(partial(self.movable_vregs, layout))
        pool = VregPool(
            count=layout.vreg_count(self.shape),
            replication=_replication(layout),
            vregs=lambda numbers: list(map(all_vregs().__getitem__, numbers)),
            depth=0 if layout in self._vregs else self._depth + 1,
        )
        return Source(Cells.in_layout(layout, self.shape), (pool,))

    @property
    def _depth(self) -> int:
        """The depth of the deepest pool. It is 0 for a vector that started from vregs."""
        return max((pool.depth for source in self._sources for pool in source.pools), default=0)

    # Moves. They record no ops.

    def move(self, arrange: Callable[[Cells], Cells]) -> "Vector":
        """Returns the vector whose map is `arrange` of this one's, in every source."""
        sources = [source.move(arrange) for source in self.sources]
        return Vector.from_sources(self.mover, sources, self.element, self.width)

    def reshape(self, shape: Shape) -> "Vector":
        return self if shape == self.shape else self.move(lambda cells: cells.reshape(shape))

    def take(self, axis: int, indices: Sequence[int]) -> "Vector":
        """Picks along an axis. `indices`, a range or a tuple, may hold `PADDING` and `ZERO`."""
        if indices == range(self.shape[axis]):
            return self
        return self.move(lambda cells: cells.take(axis, indices))

    def pad_to_multiple(self, axis: int, multiple: int, filler: int = PADDING) -> "Vector":
        """Lengthens an axis at its end, with `PADDING` or `ZERO`."""
        size = self.shape[axis]
        missing = -size % multiple
        return self.take(axis, (*range(size), *[filler] * missing)) if missing else self

    def permute(self, order: Sequence[int]) -> "Vector":
        """Reorders the axes in the map alone. `transposes.py` also offers the transpose unit."""
        return self.move(lambda cells: cells.transpose(tuple(order)))

    @staticmethod
    def concatenate(parts: Sequence["Vector"], axis: int) -> "Vector":
        """Joins vectors of one type and width.

        Source `n` of the result joins source `n` of each part, or its last if it has fewer. That
        is left out if only some of them wait to be packed, which never happens to the last.
        """
        first = parts[0]
        choices = [
            part.sources
            if len(part.sources[-1].pools) <= _MAX_POOLS
            else [part.source_through(part.native_layout)]
            for part in parts
        ]
        sources = []
        for number in range(max(map(len, choices))):
            chosen = [choice[min(number, len(choice) - 1)] for choice in choices]
            if len({source.packs_to for source in chosen}) == 1:
                sources.append(concatenate_sources(chosen, axis, first.width))
        return Vector.from_sources(first.mover, sources, first.element, first.width)

    # Conversions. They too wait until vregs are asked for.

    def retype(self, element: str) -> "Vector":
        """Returns the same bits as another type of the same width."""
        return Vector.from_sources(self.mover, self.sources, element, self.width)

    def widen(
        self,
        element: str,
        layout: VectorLayout,
        *,
        sign_extends: bool = True,
        zero_extends: bool = False,
    ) -> "Vector":
        """Converts to a 32-bit type. `layout` is a good one to put the narrow elements in first."""
        unpack = partial(
            unpack_pool,
            self.mover.builder,
            narrow=self.element,
            wide=element,
            sign_extends=sign_extends,
            zero_extends=zero_extends,
        )
        sources = [
            Source(source.cells, tuple(map(unpack, source.pools)))
            for source in self._sources_to_unpack(layout)
        ]
        return Vector.from_sources(self.mover, sources, element)

    def _sources_to_unpack(self, layout: VectorLayout) -> list[Source]:
        """Returns sources that hold narrow elements. Memory may be best loaded in `layout`."""
        sources = [source for source in self.sources if not source.packs_to]
        if self._depth > _MAX_DEPTH:
            return [self.source_through(layout)]
        if not sources or any(source.is_in_memory for source in sources):
            sources.append(self.source_through(layout))
        return sources

    def narrow(self, element: str, layout: VectorLayout) -> "Vector":
        """Converts from a 32-bit type.

        The elements can be packed last, straight into the layout that is asked for, or first, into
        `layout`, and be moved from there. The result has sources for both.
        """
        packed_last = [source._replace(packs_to=element) for source in self.sources]
        packed_first = Vector.from_sources(self.mover, packed_last, element).source_through(layout)
        return Vector.from_sources(self.mover, [*packed_last, packed_first], element)

    def to_words(self) -> "Vector":
        """Returns i32s that have each element's bits as their low bits. A mask fills the word."""
        integers = self.retype(f"i{self.width}")
        if self.width == 32:
            return integers
        return integers.widen("i32", self.native_layout, sign_extends=self.is_mask)

    def truncate_words(self, element: str, width: int | None = None) -> "Vector":
        """Undoes `to_words`. Only a mask needs to be told its `width`."""
        width = width or width_of(element)
        if width == 32:
            return self.retype(element)
        layout = VectorLayout.native(width, len(self.shape))
        return self.narrow(f"i{width}", layout).retype(element)


def _replication(layout: VectorLayout) -> Replication:
    """Returns what repeats inside each vreg of a layout."""
    replicates_rows, replicates_columns = (offset is None for offset in layout.offsets)
    if layout.tiling == VectorLayout.native(layout.bitwidth).tiling:
        same_sublanes = replicates_rows
    else:  # A vreg has several tiles side by side, so its sublanes differ in their columns too.
        same_sublanes = replicates_columns and (replicates_rows or layout.tiling[0] == 1)
    return Replication(
        same_sublanes=same_sublanes,
        same_lanes=replicates_columns,
        same_subelements=layout.bitwidth if same_sublanes else 0,
    )
