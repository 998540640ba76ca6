"""Planning the moves of packed elements, several of which share a 32-bit word.

If every element keeps its place in its word, the words move, and a result word that has elements
from several is put together with masks. Otherwise the sources are unpacked into one word for each
element, those words move, and they are packed again.

Here a `Words` names the word that each *element* of the result comes from, so its arrays have shape
(8 * packing, 128): a row for each subelement of each sublane. So do `is_zero` and `subelement`.
"""

import math
from itertools import product

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.plans import Plan
from mosaic_opt.passes.tpu.planner.routes import find_routes, move_words
from mosaic_opt.passes.tpu.planner.tables import table
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    BITCAST,
    WORDS,
    dense_array,
    select,
    splat,
    vreg_type,
)
from mosaic_opt.passes.tpu.planner.words import Words

_PACK_FORMATS = ("interleaved", "compressed")
"""Which rows of a packed vreg one slot is: one subelement of each sublane, or 8 adjacent rows."""
_MOST_SEAMS = 2
"""A `tpu.create_subelement_mask` is one range of rows, which has two ends."""


def move_with_words(plan: Plan, elements: Words, is_zero: np.ndarray, width: int) -> int:
    """Plans a move in which every element keeps its place in its word. Returns a vreg of words.

    `is_zero` marks the elements that come from the vreg of zeros.
    """
    packing = 32 // width
    by_bit_masks = _merge_by_bit_masks(plan, elements, is_zero, width)
    seams = _find_seams(elements, packing)
    has_row_mask = 0 < len(seams) <= _MOST_SEAMS and packing <= plan.target.flags_per_word
    if not has_row_mask or is_zero.any():
        return by_bit_masks
    start, end = [0, *seams][-2:]
    by_row_mask = _merge_by_row_mask(plan, elements, range(start, end), width)
    return plan.cheapest([by_row_mask, by_bit_masks])


def _find_seams(elements: Words, packing: int) -> list[int]:
    """Returns the rows that, in some lane, come from another word than those above in their word.

    Two 16-bit vectors that are joined at row 3 have a seam there, in the middle of sublane 1.
    """
    words = (elements.source * SUBLANES + elements.sublane) * LANES + elements.lane
    seams = []
    none_yet = np.full(LANES, -1)
    above = none_yet  # In each lane, the source word of the rows since the last seam or sublane.
    for row, (word, needed) in enumerate(zip(words, elements.source >= 0, strict=True)):
        if row % packing == 0:
            above = none_yet
        elif (needed & (above >= 0) & (above != word)).any():
            seams.append(row)
            above = none_yet
        above = np.where(needed, word, above)
    return seams


def _merge_by_row_mask(plan: Plan, elements: Words, rows: range, width: int) -> int:
    """Plans these rows and the other rows apart, and selects between the two by subelement."""
    packed = vreg_type(f"i{width}")
    row = np.arange(len(elements.source))[:, None]
    is_inside = (row >= rows.start) & (row < rows.stop)
    no_zeros = np.zeros(elements.source.shape, np.bool_)

    def move_only(wanted: np.ndarray) -> int:
        part = elements._replace(source=np.where(wanted, elements.source, -1))
        return plan.op(BITCAST, packed, move_with_words(plan, part, no_zeros, width))

    inside, outside = move_only(is_inside), move_only(~is_inside)
    ends = {"from": f"{rows.start} : i32", "to": f"{rows.stop} : i32"}
    mask = plan.op("tpu.create_subelement_mask", vreg_type("i1", width), **ends)
    return plan.op(BITCAST, WORDS, select(plan, mask, inside, outside, packed))


