"""Makes vregs from patterns: each distinct pattern is planned once, and then stamped out."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from mosaic_opt.layout.tpu.cells import Pattern, Stamp, remembered
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.builder import (
    BITCAST,
    WORDS,
    Builder,
    Node,
    splat,
    vreg_type,
)
from mosaic_opt.passes.tpu.apply.runs import folded, run_attributes, runs
from mosaic_opt.passes.tpu.apply.sources import Bank, Form, MemoryBank, Run
from mosaic_opt.passes.tpu.ir_views import dense_array, is_float, width_of
from mosaic_opt.passes.tpu.planner import planner
from mosaic_opt.passes.tpu.planner.plans import TRANSPOSE, Traits

_PITCH = SUBLANES + 1
"""Of vregs in scratch. libtpu, too, makes its strided loads from there with a stride of 9."""
_Deals = dict[tuple[int, ...], list[tuple[int, list[int]]]]
_EVERY_SUBLANE = dense_array([True] * SUBLANES, "i1")
_SCRATCH = "memref<{}x128xi32, #tpu.tiled<(8,128),[1,1]>, #tpu.memory_space<vmem>>"
Way = Callable[[], list[Node]]


class Mover:
    def __init__(self, builder: Builder, target: Target, scratch_sublanes: int) -> None:
        self.builder, self.target, self.scratch_sublanes = builder, target, scratch_sublanes
        self.masks: dict[Node, Node] = {}
        """For each vreg of all ones or all zeros, the mask that it was made from."""
        self.constants: dict[Node, tuple[Bank]] = {}

    def ways(self, form: Form, stamps: list[Stamp]) -> list[Way]:
        """To the vregs of these stamps. They have whichever type comes cheapest."""
        ways: list[Way] = [partial(self._gather, form, stamps, False)]
        if form.is_in_memory:
            ways.insert(0, partial(self._gather, form, stamps, True))
        elif not form.packs and self.scratch_sublanes and (deals := _deals(stamps)):
            ways.append(partial(self._through_scratch, form, stamps, deals))
        return ways

    def _gather(self, form: Form, stamps: list[Stamp], folds: bool) -> list[Node]:
        results: list[Any] = [None] * sum(len(each.places) for each in stamps)
        for pattern, places, origins in stamps:
            make = self._packed if form.packs else self._moved
            for place, vreg in zip(places, make(form, pattern, origins, folds), strict=True):
                results[place] = vreg
        return results

    def _packed(self, form: Form, pattern: Pattern, origins: list[int], folds: bool) -> list[Node]:
        b, wide = self.builder, vreg_type("f32") if is_float(form.packs) else WORDS
        slots = {
            slot: b.casts(self._moved(form, part, origins, folds), wide)
            for slot, part in enumerate(pattern.unpacked)
            if part.sources or part.has_zeros
        }
        if not slots:
            return [splat(b, 0)] * len(origins)
        attributes = (
            ("positions", dense_array(list(slots))),
            ("pack_format", "#tpu.pack_format<compressed>"),
        )
        spec = b.spec("tpu.pack_subelements", (vreg_type(form.packs),), attributes)
        return b.map(spec, *slots.values())

    def _moved(self, form: Form, pattern: Pattern, origins: list[int], folds: bool) -> list[Node]:
        if not pattern.sources:
            return [splat(self.builder, 0)] * len(origins)
        results: list[Any] = [None] * len(origins)
        for places, banks in _by_banks(form.banks, pattern.sources, origins):
            own = [origins[i] for i in places]
            sources = {
                source: (partial(bank.vregs, [each + source - start for each in own]), bank.traits)
                for source, (bank, start) in zip(pattern.sources, banks, strict=True)
            }
            final = pattern
            if folds:
                memories = (banks.index(b) if isinstance(b[0], MemoryBank) else -1 for b in banks)
                final, loads = folded(pattern, tuple(memories))
                for source, (memory, run) in enumerate(loads, pattern.sources[-1] + 1):
                    bank, start = banks[memory]
                    shifts = [(each - start) * SUBLANES for each in own]
                    sources[source] = partial(bank.load, run, shifts), Traits()
            columns = [sources[each][0]() for each in final.sources]
            vregs = self.stamp(final, columns, tuple(sources[each][1] for each in final.sources))
            if len(places) == len(origins):
                return vregs
            for place, vreg in zip(places, vregs, strict=True):
                results[place] = vreg
        return results

    def stamp(
        self, pattern: Pattern, columns: list[list[Node]], traits: tuple[Traits, ...]
    ) -> list[Node]:
        """Follows a pattern's plan for each row of sources."""
        if pattern.is_in_place:
            return columns[0]
        b, count, width = self.builder, len(columns[0]), 32 * LANES // pattern.unit
        values: list[Any] = [b.casts(each, WORDS) for each in columns]
        if pattern.has_zeros:
            values.append(splat(b, 0))
            traits = (*traits, Traits(True, True, width, is_zero=True))
        plan = planner.plan(pattern.key, traits, width, self.target)

        def column(value: list[Node] | Node) -> Any:
            return repeat(value, count) if isinstance(value, Node) else value

        for name, type, operands, attributes in plan.steps:
            inputs = [values[each] for each in operands]
            if name == TRANSPOSE:
                blocks = map(self.transposed, zip(*map(column, inputs), strict=True))
                values.append([each[int(attributes[0][1])] for each in blocks])
            elif all(isinstance(each, Node) for each in inputs):
                values.append(b.op(name, type, *inputs, **dict(attributes)))
            elif name == BITCAST:
                values.append(b.casts(inputs[0], type))
            else:
                values.append(b.map(b.spec(name, (type,), attributes), *map(column, inputs)))
        return list(column(values[plan.result]))

    def transposed(self, vregs: Sequence[Node], element: str = "i32") -> list[Node]:
        """The vregs of a square block of 128 a side, through the transpose unit."""
        b, square, type = self.builder, f"vector<{LANES}x{LANES}x{element}>", vreg_type(element)
        block = b.op("tpu.roll_vectors", square, *b.casts(vregs, type))
        block = b.op("tpu.transpose", square, block, permutation="array<i64: 1, 0>")
        count = LANES // SUBLANES * width_of(element) // 32
        return b.results(b.one(b.spec("tpu.unroll_vectors", (type,) * count), (block,)))

    def spill(self, vregs: Sequence[Node], pitch: int = SUBLANES) -> list[Node]:
        """Stores vregs `pitch` sublanes apart in the internal scratch. Gives it, and the stores."""
        b, type = self.builder, _SCRATCH.format(self.scratch_sublanes)
        scratch = b.record(b.spec("tpu.internal_scratch", (type,)), ())
        segments = "operandSegmentSizes", dense_array([1, 1, 2, 0])
        store = b.spec("tpu.store", (), (("sublane_mask", _EVERY_SUBLANE), segments))
        slots = enumerate(b.casts(vregs, WORDS))
        rows = [(vreg, scratch, b.index(slot * pitch), b.index(0)) for slot, vreg in slots]
        return [scratch, *b.records(store, rows)]

    def reload(self, spilled: list[Node], row: Node, run: Run) -> Node:
        b, (scratch, *stores) = self.builder, spilled
        spec = b.spec("tpu.load", (WORDS,), run_attributes(run))
        spec.operand_count = 3
        return b.record(spec, [scratch, row, b.index(0), *stores])

    def _through_scratch(self, form: Form, stamps: list[Stamp], deals: _Deals) -> list[Node]:
        """Where whole sublanes are dealt out among a few vregs, a store and a load each will do."""
        results = self._gather(form, stamps, False)
        for sources, hands in deals.items():
            at = {source: slot * _PITCH for slot, source in enumerate(sources)}
            loads = [
                list(runs([[at[n // SUBLANES] + n % SUBLANES] if n >= 0 else [] for n in own], 0))
                for _, own in hands
            ]
            if len(sources) * _PITCH > self.scratch_sublanes or max(map(len, loads)) > 1:
                continue
            ((_, banks),) = _by_banks(form.banks, sources, [0])
            pairs = zip(sources, banks, strict=True)
            spilled = self.spill([bank.vregs([n - start])[0] for n, (bank, start) in pairs], _PITCH)
            for (place, _), (run,) in zip(hands, loads, strict=True):
                results[place] = self.reload(spilled, self.builder.index(run.first), run)
        return results


def _by_banks(
    banks: Sequence[Bank], sources: Sequence[int], origins: list[int]
) -> Iterator[tuple[Sequence[int], list[tuple[Any, int]]]]:
    """Groups origins by the banks that their sources are in, and gives each bank's first vreg."""
    if len(banks) == 1:
        yield range(len(origins)), [(banks[0], 0)] * len(sources)
        return
    starts = [0, *accumulate(each.count for each in banks)]
    groups: dict[tuple[int, ...], list[int]] = {}
    for place, origin in enumerate(origins):
        key = tuple(bisect_right(starts, origin + each) - 1 for each in sources)
        groups.setdefault(key, []).append(place)
    for key, places in groups.items():
        yield places, [(banks[i], starts[i]) for i in key]


@remembered
def _whole_sublanes(pattern: Pattern) -> list[int] | None:
    """The source sublane for each sublane, or -1, if nothing else moves."""
    cells, real = pattern.cells.reshape(SUBLANES, -1), pattern.real.reshape(SUBLANES, -1)
    sublane = np.where(real, cells, -1).max(1) // pattern.unit
    if (
        pattern.has_zeros
        or (real & (cells != sublane[:, None] * pattern.unit + np.arange(pattern.unit))).any()
    ):
        return None
    return list(sublane.tolist())


def _deals(stamps: list[Stamp]) -> _Deals:
    """Sets of sources that would take many blends, with the results and sublanes that they fill."""
    deals: _Deals = {}
    for pattern, places, origins in stamps:
        if len(pattern.sources) > 2 and (sublanes := _whole_sublanes(pattern)):
            for place, origin in zip(places, origins, strict=True):
                own = [each + origin * SUBLANES if each >= 0 else -1 for each in sublanes]
                sources = tuple(origin + each for each in pattern.sources)
                deals.setdefault(sources, []).append((place, own))
    return {
        sources: hands
        for sources, hands in deals.items()
        if (len(sources) - 1) * len(hands) > len(sources) + len(hands)
    }
