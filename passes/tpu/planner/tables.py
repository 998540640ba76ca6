"""Constant masks and vregs. The chip has no constants but splats, so they are computed.

A mask is a union of boxes. A vreg of words, a *table*, is a linear function of the sublane and the
lane, plus a constant for each region. Most positions of either are usually free to hold anything,
and that freedom is what keeps them cheap. These indices reverse the first 16 lanes:

>>> from mosaic_opt.layout.tpu.targets import TARGETS
>>> from mosaic_opt.passes.tpu.planner.plans import Plan
>>> plan = Plan(source_count=0, target=TARGETS["v5e"])
>>> print(plan.extract(table(plan, 15 - LANE, needed=LANE < 16)))
%0 = tpu.iota() dimensions = array<i32: 1>
%1 = arith.constant() value = dense<-1> : vector<8x128xi32>
%2 = arith.muli(%0, %1)
%3 = arith.constant() value = dense<15> : vector<8x128xi32>
%4 = arith.addi(%2, %3)
return %4

Arrays have a vreg's shape, (8, 128), unless another is stated.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    FLAGS,
    NOT_EQUAL,
    WORDS,
    Emitter,
    Value,
    iota,
    scalar_constant,
    select,
    splat,
)

SUBLANE, LANE = np.indices((SUBLANES, LANES))
"""The sublane and the lane of each position of a vreg."""
_MOST_BOXES = 12
"""A box costs two ops. A mask that needs more boxes than this is read from the bits of a table."""


class _Box(NamedTuple):
    """The sublanes `top:bottom` of the lanes `left:right`, in the order of `tpu.create_mask`."""

    top: int
    left: int
    bottom: int
    right: int


def mask(emitter: Emitter[Value], true: np.ndarray, false: np.ndarray) -> Value:
    """Returns a mask that is true and false at the flagged positions, and anything elsewhere."""
    boxes = _first_boxes(true, ~false, _MOST_BOXES + 1)
    if len(boxes) <= _MOST_BOXES:
        return _union(emitter, boxes)

    # Each run of 32 lanes holds the same word, and each lane tests its own bit of it.
    bits = (true.astype(np.int64) << LANE % 32).reshape(SUBLANES, -1, 32)
    words = bits.sum(-1).repeat(32, axis=1)
    needed = (true | false).any(1, keepdims=True).repeat(LANES, axis=1)
    word = _piecewise_constant(emitter, words, needed, only_boxes=True)
    bit_number = emitter.op("arith.andi", WORDS, iota(emitter, 1), splat(emitter, 31))
    shifted = emitter.op("arith.shrui", WORDS, word, bit_number)
    bit = emitter.op("arith.andi", WORDS, shifted, splat(emitter, 1))
    return emitter.op("arith.cmpi", FLAGS, bit, splat(emitter, 0), predicate=NOT_EQUAL)


def blend(
    emitter: Emitter[Value],
    here: np.ndarray,
    there: np.ndarray,
    chosen: Value,
    other: Value,
    type: str = WORDS,
) -> Value:
    """Returns a vreg that is `chosen` at the positions `here`, and `other` at those `there`."""
    if not there.any():
        return chosen
    # The opposite mask serves as well, and may be one box where this one is not.
    if len(_first_boxes(here, ~there, 2)) > 1 and len(_first_boxes(there, ~here, 2)) == 1:
        return select(emitter, mask(emitter, there, here), other, chosen, type)
    return select(emitter, mask(emitter, here, there), chosen, other, type)


def table(
    emitter: Emitter[Value], values: np.ndarray, needed: np.ndarray, modulus: int = 1 << 32
) -> Value:
    """Returns a vreg of words that equal `values`, modulo `modulus`, at the `needed` positions."""
    if not needed.any():
        return splat(emitter, 0)

    # `slopes` is what a step to the next sublane adds, and what a step to the next lane adds.
    def remainder(slopes: tuple[int, int]) -> np.ndarray:
        return np.asarray((values - slopes[0] * SUBLANE - slopes[1] * LANE) % modulus)

    def estimate_ops(slopes: tuple[int, int]) -> int:
        # A slope is an iota, a product unless it is 1, and a sum. A constant is a mask and a blend.
        ramps = sum(2 if slope == 1 else 3 for slope in slopes if slope)
        constants = distinct(remainder(slopes)[needed])
        return ramps + (1 if constants == [0] else 2 * len(constants))

    sublane_slopes = dict.fromkeys((0, 1, _usual_step(values.T, needed.T)))
    lane_slopes = dict.fromkeys((0, 1, _usual_step(values, needed)))
    slopes = min(product(sublane_slopes, lane_slopes), key=estimate_ops)

    addends = []
    for dim, slope in enumerate(slopes):
        if slope == 1:
            addends.append(iota(emitter, dim))
        elif slope:
            ramp = emitter.op("arith.muli", WORDS, iota(emitter, dim), splat(emitter, slope))
            addends.append(ramp)
    rest = remainder(slopes)
    if rest[needed].any() or not addends:
        addends.append(_piecewise_constant(emitter, rest, needed))
    total = addends[0]
    for addend in addends[1:]:
        total = emitter.op("arith.addi", WORDS, total, addend)
    return total


def _piecewise_constant(
    emitter: Emitter[Value], values: np.ndarray, needed: np.ndarray, only_boxes: bool = False
) -> Value:
    """Returns a vreg of `values` as a blend of splats, one for each value, the most common first.

    With `only_boxes` it never calls `mask`, which is how `mask` can call it.
    """
    most_common, *others = _by_frequency(values[needed])
    result = splat(emitter, most_common)
    done = needed & (values == most_common)
    for value in others:
        here = needed & (values == value)
        if only_boxes:
            region = _union(emitter, list(_cover(here, ~done)))
            result = select(emitter, region, splat(emitter, value), result)
        else:
            result = blend(emitter, here, done, splat(emitter, value), result)
        done |= here
    return result


def _by_frequency(values: np.ndarray) -> list[int]:
    """Returns the different numbers in an array of rank 1, the most common first."""
    numbers = distinct(values)
    counts = np.bincount(np.searchsorted(numbers, values))
    return [numbers[i] for i in np.argsort(-counts, kind="stable").tolist()]


def _usual_step(values: np.ndarray, needed: np.ndarray) -> int:
    """Returns the most common difference between needed neighbours in the rows of a matrix."""
    steps = np.diff(values)[needed[:, 1:] & needed[:, :-1]]
    return _by_frequency(steps)[0] if steps.size else 0


def _union(emitter: Emitter[Value], boxes: list[_Box]) -> Value:
    """Returns the mask that is true inside any of the boxes."""

    def box_mask(box: _Box) -> Value:
        bounds = [scalar_constant(emitter, bound, "index") for bound in box]
        return emitter.op("tpu.create_mask", FLAGS, *bounds)

    first, *others = boxes or [_Box(0, 0, 0, 0)]
    result = box_mask(first)
    for box in others:
        result = emitter.op("arith.ori", FLAGS, result, box_mask(box))
    return result


def _first_boxes(wanted: np.ndarray, allowed: np.ndarray, limit: int) -> list[_Box]:
    return list(islice(_cover(wanted, allowed), limit))


def _cover(wanted: np.ndarray, allowed: np.ndarray) -> Iterator[_Box]:
    """Yields boxes inside `allowed` that cover `wanted`: one if that can be done, else greedily."""
    if not wanted.any():
        return
    if box := _single_box(wanted, allowed):
        yield box
        return
    uncovered = wanted.copy()
    while uncovered.any():
        box = _box_at_first(uncovered, allowed)
        uncovered[box.top : box.bottom, box.left : box.right] = False
        yield box


def _single_box(wanted: np.ndarray, allowed: np.ndarray) -> _Box | None:
    """Returns a box inside `allowed` around all of `wanted`, if there is one.

    It reaches the vreg's edges where it may, so that more blends can share its mask.
    """
    sublanes, lanes = np.flatnonzero(wanted.any(1)), np.flatnonzero(wanted.any(0))
    top, bottom = int(sublanes[0]), int(sublanes[-1]) + 1
    left, right = int(lanes[0]), int(lanes[-1]) + 1
    if not allowed[top:bottom, left:right].all():
        return None
    if allowed[:, left:right].all():
        top, bottom = 0, SUBLANES
    if allowed[top:bottom, :left].all():
        left = 0
    if allowed[top:bottom, right:].all():
        right = LANES
    return _Box(top, left, bottom, right)


def _box_at_first(wanted: np.ndarray, allowed: np.ndarray) -> _Box:
    """Returns a box inside `allowed` that covers the first wanted position, and many others."""
    top, lane = divmod(int(wanted.argmax()), LANES)

    def reach_down(left: int, right: int) -> _Box:
        height = int(np.append(allowed[top:, left:right].all(1), False).argmin())
        return _Box(top, left, top + height, right)

    def covered(box: _Box) -> int:
        return int(wanted[box.top : box.bottom, box.left : box.right].sum())

    blocked = np.flatnonzero(~allowed[top])
    left = int(blocked[blocked < lane].max(initial=-1)) + 1
    right = int(blocked[blocked > lane].min(initial=LANES))
    # A box over just the wanted lanes may reach further down than the widest one does.
    lanes = np.flatnonzero(wanted[top, left:right]) + left
    widest, narrowest = reach_down(left, right), reach_down(int(lanes[0]), int(lanes[-1]) + 1)
    return max(widest, narrowest, key=covered)
