"""The one planner: from a map of positions to the vreg ops that realize it.

A pattern says, for each position of one result vreg, which position of which source it takes, or
that it is padding. Any pattern has a plan. Words move by rotating or gathering each source, and
blending the outcomes; sources first go through the transpose unit if that leaves less to do.
Packed elements that change their place in a word are unpacked into words, and packed again.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.layout.vector import LANES, SUBLANES
from mosaic_opt.passes.apply.builder import WORDS, rotate, splat, vreg_type
from mosaic_opt.passes.apply.tables import LANE, SUBLANE, blend, table
from mosaic_opt.passes.ir_views import dense_array, is_float

TRANSPOSE = "transpose"
"""A step that takes 16 vregs through the transpose unit, and picks one of the 16 results."""
BLOCK = LANES // SUBLANES
FORMATS = ("interleaved", "compressed")
_TRANSPOSE_COST = 12
"""For one result vreg. A block costs 32 ops, and usually serves several."""


class Traits(NamedTuple):
    """What is known of a source's contents."""

    same_sublanes: bool = False
    same_lanes: bool = False
    same_subelements: int = 0
    """The element width at which each word holds one value repeated, if there is one."""
    is_zero: bool = False


class Step(NamedTuple):
    name: str
    type: str
    operands: tuple[int, ...]
    attributes: tuple[tuple[str, str], ...]


class Plan:
    """Ops on numbered values. The sources, as vregs of words, come first."""

    def __init__(self, source_count: int) -> None:
        self.source_count, self.result = source_count, 0
        self.steps: dict[Step, int] = {}

    def op(self, name: str, type: str, *operands: int, **attributes: str) -> int:
        step = Step(name, type, operands, tuple(attributes.items()))
        return self.steps.setdefault(step, self.source_count + len(self.steps))