def _merge_by_bit_masks(plan: Plan, elements: Words, is_zero: np.ndarray, width: int) -> int:
    """Moves words in as many rounds as a result word has source words, and ORs their wanted bits.

    This serves any pattern on any chip. With one round, it is a plain move of words.
    """
    packing = 32 // width
    by_word = (SUBLANES, packing, LANES)  # The shape of the arrays below, but where one is given.
    source, sublane, lane = (array.reshape(by_word) for array in elements)
    is_zero = is_zero.reshape(by_word)
    needed = source >= 0

    # If zeros share a word with data, bits have to be cleared anyway, and that makes all the zeros.
    clears_bits = (is_zero.any(1) & (needed & ~is_zero).any(1)).any()
    left = needed & ~is_zero if clears_bits else needed

    rounds = []  # Each is a vreg of moved words, and the elements that it has right.
    while left.any():
        # Each result word fetches the source word of its first element that is left.
        first = left.argmax(1)[:, None]  # (8, 1, 128), as are the next three.
        its_source = np.take_along_axis(source, first, 1)
        its_sublane = np.take_along_axis(sublane, first, 1)
        its_lane = np.take_along_axis(lane, first, 1)
        served = left & (source == its_source) & (sublane == its_sublane) & (lane == its_lane)
        words = Words(
            source=np.where(served.any(1), its_source[:, 0], -1),
            sublane=its_sublane[:, 0],
            lane=its_lane[:, 0],
        )
        rounds.append((move_words(plan, words, range(plan.source_count)), served))
        left = left & ~served
    if len(rounds) == 1 and not clears_bits:
        return rounds[0][0]

    subelement_bits = ((1 << width) - 1) << np.arange(packing)[:, None] * width  # (packing, 1)
    result = None
    for vreg, served in rounds:
        bits = np.bitwise_or.reduce(np.where(served, subelement_bits, 0), axis=1)  # (8, 128)
        masked = plan.op("arith.andi", WORDS, vreg, table(plan, bits, np.asarray(needed.any(1))))
        result = masked if result is None else plan.op("arith.ori", WORDS, result, masked)
    return splat(plan, 0) if result is None else result


def repack(plan: Plan, elements: Words, subelement: np.ndarray, width: int) -> int:
    """Plans any move of packed elements, by unpacking and packing. Returns a packed vreg.

    `subelement` says where in its source word each element is. Unpacking and packing each have two
    formats, and the pair that leaves the least to move is used.
    """
    packing = 32 // width
    packed = vreg_type(f"i{width}")

    unpack_format, pack_format = _best_formats(elements, subelement, plan.target)
    slots = _unpacked_moves(elements, subelement, unpack_format, pack_format)
    unpacked = {}
    for number in _sources_of(slots):
        source, slot = divmod(number, packing)
        unpacked[number] = plan.op(
            "tpu.unpack_subelements",
            WORDS,
            plan.op(BITCAST, packed, source),
            index=f"{slot} : i32",
            pack_format=f"#tpu.pack_format<{unpack_format}>",
            integer_extended="false",
        )
    filled = {
        slot: move_words(plan, words, unpacked)
        for slot, words in enumerate(slots)
        if (words.source >= 0).any()
    }
    return plan.op(
        "tpu.pack_subelements",
        packed,
        *filled.values(),
        positions=dense_array(list(filled)),
        pack_format=f"#tpu.pack_format<{pack_format}>",
    )


def _best_formats(elements: Words, subelement: np.ndarray, target: Target) -> tuple[str, str]:
    """Returns the formats to unpack and to pack with that are estimated to take the fewest ops."""
    pairs = list(product(_PACK_FORMATS, _PACK_FORMATS))
    best, fewest = pairs[0], math.inf
    for pair in pairs:
        slots = _unpacked_moves(elements, subelement, *pair)
        ops = len(_sources_of(slots))
        for words in slots:
            if ops < fewest:  # Otherwise this pair has lost, and its other routes do not matter.
                ops += find_routes(words, target)[0].estimate
        if ops < fewest:
            best, fewest = pair, ops
    return best


def _unpacked_moves(
    elements: Words, subelement: np.ndarray, unpack_format: str, pack_format: str
) -> list[Words]:
    """Returns, for each slot of the result, the move of words that fills it before it is packed.

    The sources of these moves are unpacked vregs: slot `i` of source `s` is `s * packing + i`.
    """
    packing = len(subelement) // SUBLANES
    if unpack_format == "interleaved":
        slot, sublane = subelement, elements.sublane
    else:
        slot, sublane = divmod(elements.sublane * packing + subelement, SUBLANES)
    source = np.where(elements.source < 0, -1, elements.source * packing + slot)

    rows = np.arange(SUBLANES * packing)
    if pack_format == "interleaved":
        rows_by_slot = rows.reshape(SUBLANES, packing).T
    else:
        rows_by_slot = rows.reshape(packing, SUBLANES)
    return [Words(source[rows], sublane[rows], elements.lane[rows]) for rows in rows_by_slot]


def _sources_of(moves: list[Words]) -> list[int]:
    sources = np.array([words.source for words in moves])
    return distinct(sources[sources >= 0])
