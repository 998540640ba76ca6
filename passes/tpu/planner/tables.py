"""Constant masks and vregs. The chip has no constants but splats, so they are computed."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice, product
from typing import Any

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    FLAGS,
    WORDS,
    Emitter,
    iota,
    scalar_constant,
    select,
    splat,
)

SUBLANE, LANE = np.indices((SUBLANES, LANES))
Box = tuple[int, int, int, int]
_MANY_BOXES = 12


def _boxes(wanted: np.ndarray, allowed: np.ndarray) -> Iterator[Box]:
    """Boxes inside `allowed` that cover `wanted`."""
    left = wanted.copy()
    if left.any():
        rows, lanes = np.flatnonzero(left.any(1)), np.flatnonzero(left.any(0))
        top, bottom, low, high = int(rows[0]), int(rows[-1]) + 1, int(lanes[0]), int(lanes[-1]) + 1
        if allowed[top:bottom, low:high].all():  # Make it as large as may be: others can share it.
            if allowed[:, low:high].all():
                top, bottom = 0, SUBLANES
            if allowed[top:bottom, :low].all():
                low = 0
            if allowed[top:bottom, high:].all():
                high = LANES
            yield top, low, bottom, high
            return
    while left.any():
        top, first = divmod(int(left.argmax()), LANES)
        blocked = np.flatnonzero(~allowed[top])
        low = int(blocked[blocked < first].max(initial=-1)) + 1
        high = int(blocked[blocked > first].min(initial=LANES))
        # Narrow it to the lanes that are needed, if that lets it reach further down.
        needed = np.flatnonzero(left[top, low:high]) + low
        spans = (low, high), (int(needed[0]), int(needed[-1]) + 1)
        heights = [int(np.append(allowed[top:, a:b].all(1), False).argmin()) for a, b in spans]
        gains = [left[top : top + h, a:b].sum() for (a, b), h in zip(spans, heights, strict=True)]
        best = int(np.argmax(gains))
        (low, high), bottom = spans[best], top + heights[best]
        left[top:bottom, low:high] = False
        yield top, low, bottom, high


def _union(e: Emitter, boxes: list[Box]) -> Any:
    result = None
    for box in boxes or [(0, 0, 0, 0)]:
        one = e.op("tpu.create_mask", FLAGS, *(scalar_constant(e, each, "index") for each in box))
        result = one if result is None else e.op("arith.ori", FLAGS, result, one)
    return result


def mask(e: Emitter, true: np.ndarray, false: np.ndarray) -> Any:
    """A mask with these two sets of positions. The others may be either."""
    boxes = list(islice(_boxes(true, ~false), _MANY_BOXES + 1))
    if len(boxes) <= _MANY_BOXES:
        return _union(e, boxes)
    # Each run of 32 lanes reads its own bit of a constant word.
    words = (true.astype(np.int64) << LANE % 32).reshape(SUBLANES, -1, 32).sum(-1).repeat(32, 1)
    table = _piecewise(e, words, (true | false).any(1, keepdims=True).repeat(LANES, 1), exact=True)
    shifted = e.op("arith.shrui", WORDS, table, e.op("arith.andi", WORDS, iota(e, 1), splat(e, 31)))
    return e.op(
        "arith.cmpi",
        FLAGS,
        e.op("arith.andi", WORDS, shifted, splat(e, 1)),
        splat(e, 0),
        predicate="1",
    )


def blend(
    e: Emitter, here: np.ndarray, there: np.ndarray, chosen: Any, other: Any, type: str = WORDS
) -> Any:
    """`chosen` at the positions `here`, and `other` at those `there`."""
    if not there.any():
        return chosen
    if (
        len(list(islice(_boxes(here, ~there), 2))) > 1
        and len(list(islice(_boxes(there, ~here), 2))) == 1
    ):
        return select(e, mask(e, there, here), other, chosen, type)
    return select(e, mask(e, here, there), chosen, other, type)


def _by_frequency(values: np.ndarray) -> list[int]:
    numbers = distinct(values)
    counts = np.bincount(np.searchsorted(numbers, values))
    return [numbers[i] for i in np.argsort(-counts, kind="stable").tolist()]


def _piecewise(e: Emitter, values: np.ndarray, care: np.ndarray, exact: bool = False) -> Any:
    first, *rest = _by_frequency(values[care])
    result, done = splat(e, first), care & (values == first)
    for value in rest:
        here = care & (values == value)
        if exact:
            result = select(e, _union(e, list(_boxes(here, ~done))), splat(e, value), result)
        else:
            result = blend(e, here, done, splat(e, value), result)
        done |= here
    return result


def _usual_step(values: np.ndarray, care: np.ndarray) -> int:
    """The most common difference between neighbours in a row."""
    steps = np.diff(values)[care[:, 1:] & care[:, :-1]]
    return _by_frequency(steps)[0] if steps.size else 0


def table(e: Emitter, values: np.ndarray, care: np.ndarray, modulus: int = 1 << 32) -> Any:
    """A vreg of words: a linear function of the position, plus a constant for each region.

    The words need only be right modulo `modulus`.
    """
    if not care.any():
        return splat(e, 0)

    def rest(slopes: tuple[int, int]) -> np.ndarray:
        return np.asarray((values - slopes[0] * SUBLANE - slopes[1] * LANE) % modulus)

    def cost(slopes: tuple[int, int]) -> int:
        constants = distinct(rest(slopes)[care])
        ramps = sum(2 if slope == 1 else 3 for slope in slopes if slope)
        return 2 * len(constants) + ramps - (constants == [0])

    downs, acrosses = (0, 1, _usual_step(values.T, care.T)), (0, 1, _usual_step(values, care))
    slopes = min(product(dict.fromkeys(downs), dict.fromkeys(acrosses)), key=cost)
    terms = [
        iota(e, dim) if slope == 1 else e.op("arith.muli", WORDS, iota(e, dim), splat(e, slope))
        for dim, slope in enumerate(slopes)
        if slope
    ]
    if rest(slopes)[care].any() or not terms:
        terms.append(_piecewise(e, rest(slopes), care))
    return reduce(lambda a, b: e.op("arith.addi", WORDS, a, b), terms)
