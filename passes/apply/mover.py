"""Makes vregs from patterns: each distinct pattern is planned once, and then stamped out."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mosaic_opt.layout.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.apply import planner
from mosaic_opt.passes.apply.builder import WORDS, Builder, number, splat, vreg_type
from mosaic_opt.passes.apply.planner import BLOCK, Plan, Traits
from mosaic_opt.passes.ir_views import dense_array

EVERY_SUBLANE = dense_array([True] * SUBLANES, "i1")
_SQUARE = f"vector<{LANES}x{LANES}xi32>"
_SCRATCH = "memref<{}x128xi32, #tpu.tiled<(8,128),[1,1]>, #tpu.memory_space<vmem>>"


@lru_cache(maxsize=4096)
def _cached_plan(pattern: bytes, traits: tuple[Traits, ...], width: int, packs: str | None) -> Plan:
    return planner.plan(
        np.frombuffer(pattern, np.int32).astype(np.int64).reshape(-1, LANES), traits, width, packs
    )


class Mover:
    def __init__(self, builder: Builder, scratch_sublanes: int) -> None:
        self.builder, self.scratch_sublanes = builder, scratch_sublanes
        self._sources: list[tuple[ir.Value, Traits]] = []
        self.masks: dict[ir.Value, ir.Value] = {}
        """For each vreg of all ones or all zeros, the mask that it was made from."""

    def add(self, vregs: Sequence[ir.Value], traits: Traits = Traits()) -> int:  # noqa: B008
        """Numbers these vregs, so that patterns can refer to them. Returns the first number."""
        self._sources += [(vreg, traits) for vreg in vregs]
        return len(self._sources) - len(vregs)

    def source(self, number: int) -> tuple[ir.Value, Traits]:
        return self._sources[number]

    def zero_cell(self, width: int) -> int:
        first = self.add([splat(self.builder, 0)], Traits(True, True, width, is_zero=True))
        return first * SUBLANES * LANES * 32 // width

    def gather(self, patterns: np.ndarray, width: int, packs: str | None = None) -> list[ir.Value]:
        """The results have whichever type comes cheapest, unless `packs` names one."""
        size = SUBLANES * LANES * 32 // width
        flat = patterns.reshape(len(patterns), -1)
        last = flat.max(1) // size
        if packs:
            in_place = np.zeros(len(flat), np.bool_)
        else:
            in_place = ((flat == last[:, None] * size + np.arange(size)) | (flat < 0)).all(1)
            if not in_place.all() and (vregs := self._through_scratch(patterns, size)):
                return vregs
        return [
            self.builder.cast(splat(self.builder, 0), vreg_type(packs) if packs else WORDS)
            if source < 0
            else self._sources[source][0]
            if is_in_place
            else self._stamp(pattern, size, width, packs)
            for pattern, source, is_in_place in zip(
                flat, last.tolist(), in_place.tolist(), strict=True
            )
        ]

    def _stamp(self, pattern: np.ndarray, size: int, width: int, packs: str | None) -> ir.Value:
        b, source = self.builder, pattern // size
        numbers = np.unique(source[source >= 0])
        local = np.where(source < 0, -1, np.searchsorted(numbers, source) * size + pattern % size)
        vregs, traits = zip(*(self._sources[each] for each in numbers.tolist()), strict=True)
        plan = _cached_plan(local.astype(np.int32).tobytes(), traits, width, packs)
        values = [b.cast(each, WORDS) for each in vregs]
        for name, type, operands, attributes in plan.steps:
            inputs = [values[each] for each in operands]
            if name == planner.TRANSPOSE:
                block = b.op(
                    "tpu.transpose",
                    _SQUARE,
                    b.op("tpu.roll_vectors", _SQUARE, *inputs),
                    permutation="array<i64: 1, 0>",
                )
                values.append(
                    b.pure("tpu.unroll_vectors", [WORDS] * BLOCK, [block])[int(attributes[0][1])]
                )
            else:
                values.append(b.op(name, type, *inputs, **dict(attributes)))
        return values[plan.result]

    def spill(self, vregs: Sequence[ir.Value]) -> ir.Value:
        """Stores vregs one after another in the internal scratch, and returns that."""
        b = self.builder
        (scratch,) = b.effect("tpu.internal_scratch", [_SCRATCH.format(self.scratch_sublanes)], [])
        for slot, vreg in enumerate(vregs):
            index = number(b, slot * SUBLANES, "index"), number(b, 0, "index")
            b.effect(
                "tpu.store",
                [],
                [b.cast(vreg, WORDS), scratch, *index],
                sublane_mask=EVERY_SUBLANE,
                operandSegmentSizes=dense_array([1, 1, 2, 0]),
            )
        return scratch

    def _through_scratch(self, patterns: np.ndarray, size: int) -> list[ir.Value]:
        """If whole sublanes are dealt out among a few vregs, a store and a load each will do."""
        if not 1 < len(patterns) <= self.scratch_sublanes // SUBLANES:
            return []
        cells = patterns.reshape(len(patterns), SUBLANES, -1)
        care, per_sublane = cells >= 0, size // SUBLANES
        sublane = cells.max(2) // per_sublane
        if (care & (cells != sublane[..., None] * per_sublane + np.arange(per_sublane))).any():
            return []
        numbers = np.unique(sublane[sublane >= 0] // SUBLANES)
        blends = sum(np.unique(each[each >= 0] // SUBLANES).size - 1 for each in sublane)
        if numbers.size * SUBLANES > self.scratch_sublanes or blends <= 2 * (
            numbers.size + len(patterns)
        ):
            return []

        b, scratch = self.builder, self.spill([self._sources[each][0] for each in numbers.tolist()])
        zero = number(b, 0, "index")
        offsets = np.searchsorted(numbers, sublane // SUBLANES) * SUBLANES + sublane % SUBLANES
        return [
            b.effect(
                "tpu.shuffled_load",
                [WORDS],
                [scratch, zero, zero],
                sublane_mask=dense_array(used, "i1"),
                sublane_offsets=dense_array(each),
            )[0]
            for each, used in zip(offsets.tolist(), (sublane >= 0).tolist(), strict=True)
        ]
