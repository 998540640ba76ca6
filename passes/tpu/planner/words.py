"""Planning the moves of whole words between sublanes, lanes and vregs.

The direct way rotates or gathers each source, and blends the outcomes. It may be cheaper to blend
the sources first, to blend them between the two kinds of move, or to transpose them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.plans import BLOCK, TRANSPOSE, TRANSPOSE_COST, Plan
from mosaic_opt.passes.tpu.planner.tables import LANE, SUBLANE, blend, table
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, dense_array, rotate

Values = Mapping[int, int] | Sequence[int]
"""The plan's number for each source."""


class Words(NamedTuple):
    """Where each word of a result comes from. A source of -1 means padding."""

    source: np.ndarray
    sublane: np.ndarray
    lane: np.ndarray

    def estimate(self, target: Target) -> int:
        """About how many ops the direct way takes."""
        care = self.source >= 0
        if not care.any():
            return 0
        numbers = distinct(self.source[care])
        source = np.searchsorted(numbers, self.source[care])
        needs = np.zeros((len(numbers), SUBLANES, SUBLANES), np.bool_)
        needs[source, SUBLANE[care], self.sublane[care]] = True
        down, across = (
            np.bincount(source, moved[care]) > 0
            for moved in (self.sublane != SUBLANE, self.lane != LANE)
        )
        layers = np.where(target.gathers_sublanes & ~across, 1, needs.sum(2).max(1))
        return int((layers * (1 + down + across)).sum()) - 1

    def order(self) -> list[int]:
        """The sources, as a walk down each lane in turn meets them."""
        return list(dict.fromkeys(self.source.T[self.source.T >= 0].tolist()))

    def transposed(self, order: list[int]) -> "Words":
        """The same map over the transposes of blocks of sources, taken in this order."""
        slot = np.zeros(max(order) + 1, np.int64)
        slot[order] = np.arange(len(order))
        block, within = divmod(slot[np.maximum(self.source, 0)], BLOCK)
        source = np.where(self.source >= 0, block * BLOCK + self.lane // SUBLANES, -1)
        return Words(source, self.lane % SUBLANES, within * SUBLANES + self.sublane)

    def by_way_of(self, sublane: np.ndarray, lane: np.ndarray) -> "Route | None":
        """Through as few vregs as will hold each word at this position on its way."""
        spot, origin = sublane * LANES + lane, self.sublane * LANES + self.lane
        stages: list[np.ndarray] = []
        through = np.full(spot.shape, -1)
        order = self.order()
        for source in order:
            here = self.source == source
            spots, own = spot[here], np.zeros(spot.size, np.int64)
            own[spots] = origin[here]
            if (own[spots] != origin[here]).any():
                return None
            free = next((i for i, each in enumerate(stages) if (each[0, spots] < 0).all()), None)
            if free is None:
                free = len(stages)
                stages.append(np.full((2, spot.size), -1))
            stages[free][0, spots], stages[free][1, spots], through[here] = source, own[spots], free
        grids = (each.reshape(2, SUBLANES, LANES) for each in stages)
        first = [Words(source, *divmod(place, LANES)) for source, place in grids]
        return Route(first, Words(through, sublane, lane))

    def routes(self, target: Target) -> list[tuple[int, "Route"]]:
        """The ways that are worth planning, with their estimates, the lowest first."""
        direct = self.estimate(target)
        found = [(direct, Route([], self))]
        if direct > 2:
            for middle in (self.sublane, self.lane), (self.sublane, LANE), (SUBLANE, self.lane):
                if route := self.by_way_of(*middle):
                    stages = (*route.first, route.last)
                    found.append((sum(each.estimate(target) for each in stages), route))
        if min(cost for cost, _ in found) > TRANSPOSE_COST:
            for order in {
                tuple(each): each for each in (self.order(), sorted(self.order()))
            }.values():
                last = self.transposed(order)
                cost = last.estimate(target) + TRANSPOSE_COST * -(-len(order) // BLOCK)
                found.append((cost, Route([], last, order)))
        found.sort(key=lambda pair: pair[0])
        return [pair for pair in found if pair[0] <= 1.3 * found[0][0] + 1]


class Route(NamedTuple):
    first: list[Words]
    """The vregs to make on the way, if any. They are then the sources of `last`."""
    last: Words
    transposes: Sequence[int] = ()

    def follow(self, plan: Plan, values: Values) -> int:
        if self.transposes:
            sources, values = [values[each] for each in self.transposes], {}
            for number in distinct(self.last.source[self.last.source >= 0]):
                block = sources[number // BLOCK * BLOCK :][:BLOCK]
                block += block[:1] * (BLOCK - len(block))
                values[number] = plan.op(TRANSPOSE, WORDS, *block, pick=str(number % BLOCK))
        elif self.first:
            values = [_direct(plan, each, values) for each in self.first]
        return _direct(plan, self.last, values)


def move_words(plan: Plan, words: Words, values: Values) -> int:
    return plan.cheapest([route.follow(plan, values) for _, route in words.routes(plan.target)])


def _direct(plan: Plan, words: Words, values: Values) -> int:
    result, done = 0, np.zeros((SUBLANES, LANES), np.bool_)
    for number in dict.fromkeys(words.source[words.source >= 0].tolist()):
        for here, value in _layers(plan, words, values[number], words.source == number):
            result = blend(plan, here, done, value, result)
            done |= here
    return result


def _gather(plan: Plan, vreg: int, indices: np.ndarray, here: np.ndarray, dim: int) -> int:
    """The chip takes each index modulo the size of the dimension."""
    numbers = table(plan, indices, here, modulus=(SUBLANES, LANES)[dim])
    return plan.op("tpu.dynamic_gather", WORDS, vreg, numbers, dimensions=dense_array([dim]))


def _is_one(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())


def _layers(
    plan: Plan, words: Words, vreg: int, left: np.ndarray
) -> Iterator[tuple[np.ndarray, int]]:
    """Sets of positions that one source fills, each with a vreg that is right there."""
    down, across = (SUBLANE - words.sublane) % SUBLANES, (LANE - words.lane) % LANES
    needs = np.zeros((SUBLANES, SUBLANES), np.bool_)
    needs[SUBLANE[left], words.sublane[left]] = True
    layers = needs.sum(1).max()
    if layers > 2 and plan.target.gathers_sublanes and not across[left].any():
        yield left, _gather(plan, vreg, words.sublane, left, 0)
        return

    def sublanes(value: int, where: np.ndarray) -> int:
        if _is_one(down[where]):
            return rotate(plan, value, int(down[where][0]), 0)  # type: ignore[no-any-return]
        taken = words.sublane[SUBLANE[:, 0], where.argmax(1)]
        indices = dense_array(np.where(where.any(1), taken, taken[where.any(1)][0]).tolist())
        return plan.op("tpu.gather", WORDS, value, indices=indices, dimension="0 : i32")

    rotates = len(distinct(down[left])) <= layers
    while left.any():
        if rotates:
            here = left & (down == down[left][0])
        else:
            here = left & (words.sublane == words.sublane[SUBLANE[:, 0], left.argmax(1)][:, None])
        left = left & ~here
        amounts, diagonal = distinct(across[here]), (words.lane - SUBLANE)[here]
        if len(amounts) <= 2:
            for amount in amounts:
                part = here & (across == amount)
                yield part, sublanes(rotate(plan, vreg, amount, 1), part)
        elif (
            _is_one(words.sublane[here])
            and not _is_one(SUBLANE[here])
            and _is_one(diagonal)
            and diagonal[0] >= 0
        ):
            row, lane = sublanes(vreg, here), f"{diagonal[0]} : i32"
            yield here, plan.op("tpu.broadcast_in_sublanes", WORDS, row, lane=lane)
        else:
            yield here, _gather(plan, sublanes(vreg, here), words.lane, here, 1)
