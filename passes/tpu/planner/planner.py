"""The one planner: from a map of positions to the vreg ops that realize it.

A pattern says, for each position of one result vreg, which position of which source it takes, or
that it is padding. Any pattern has a plan. Packed elements that keep their place in a word move
with it, as `words.py` plans. Those that do not are unpacked into words, and packed again.
"""

from functools import lru_cache

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.plans import Plan, Replication
from mosaic_opt.passes.tpu.planner.tables import LANE, table
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    BITCAST,
    WORDS,
    dense_array,
    select,
    splat,
    vreg_type,
)
from mosaic_opt.passes.tpu.planner.words import Words, move_words

_FORMATS = ("interleaved", "compressed")


@lru_cache(maxsize=4096)
def make_plan(key: bytes, traits: tuple[Replication, ...], width: int, target: Target) -> Plan:
    """`key` is a pattern's. The result is a vreg of any type."""
    pattern = np.frombuffer(key, np.int32).astype(np.int64).reshape(-1, LANES)
    result, packing = Plan(len(traits), target), 32 // width
    source, position = divmod(pattern, pattern.size)
    row, lane = divmod(position, LANES)
    sublane, subelement = divmod(row, packing)

    # Where a source repeats, take the copy that is in place already.
    own_sublane, own_subelement = divmod(np.arange(len(pattern))[:, None], packing)
    same = np.array(
        [(each.same_sublanes, each.same_lanes, each.same_subelements == width) for each in traits]
    )[source]
    rows = Words(
        source, np.where(same[..., 0], own_sublane, sublane), np.where(same[..., 1], LANE[0], lane)
    )
    subelement = np.where(same[..., 2], own_subelement, subelement)
    is_zero = np.array([each.is_zero for each in traits])[source] & (source >= 0)

    if packing == 1:
        return result.giving(move_words(result, rows, range(len(traits))))
    if ((subelement == own_subelement) | (source < 0)).all():
        return result.giving(_in_place(result, rows, is_zero, width))
    return result.giving(_repack(result, rows, subelement, width))


def _seams(rows: Words, packing: int) -> list[int]:
    """The rows, inside a word, that come from another word than the rows above them do."""
    origin = (rows.source * SUBLANES + rows.sublane) * LANES + rows.lane
    seams, above = [], np.full(LANES, -1)
    for row, (own, care) in enumerate(zip(origin, rows.source >= 0, strict=True)):
        if row % packing == 0:
            above = np.full(LANES, -1)
        elif (care & (above >= 0) & (above != own)).any():
            seams.append(row)
            above = np.full(LANES, -1)
        above = np.where(care, own, above)
    return seams


def _in_place(plan: Plan, rows: Words, is_zero: np.ndarray, width: int) -> int:
    """Whole words move. A word whose subelements come from several is put together with masks."""
    packing, seams = 32 // width, _seams(rows, 32 // width)
    ways = [_under_bit_masks(plan, rows, is_zero, width)]
    if 0 < len(seams) <= 2 and packing <= plan.target.flags_per_word and not is_zero.any():
        first, last = [0, *seams][-2:]
        row, type = np.arange(len(rows.source))[:, None], vreg_type(f"i{width}")
        inside = (row >= first) & (row < last)
        parts = (rows._replace(source=np.where(own, rows.source, -1)) for own in (inside, ~inside))
        vregs = [plan.op(BITCAST, type, _in_place(plan, each, is_zero, width)) for each in parts]
        ends = {"from": f"{first} : i32", "to": f"{last} : i32"}
        mask = plan.op("tpu.create_subelement_mask", vreg_type("i1", width), **ends)
        ways.insert(0, plan.op(BITCAST, WORDS, select(plan, mask, vregs[0], vregs[1], type)))
    return plan.cheapest(ways)


def _under_bit_masks(plan: Plan, rows: Words, is_zero: np.ndarray, width: int) -> int:
    packing = 32 // width
    source, sublane, lane, zero = (
        each.reshape(SUBLANES, packing, LANES) for each in (*rows, is_zero)
    )
    left = needed = source >= 0
    splits_a_word = (zero.any(1) & (needed & ~zero).any(1)).any()
    if splits_a_word:
        left = left & ~zero
    parts = []
    while left.any():
        first = left.argmax(1)[:, None]
        chosen = [np.take_along_axis(each, first, 1) for each in (source, sublane, lane)]
        taken = left & (source == chosen[0]) & (sublane == chosen[1]) & (lane == chosen[2])
        words = Words(np.where(taken.any(1), chosen[0][:, 0], -1), chosen[1][:, 0], chosen[2][:, 0])
        parts.append((move_words(plan, words, range(plan.source_count)), taken))
        left = left & ~taken
    if len(parts) == 1 and not splits_a_word:
        return parts[0][0]
    result, fields = None, ((1 << width) - 1) << np.arange(packing)[:, None] * width
    for value, taken in parts:
        bits = np.bitwise_or.reduce(np.where(taken, fields, 0), 1)
        masked = plan.op("arith.andi", WORDS, value, table(plan, bits, np.asarray(needed.any(1))))
        result = masked if result is None else plan.op("arith.ori", WORDS, result, masked)
    return splat(plan, 0) if result is None else result


def _repack(plan: Plan, rows: Words, subelement: np.ndarray, width: int) -> int:
    packing, packed = 32 // width, vreg_type(f"i{width}")

    def slots(unpack: str, pack: str) -> list[Words]:
        slot, sublane = (
            (subelement, rows.sublane)
            if unpack == "interleaved"
            else divmod(rows.sublane * packing + subelement, SUBLANES)
        )
        source = np.where(rows.source < 0, -1, rows.source * packing + slot)
        order = np.arange(SUBLANES * packing)
        cuts = order.reshape(-1, packing).T if pack == "interleaved" else order.reshape(packing, -1)
        return [Words(source[cut], sublane[cut], rows.lane[cut]) for cut in cuts]

    def sources(parts: list[Words]) -> list[int]:
        numbers = np.array([each.source for each in parts])
        return distinct(numbers[numbers >= 0])

    def estimate(formats: tuple[str, str]) -> int:
        parts = slots(*formats)
        return sum(each.routes(plan.target)[0][0] for each in parts) + len(sources(parts))

    unpack, pack = min(((a, b) for a in _FORMATS for b in _FORMATS), key=estimate)
    parts = slots(unpack, pack)
    unpacked = {
        number: plan.op(
            "tpu.unpack_subelements",
            WORDS,
            plan.op(BITCAST, packed, number // packing),
            index=f"{number % packing} : i32",
            pack_format=f"#tpu.pack_format<{unpack}>",
            integer_extended="false",
        )
        for number in sources(parts)
    }
    filled = {
        slot: move_words(plan, words, unpacked)
        for slot, words in enumerate(parts)
        if (words.source >= 0).any()
    }
    return plan.op(
        "tpu.pack_subelements",
        packed,
        *filled.values(),
        positions=dense_array(list(filled)),
        pack_format=f"#tpu.pack_format<{pack}>",
    )


plan = make_plan  # TRANSITIONAL
