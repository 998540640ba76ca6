"""Logical vectors during lowering: each element is some position of some vreg, or of memory.

An op that only moves elements changes that map, and emits nothing. The planner runs when an op
needs the vregs of a layout, so a chain of moves costs one plan. A vector may have several forms,
such as before and after the transpose unit; whichever is cheapest for that layout is used.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from mosaic_opt.layout.tpu.cells import PADDING, Cells, Stamp
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.passes.tpu.apply.builder import WORDS, Node, splat, vreg_type
from mosaic_opt.passes.tpu.apply.mover import Mover
from mosaic_opt.passes.tpu.apply.sources import Bank, Form
from mosaic_opt.passes.tpu.ir_views import Shape, width_of
from mosaic_opt.passes.tpu.planner.plans import Traits

_MOST_FORMS = 4
_MOST_BANKS, _DEEPEST = 32, 12
"""Beyond these a chain of moves is cut: the vector goes into vregs, and the chain starts anew."""


class Vector:
    """Immutable. Its last form never packs."""

    def __init__(self, mover: Mover, shape: Shape, element: str, width: int = 0) -> None:
        self.mover, self.shape, self.element = mover, shape, element
        self.width = width or width_of(element)
        self._scope, self._origin = mover.builder.scope, mover.builder.origin
        self._is_uniform = False
        self._known: dict[VectorLayout, list[Node]] = {}

    @classmethod
    def in_vregs(
        cls, mover: Mover, shape: Shape, element: str, layout: VectorLayout, vregs: list[Node]
    ) -> "Vector":
        vector = cls(mover, shape, element, layout.bitwidth)
        vector._known[layout] = vregs
        return vector

    @classmethod
    def uniform(cls, mover: Mover, shape: Shape, element: str, vreg: Node) -> "Vector":
        layout = replace(VectorLayout.native(width_of(element), len(shape)), offsets=(None, None))
        vector = cls.in_vregs(mover, shape, element, layout, [vreg] * layout.vreg_count(shape))
        vector._is_uniform = True
        return vector

    @classmethod
    def in_forms(
        cls, mover: Mover, forms: Sequence[Form], element: str, width: int = 0
    ) -> "Vector":
        vector = cls(mover, forms[0].cells.shape, element, width)
        vector.forms = [*forms[:-1][: _MOST_FORMS - 1], forms[-1]]
        return vector

    @cached_property
    def forms(self) -> list[Form]:
        form = self.laid_out(layout := next(iter(self._known)))
        if not self._is_uniform or self.element == "i1":
            return [form]
        vreg = self._known[layout][0]  # Equal constants are one source, and need no blend.
        bank = Bank(1, form.banks[0].traits, lambda numbers: [vreg] * len(numbers))
        banks = self.mover.constants.setdefault(vreg, (bank,))
        return [Form(Cells.counting(self.shape, (0,) * len(self.shape)), banks)]

    def laid_out(self, layout: VectorLayout) -> Form:
        """The form that goes through the vregs of a layout."""
        rows, lanes = (offset is None for offset in layout.offsets)
        is_native = layout.tiling == VectorLayout.native(layout.bitwidth).tiling
        rows = (rows and (is_native or lanes)) or (lanes and layout.tiling[0] == 1)
        traits = Traits(rows, lanes, self.width if rows else 0)
        count, every = layout.vreg_count(self.shape), cache(partial(self.integers, layout))
        if self.depth > _DEEPEST:
            self.vregs(layout)
        depth = 0 if layout in self._known else self.depth + 1
        bank = Bank(count, traits, lambda numbers: [*map(every().__getitem__, numbers)], 0, depth)
        return Form(Cells.in_layout(layout, self.shape), (bank,))

    @property
    def depth(self) -> int:
        return max(
            (bank.depth for each in vars(self).get("forms", ()) for bank in each.banks), default=0
        )

    def attributed(self) -> "Vector":
        """The same, but what it takes to make its vregs is put down to the op being lowered."""
        vector = copy.copy(self)
        vector._origin = self.mover.builder.origin
        return vector

    def native(self) -> VectorLayout:
        return VectorLayout.native(self.width, len(self.shape))

    def moved(self, arrange: Callable[[Cells], Cells]) -> "Vector":
        forms = [each.moved(arrange) for each in self.forms]
        return Vector.in_forms(self.mover, forms, self.element, self.width)

    def reshaped(self, shape: Shape) -> "Vector":
        return self if shape == self.shape else self.moved(lambda cells: cells.reshaped(shape))

    def taken(self, axis: int, indices: Sequence[int]) -> "Vector":
        if indices == range(self.shape[axis]):
            return self
        return self.moved(lambda cells: cells.taken(axis, indices))

    def padded(self, axis: int, size: int, cell: int = PADDING) -> "Vector":
        more = size - self.shape[axis]
        return self.taken(axis, (*range(self.shape[axis]), *[cell] * more)) if more else self

    def permuted(self, order: Sequence[int]) -> "Vector":
        return self.moved(lambda cells: cells.transposed(tuple(order)))

    def retyped(self, element: str) -> "Vector":
        """The same bits. A mask is integers of all ones or all zeros."""
        return Vector.in_forms(self.mover, self.forms, element, self.width)

    @staticmethod
    def concatenated(parts: Sequence["Vector"], axis: int) -> "Vector":
        choices = [
            each.forms
            if len(each.forms[-1].banks) <= _MOST_BANKS
            else [each.laid_out(each.native())]
            for each in parts
        ]
        forms = []
        for rank in range(max(map(len, choices))):
            own = [each[min(rank, len(each) - 1)] for each in choices]
            if len({each.packs for each in own}) > 1:
                continue
            firsts: dict[tuple[Bank, ...], int] = {}
            banks: list[Bank] = []
            for form in own:
                if form.banks not in firsts:
                    firsts[form.banks] = sum(each.count for each in banks)
                    banks += form.banks
            size = SUBLANES * LANES * (1 if own[0].packs else 32 // parts[0].width)
            starts = tuple(firsts[each.banks] * size for each in own)
            cells = Cells.concatenated(tuple(each.cells for each in own), starts, axis)
            forms.append(Form(cells, tuple(banks), own[0].packs))
        return Vector.in_forms(parts[0].mover, forms, parts[0].element, parts[0].width)

    def unit(self, form: Form) -> int:
        """The cells in a sublane of the form's sources."""
        return LANES * (1 if form.packs else 32 // self.width)

    def integers(self, layout: VectorLayout) -> list[Node]:
        """Masks cannot be moved, so they travel as all ones or all zeros."""
        vregs, b = self.vregs(layout), self.mover.builder
        if self.element != "i1":
            return vregs
        type = vreg_type(f"i{layout.bitwidth}")
        ones, zeros = ([b.cast(splat(b, word), type)] * len(vregs) for word in (-1, 0))
        with b.in_scope(self._scope, self._origin):
            words = b.map(b.spec("arith.select", (type,)), vregs, ones, zeros)
        self.mover.masks.update(zip(words, vregs, strict=True))
        return words

    def typed(self, vregs: list[Node]) -> list[Node]:
        """Vregs of this vector's bits, as vregs of its type."""
        b = self.mover.builder
        if self.element != "i1":
            return b.casts(vregs, vreg_type(self.element))
        type = vreg_type(f"i{self.width}")
        vregs = b.casts(vregs, type)
        spec = b.spec("arith.cmpi", (vreg_type("i1", self.width),), (("predicate", "1"),))
        compared = b.map(spec, vregs, [b.cast(splat(b, 0), type)] * len(vregs))
        return list(map(self.mover.masks.get, vregs, compared))

    def gathered(self, stamps: Callable[[Form], list[Stamp]], count: int) -> list[Node]:
        """`count` vregs, by the patterns that they have over whichever form is cheapest."""
        ways = (way for form in self.forms for way in self.mover.ways(form, stamps(form)))
        return self.typed(self.mover.builder.cheapest(ways, self.forms[0].price * count))

    def vregs(self, layout: VectorLayout) -> list[Node]:
        """In row-major order. They are made where the vector was, outside any loop that uses it."""
        if (vregs := self._known.get(layout)) is not None:
            return vregs
        count = layout.vreg_count(self.shape)
        general = next((each for each in self._known if each.generalizes(layout)), None)
        with self.mover.builder.in_scope(self._scope, self._origin):
            if layout.bitwidth != self.width:
                vregs = self.as_words().from_words("i1", layout.bitwidth).vregs(layout)
            elif self._is_uniform:
                vregs = next(iter(self._known.values()))[:1] * count
            elif general is not None:
                grid = np.arange(len(self._known[general])).reshape(general.vreg_grid(self.shape))
                reused = np.broadcast_to(grid, layout.vreg_grid(self.shape)).ravel().tolist()
                vregs = [self._known[general][i] for i in reused]
            else:
                vregs = self.gathered(
                    lambda form: form.cells.patterns(layout, self.unit(form)), count
                )
        self._known[layout] = vregs
        return vregs

    def plain_forms(self, layout: VectorLayout) -> list[Form]:
        """Those that do not pack. What is in memory may be best loaded in this layout first."""
        forms = [each for each in self.forms if not each.packs and self.depth <= _DEEPEST]
        if not forms or any(each.is_in_memory for each in forms):
            forms.append(self.laid_out(layout))
        return forms

    def transposed(self, order: Sequence[int]) -> "Vector":
        """If another axis becomes the minor one, one form goes through the transpose unit."""
        direct, minor = self.permuted(order), len(order) - 1
        if order[-1] == minor or 1 in (self.shape[-1], self.shape[order[-1]]):
            return direct
        leading = [axis for axis in order[:-1] if axis != minor]
        crossed = self.permuted([*leading, order[-1], minor])._through_the_transpose_unit()
        forms = crossed.permuted([[*leading, minor, order[-1]].index(each) for each in order]).forms
        return Vector.in_forms(self.mover, [forms[0], *direct.forms], self.element, self.width)

    def _through_the_transpose_unit(self) -> "Vector":
        """Swaps the two minor axes. The unit takes elements of 32 and of 16 bits."""
        if self.width < 16:
            return (
                self.as_words()._through_the_transpose_unit().from_words(self.element, self.width)
            )
        layout, (*leading, rows, columns) = self.native(), self.shape
        (source,) = self.laid_out(layout).banks
        *_, down, across = layout.vreg_grid(self.shape)
        shape, per_block = (*leading, columns, rows), LANES // layout.tiling[0]
        *_, new_down, new_across = layout.vreg_grid(shape)

        @cache
        def block(matrix: int, i: int, j: int) -> list[Node]:
            tall = (min(i * per_block + k, down - 1) for k in range(per_block))
            vregs = source.vregs([(matrix * down + each) * across + j for each in tall])
            with self.mover.builder.in_scope(self._scope, self._origin):
                return self.mover.transposed(vregs, f"i{self.width}")

        def vreg(number: int) -> Node:
            (matrix, row), i = divmod(number // new_across, new_down), number % new_across
            return block(matrix, i, row // per_block)[row % per_block]

        price = 2 * self.mover.target.costs.cross_lane + min(each.price for each in self.forms)
        count = layout.vreg_count(shape)
        bank = Bank(count, Traits(), lambda numbers: [*map(vreg, numbers)], price, source.depth + 1)
        form = Form(Cells.in_layout(layout, shape), (bank,))
        return Vector.in_forms(self.mover, [form], self.element, self.width)

    def widened(
        self, element: str, layout: VectorLayout, unsigned: bool = False, extends: bool = True
    ) -> "Vector":
        """Converts to a 32-bit type. Compressed unpacking leaves each element at the same cell."""
        packing, b = 32 // self.width, self.mover.builder
        narrow = vreg_type(self.element)

        def unpacked(bank: Bank) -> Bank:
            repeats = bank.traits.same_sublanes and bank.traits.same_subelements == self.width

            def vregs(numbers: Sequence[int]) -> list[Node]:
                sources = b.casts(bank.vregs([each // packing for each in numbers]), narrow)
                specs = [
                    b.spec("tpu.unpack_subelements", (vreg_type(element),), _unpacking(i, extends))
                    for i in ([0] * packing if repeats else range(packing))
                ]
                made: dict[int, Node] = {}
                for slot, spec in enumerate(specs):
                    own = [i for i, number in enumerate(numbers) if number % packing == slot]
                    made.update(zip(own, b.map(spec, [sources[i] for i in own]), strict=True))
                wide = [made[i] for i in range(len(numbers))]
                if not unsigned:
                    return wide
                low_bits = [splat(b, (1 << self.width) - 1)] * len(wide)
                return b.map(b.spec("arith.andi", (WORDS,)), wide, low_bits)

            traits, price = Traits(repeats, bank.traits.same_lanes), 1 + bank.price / packing
            return Bank(bank.count * packing, traits, vregs, price, bank.depth + 1)

        forms = [
            Form(each.cells, tuple(map(unpacked, each.banks))) for each in self.plain_forms(layout)
        ]
        return Vector.in_forms(self.mover, forms, element)

    def narrowed(self, element: str, layout: VectorLayout) -> "Vector":
        """Packing waits for the layout that is asked for, unless going by this one is cheaper."""
        packing = [each._replace(packs=element) for each in self.forms]
        through = Vector.in_forms(self.mover, packing, element).laid_out(layout)
        return Vector.in_forms(self.mover, [*packing, through], element)

    def as_words(self) -> "Vector":
        """Each element's bits in the low bits of a word of its own."""
        integers = self.retyped(f"i{self.width}")
        if self.width == 32:
            return integers
        return integers.widened("i32", self.native(), extends=self.element == "i1")

    def from_words(self, element: str, width: int = 0) -> "Vector":
        """The inverse of `as_words`."""
        width = width or width_of(element)
        layout = VectorLayout.native(width, len(self.shape))
        return (self if width == 32 else self.narrowed(f"i{width}", layout)).retyped(element)


def _unpacking(slot: int, extends: bool) -> tuple[tuple[str, str], ...]:
    return (
        ("index", f"{slot} : i32"),
        ("pack_format", "#tpu.pack_format<compressed>"),
        ("integer_extended", str(extends).lower()),
    )