class Words(NamedTuple):
    """Where each word of a result comes from. A source of -1 means padding."""

    source: np.ndarray
    sublane: np.ndarray
    lane: np.ndarray

    def cost(self) -> int:
        """About how many ops the direct way takes."""
        care = self.source >= 0
        if not care.any():
            return 0
        numbers, source = np.unique(self.source[care], return_inverse=True)
        needs = np.zeros((numbers.size, SUBLANES, SUBLANES), np.bool_)
        needs[source, SUBLANE[care], self.sublane[care]] = True
        moves = sum(
            np.bincount(source, moved[care]) > 0
            for moved in (self.sublane != SUBLANE, self.lane != LANE)
        )
        return int((needs.sum(2).max(1) * (1 + moves)).sum()) - 1

    def transposed(self) -> tuple["Words", np.ndarray]:
        """The same map over the transposes of blocks of sources, and the sources in block order."""
        care = self.source >= 0
        numbers, first = np.unique(self.source.T[care.T], return_index=True)
        order = numbers[np.argsort(first)]
        slot = np.zeros(numbers[-1] + 1, np.int64)
        slot[order] = np.arange(order.size)
        block, within = divmod(slot[np.maximum(self.source, 0)], BLOCK)
        source = np.where(care, block * BLOCK + self.lane // SUBLANES, -1)
        return Words(source, self.lane % SUBLANES, within * SUBLANES + self.sublane), order

    def best_cost(self) -> tuple[int, bool]:
        """The lower of the two costs, and whether it is that of transposing."""
        direct = self.cost()
        if direct <= _TRANSPOSE_COST:
            return direct, False
        words, order = self.transposed()
        return min(
            (direct, False), (words.cost() + _TRANSPOSE_COST * -(-order.size // BLOCK), True)
        )


def plan(
    pattern: np.ndarray, traits: Sequence[Traits], width: int, packs: str | None = None
) -> Plan:
    """`pattern` has a row for each subelement of each sublane, and holds flat source positions.

    The result is a vreg of words. With `packs`, an element type, the sources hold 32-bit elements
    and the result is a vreg of that type, to which packing converts them.
    """
    result, packing = Plan(len(traits)), pattern.shape[0] // SUBLANES
    source_packing = 32 // width
    source, position = divmod(pattern, SUBLANES * source_packing * LANES)
    row, lane = divmod(position, LANES)
    sublane, subelement = divmod(row, source_packing)

    # Where a source repeats, take the copy that is in place already.
    own_sublane, own_subelement = divmod(np.arange(pattern.shape[0])[:, None], packing)
    same = np.array(
        [(each.same_sublanes, each.same_lanes, each.same_subelements == width) for each in traits]
    )[source]
    lane = np.where(same[..., 1], np.arange(LANES), lane)
    if not packs:
        sublane = np.where(same[..., 0], own_sublane, sublane)
        subelement = np.where(same[..., 2], own_subelement, subelement)
    is_zero = np.array([each.is_zero for each in traits])[source] & (source >= 0)

    if not packs and ((subelement == own_subelement) | (source < 0)).all():
        result.result = _in_place_subelements(result, Words(source, sublane, lane), is_zero, width)
    else:
        result.result = _repack(
            result, Words(source, sublane, lane), subelement, same[..., 0], width, packs
        )
    return result


def _seam_in_a_word(source: np.ndarray) -> int | None:
    """The odd row at which one source ends and the only other begins, if that is the pattern."""
    rows = [np.flatnonzero((source == each).any(1)) for each in np.unique(source[source >= 0])]
    if len(rows) != 2:
        return None
    upper, lower = sorted(rows, key=lambda each: int(each[0]))
    return int(lower[0]) if lower[0] % 2 and upper[-1] + 1 == lower[0] else None


def _in_place_subelements(plan: Plan, rows: Words, is_zero: np.ndarray, width: int) -> int:
    """Whole words move. A word whose subelements come from several is put together with masks."""
    packing = 32 // width
    source, sublane, lane, zero = (
        each.reshape(SUBLANES, packing, LANES) for each in (*rows, is_zero)
    )
    left, needed = source >= 0, source >= 0
    splits_a_word = (zero.any(1) & (needed & ~zero).any(1)).any()
    if splits_a_word:
        left = left & ~zero
    elif (seam := _seam_in_a_word(rows.source)) and packing == 2:  # v4 has no finer masks.
        above, type = np.arange(len(rows.source))[:, None] < seam, vreg_type(f"i{width}")
        halves = [
            _in_place_subelements(
                plan, rows._replace(source=np.where(own, rows.source, -1)), is_zero, width
            )
            for own in (above, ~above)
        ]
        ends = {"from": "0 : i32", "to": f"{seam} : i32"}
        mask = plan.op("tpu.create_subelement_mask", vreg_type("i1", width), **ends)
        halves = [plan.op("tpu.bitcast_vreg", type, each) for each in halves]
        return plan.op("tpu.bitcast_vreg", WORDS, plan.op("arith.select", type, mask, *halves))
    parts = []
    while left.any():
        first = left.argmax(1)[:, None]
        chosen = [np.take_along_axis(each, first, 1) for each in (source, sublane, lane)]
        taken = left & (source == chosen[0]) & (sublane == chosen[1]) & (lane == chosen[2])
        words = Words(np.where(taken.any(1), chosen[0][:, 0], -1), chosen[1][:, 0], chosen[2][:, 0])
        parts.append((_move_words(plan, words, range(plan.source_count)), taken))
        left = left & ~taken
    if len(parts) == 1 and not splits_a_word:
        return parts[0][0]
    result, fields = None, ((1 << width) - 1) << np.arange(packing)[:, None] * width
    for value, taken in parts:
        bits = np.bitwise_or.reduce(np.where(taken, fields, 0), 1)
        masked = plan.op("arith.andi", WORDS, value, table(plan, bits, np.asarray(needed.any(1))))
        result = masked if result is None else plan.op("arith.ori", WORDS, result, masked)
    return splat(plan, 0) if result is None else result


def _slot_of(
    sublane: np.ndarray, subelement: np.ndarray, packing: int, format: str
) -> tuple[Any, Any]:
    """The unpacked vreg that holds an element, and its sublane there."""
    return (
        (subelement, sublane)
        if format == "interleaved"
        else divmod(sublane * packing + subelement, SUBLANES)
    )


def _repack(
    plan: Plan,
    rows: Words,
    subelement: np.ndarray,
    same_sublanes: np.ndarray,
    width: int,
    packs: str | None,
) -> int:
    packing, source_packing = rows.source.shape[0] // SUBLANES, 32 // width

    def slots(unpack: str, pack: str) -> list[Words]:
        slot, sublane = _slot_of(rows.sublane, subelement, source_packing, unpack)
        source = np.where(rows.source < 0, -1, rows.source * source_packing + slot)
        order = np.arange(SUBLANES * packing)
        cuts = (
            order.reshape(SUBLANES, packing).T
            if pack == "interleaved"
            else order.reshape(packing, SUBLANES)
        )
        return [
            Words(
                source[cut],
                np.where(same_sublanes[cut] & bool(packs), SUBLANE, sublane[cut]),
                rows.lane[cut],
            )
            for cut in cuts
        ]

    def cost(parts: list[Words]) -> int:
        return (
            sum(each.best_cost()[0] for each in parts)
            + np.unique([each.source for each in parts]).size
        )

    # Only integers can be packed interleaved.
    choices = [
        (unpack, pack)
        for unpack in (FORMATS[:1] if packs else FORMATS)
        for pack in (FORMATS[1:] if packs else FORMATS)
    ]
    unpack, pack = (
        min(choices, key=lambda pair: cost(slots(*pair))) if len(choices) > 1 else choices[0]
    )
    parts, packed = slots(unpack, pack), vreg_type(f"i{width}")
    unpacked = {
        number: number
        if packs
        else plan.op(
            "tpu.unpack_subelements",
            WORDS,
            plan.op("tpu.bitcast_vreg", packed, number // packing),
            index=f"{number % packing} : i32",
            pack_format=f"#tpu.pack_format<{unpack}>",
            integer_extended="false",
        )
        for number in np.unique([each.source for each in parts]).tolist()
        if number >= 0
    }
    filled = {
        slot: _move_words(plan, words, unpacked)
        for slot, words in enumerate(parts)
        if (words.source >= 0).any()
    }
    wide = vreg_type("f32") if packs and is_float(packs) else WORDS
    sources = [plan.op("tpu.bitcast_vreg", wide, each) for each in filled.values()]
    attributes = {
        "positions": dense_array(list(filled)),
        "pack_format": f"#tpu.pack_format<{pack}>",
    }
    return plan.op(
        "tpu.pack_subelements", vreg_type(packs) if packs else packed, *sources, **attributes
    )


def _move_words(plan: Plan, words: Words, values: Any) -> int:
    """`values` gives the plan's number for each source."""
    if words.best_cost()[1]:
        words, order = words.transposed()
        sources, values = [values[each] for each in order.tolist()], {}
        for number in np.unique(words.source[words.source >= 0]).tolist():
            block = sources[number // BLOCK * BLOCK :][:BLOCK]
            values[number] = plan.op(
                TRANSPOSE,
                WORDS,
                *block,
                *block[:1] * (BLOCK - len(block)),
                pick=str(number % BLOCK),
            )

    result, done = 0, np.zeros((SUBLANES, LANES), np.bool_)
    numbers, first = np.unique(words.source, return_index=True)
    for number in numbers[np.argsort(first)].tolist():
        for here, value in (
            _layers(plan, words, values[number], words.source == number) if number >= 0 else ()
        ):
            result = blend(plan, here, done, value, result)
            done |= here
    return result


def _layers(
    plan: Plan, words: Words, vreg: int, left: np.ndarray
) -> Iterator[tuple[np.ndarray, int]]:
    """Sets of positions that one source fills, each with a vreg that is right there."""
    down, across = (SUBLANE - words.sublane) % SUBLANES, (LANE - words.lane) % LANES
    needs = np.zeros((SUBLANES, SUBLANES), np.bool_)
    needs[SUBLANE[left], words.sublane[left]] = True
    rotates = np.unique(down[left]).size <= needs.sum(1).max()
    while left.any():
        if rotates:
            here = left & (down == down[left][0])
        else:
            picks = np.take_along_axis(words.sublane, left.argmax(1)[:, None], 1)
            here = left & (words.sublane == picks)
        left = left & ~here

        def sublanes(value: int, where: np.ndarray) -> int:
            if np.ptp(down[where]) == 0:
                return rotate(plan, value, int(down[where][0]), 0)  # type: ignore[no-any-return]
            taken = np.take_along_axis(words.sublane, where.argmax(1)[:, None], 1)[:, 0]
            indices = np.where(where.any(1), taken, taken[where.any(1)][0]).tolist()
            return plan.op(
                "tpu.gather", WORDS, value, indices=dense_array(indices), dimension="0 : i32"
            )

        amounts = np.unique(across[here])
        is_one_row = np.ptp(words.sublane[here]) == 0 and np.ptp(SUBLANE[here]) > 0
        if (
            is_one_row
            and np.ptp((words.lane - SUBLANE)[here]) == 0
            and (first := (words.lane - SUBLANE)[here][0]) >= 0
            and amounts.size > 2
        ):
            yield (
                here,
                plan.op(
                    "tpu.broadcast_in_sublanes", WORDS, sublanes(vreg, here), lane=f"{first} : i32"
                ),
            )
        elif amounts.size <= 2:
            for amount in amounts.tolist():
                part = here & (across == amount)
                yield part, sublanes(rotate(plan, vreg, amount, 1), part)
        else:
            lanes = table(plan, words.lane, here)
            yield (
                here,
                plan.op(
                    "tpu.dynamic_gather",
                    WORDS,
                    sublanes(vreg, here),
                    lanes,
                    dimensions=dense_array([1]),
                ),
            )
