"""Choosing how whole words get to their positions.

The direct route (`words.py`) moves each source by itself, so it costs more with every source. Two
other kinds of route may be cheaper:

- In two stages. The sources are first blended into a few vregs, which then move as one. In the
  first stage the words stay where they are, or go to their final lanes, or to their final sublanes.
- Through the transpose unit, after which the lanes of the sources are sublanes.

Every route gets a quick estimate. Only the most promising are planned, and their costs decide.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.plans import TRANSPOSE, TRANSPOSE_COST, VREGS_PER_SQUARE, Plan
from mosaic_opt.passes.tpu.planner.tables import LANE, SUBLANE
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS
from mosaic_opt.passes.tpu.planner.words import SourceValues, Words, estimate_ops, move_directly

_ESTIMATE_TOLERANCE = 1.3
"""A route is planned if its estimate is at most this many times the lowest, plus one op.

An estimate counts moves and blends as 1 each. It sees neither what they cost on the chip nor the
masks and indices that they need, so it can put close routes in the wrong order. Planning them all
would find that out, but planning is the slow part.
"""
_TOO_CHEAP_FOR_STAGES = 2
"""Two stages save a move by sharing it, and two moves with their blend are three ops."""


class Route(NamedTuple):
    """One way to move words: a direct move, which two kinds of preparation can come before."""

    estimate: int
    """About how many ops it takes."""
    last: Words
    """The direct move that gives the result."""
    stages: Sequence[Words] = ()
    """The vregs to make first, if any. They are then the sources of `last`."""
    transposed: Sequence[int] = ()
    """The sources to transpose first, if any, 16 to a square. `last` reads the squares' vregs."""


def move_words(plan: Plan, words: Words, values: SourceValues) -> int:
    """Plans a move of whole words by its cheapest route, and returns the result's value."""
    routes = find_routes(words, plan.target)
    return plan.cheapest([_follow(plan, route, values) for route in routes])


def find_routes(words: Words, target: Target) -> list[Route]:
    """Returns the routes that are worth planning, the one with the lowest estimate first."""
    direct = Route(estimate_ops(words, target), words)
    routes = [direct]
    if direct.estimate > _TOO_CHEAP_FOR_STAGES:
        unmoved = words.sublane, words.lane
        in_final_lanes = words.sublane, LANE
        in_final_sublanes = SUBLANE, words.lane
        for sublane, lane in (unmoved, in_final_lanes, in_final_sublanes):
            if route := _route_in_stages(words, sublane, lane, target):
                routes.append(route)
    if min(route.estimate for route in routes) > TRANSPOSE_COST:
        order = _sources_by_lane(words)
        routes.append(_route_by_transpose(words, order, target))
        if order != sorted(order):
            routes.append(_route_by_transpose(words, sorted(order), target))
    routes.sort(key=lambda route: route.estimate)
    limit = _ESTIMATE_TOLERANCE * routes[0].estimate + 1
    return [route for route in routes if route.estimate <= limit]


def _sources_by_lane(words: Words) -> list[int]:
    """Returns the sources in the order in which a walk down each lane in turn meets them."""
    by_lane = words.source.T
    return list(dict.fromkeys(by_lane[by_lane >= 0].tolist()))


def _route_in_stages(
    words: Words, sublane: np.ndarray, lane: np.ndarray, target: Target
) -> Route | None:
    """Returns the route on which each word stops at this sublane and lane, both of shape (8, 128).

    Sources share a vreg there if their stops do not overlap. There is no such route if two words
    of one source would have the same stop.
    """
    vreg_size = SUBLANES * LANES
    stop = sublane * LANES + lane  # (8, 128), as are the next two.
    start = words.sublane * LANES + words.lane
    stage_of = np.full(stop.shape, -1)
    # For each position of each stage, the source and the position in it. Each is (1024,).
    stage_sources: list[np.ndarray] = []
    stage_starts: list[np.ndarray] = []
    for source in _sources_by_lane(words):
        here = words.source == source
        stops, starts = stop[here], start[here]
        start_by_stop = np.zeros(vreg_size, np.int64)
        start_by_stop[stops] = starts
        if (start_by_stop[stops] != starts).any():
            return None
        with_room = (i for i, taken in enumerate(stage_sources) if (taken[stops] < 0).all())
        stage = next(with_room, len(stage_sources))
        if stage == len(stage_sources):
            stage_sources.append(np.full(vreg_size, -1))
            stage_starts.append(np.full(vreg_size, -1))
        stage_sources[stage][stops] = source
        stage_starts[stage][stops] = starts
        stage_of[here] = stage

    stages = [
        Words(sources.reshape(SUBLANES, LANES), *divmod(starts.reshape(SUBLANES, LANES), LANES))
        for sources, starts in zip(stage_sources, stage_starts, strict=True)
    ]
    last = Words(stage_of, sublane, lane)
    estimate = sum(estimate_ops(move, target) for move in (*stages, last))
    return Route(estimate, last, stages=stages)


def _route_by_transpose(words: Words, order: list[int], target: Target) -> Route:
    """Returns the route that stacks the sources into squares in this order, and transposes those.

    The word in row `r` and lane `l` of a square is then in its row `l` and lane `r`.
    """
    rank = np.zeros(max(order) + 1, np.int64)
    rank[order] = np.arange(len(order))
    square, vreg_in_square = divmod(rank[np.maximum(words.source, 0)], VREGS_PER_SQUARE)
    new_vreg, new_sublane = divmod(words.lane, SUBLANES)
    last = Words(
        source=np.where(words.source >= 0, square * VREGS_PER_SQUARE + new_vreg, -1),
        sublane=new_sublane,
        lane=vreg_in_square * SUBLANES + words.sublane,
    )
    squares = -(-len(order) // VREGS_PER_SQUARE)
    return Route(estimate_ops(last, target) + TRANSPOSE_COST * squares, last, transposed=order)


def _follow(plan: Plan, route: Route, values: SourceValues) -> int:
    """Adds a route's ops to the plan, and returns the value of its result."""
    if route.transposed:
        stacked = [values[source] for source in route.transposed]
        values = {}
        for number in distinct(route.last.source[route.last.source >= 0]):
            pick = number % VREGS_PER_SQUARE
            square = stacked[number - pick : number - pick + VREGS_PER_SQUARE]
            filler = [square[0]] * (VREGS_PER_SQUARE - len(square))
            values[number] = plan.op(TRANSPOSE, WORDS, *square, *filler, pick=str(pick))
    elif route.stages:
        values = [move_directly(plan, stage, values) for stage in route.stages]
    return move_directly(plan, route.last, values)
