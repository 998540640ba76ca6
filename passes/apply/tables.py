"""Constant masks and vregs. The chip has no constants but splats, so they are computed."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np

from mosaic_opt.layout.vector import LANES, SUBLANES
from mosaic_opt.passes.apply.builder import FLAGS, WORDS, Emitter, iota, number, select, splat

SUBLANE, LANE = np.indices((SUBLANES, LANES))
Box = tuple[int, int, int, int]
_MANY_BOXES = 12


def _boxes(wanted: np.ndarray, allowed: np.ndarray) -> Iterator[Box]:
    """Boxes inside `allowed` that cover `wanted`."""
    left = wanted.copy()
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
        one = e.op("tpu.create_mask", FLAGS, *(number(e, each, "index") for each in box))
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


def _piecewise(e: Emitter, values: np.ndarray, care: np.ndarray, exact: bool = False) -> Any:
    distinct, counts = np.unique(values[care], return_counts=True)
    first, *rest = distinct[np.argsort(-counts, kind="stable")].tolist()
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
    distinct, counts = np.unique(steps, return_counts=True)
    return int(distinct[counts.argmax()]) if steps.size else 0


def table(e: Emitter, values: np.ndarray, care: np.ndarray) -> Any:
    """A vreg of words: a linear function of the position, plus a constant for each region."""
    if not care.any():
        return splat(e, 0)
    slopes = [
        (down, across)
        for down in (0, _usual_step(values.T, care.T))
        for across in (0, _usual_step(values, care))
    ]
    down, across = min(
        slopes,
        key=lambda slope: np.unique((values - slope[0] * SUBLANE - slope[1] * LANE)[care]).size,
    )
    rest = values - down * SUBLANE - across * LANE
    terms = [
        iota(e, dim) if slope == 1 else e.op("arith.muli", WORDS, iota(e, dim), splat(e, slope))
        for dim, slope in enumerate((down, across))
        if slope
    ]
    if rest[care].any() or not terms:
        terms.append(_piecewise(e, rest, care))
    return reduce(lambda a, b: e.op("arith.addi", WORDS, a, b), terms)
