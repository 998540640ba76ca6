"""The direct move of whole words: rotate or gather each source, and blend the outcomes.

One op can give each sublane of the result one sublane of a source, and another can give each word
any lane of its own sublane. So the words of a source are split into *layers*, in each of which a
result sublane reads only one source sublane. A layer takes at most a move of sublanes and a move
of lanes, and then a blend into the result.

Arrays have a vreg's shape, (8, 128), unless another is stated.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.plans import Plan
from mosaic_opt.passes.tpu.planner.tables import LANE, SUBLANE, blend, table
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, dense_array, rotate

SourceValues = Mapping[int, int] | Sequence[int]
"""For the number of each source, the plan's value that is that vreg."""
_Part = tuple[np.ndarray, int]
"""Some positions of the result, as flags, and the value of a vreg that is right at those."""

_MOST_ROTATES = 2
"""With more rotates than this, one gather and its vreg of indices is taken instead."""


class Words(NamedTuple):
    """A move of words: for each position of the result, the word that it takes.

    A `source` of -1 means padding, and there `sublane` and `lane` mean nothing.
    """

    source: np.ndarray
    sublane: np.ndarray
    lane: np.ndarray


def estimate_ops(words: Words, target: Target) -> int:
    """Returns about how many moves and blends `move_directly` takes, without planning them."""
    needed = words.source >= 0
    if not needed.any():
        return 0
    sources = distinct(words.source[needed])
    source = np.searchsorted(sources, words.source[needed])  # (needed words,)
    reads = np.zeros((len(sources), SUBLANES, SUBLANES), np.bool_)  # (source, to, from)
    reads[source, SUBLANE[needed], words.sublane[needed]] = True

    # These three have shape (sources,).
    moves_sublanes = np.bincount(source, weights=(words.sublane != SUBLANE)[needed]) > 0
    moves_lanes = np.bincount(source, weights=(words.lane != LANE)[needed]) > 0
    layers = np.where(target.gathers_sublanes & ~moves_lanes, 1, reads.sum(2).max(1))
    # Every layer but the first also needs a blend.
    return int((layers * (1 + moves_sublanes + moves_lanes)).sum()) - 1


def move_directly(plan: Plan, words: Words, values: SourceValues) -> int:
    """Plans a move source by source, and returns the value of the result."""
    result = 0  # If all of the result is padding, any vreg will do.
    done = np.zeros((SUBLANES, LANES), np.bool_)
    for source in dict.fromkeys(words.source[words.source >= 0].tolist()):
        for here, moved in _move_source(plan, words, values[source], words.source == source):
            result = blend(plan, here, done, moved, result)
            done |= here
    return result


def _move_source(plan: Plan, words: Words, vreg: int, wanted: np.ndarray) -> Iterator[_Part]:
    """Yields the parts that together fill the `wanted` positions, all of which read `vreg`."""
    reads = np.zeros((SUBLANES, SUBLANES), np.bool_)  # (to, from)
    reads[SUBLANE[wanted], words.sublane[wanted]] = True
    least_layers = reads.sum(1).max()
    if (
        least_layers > _MOST_ROTATES
        and plan.target.gathers_sublanes
        and (words.lane == LANE)[wanted].all()
    ):
        yield wanted, _gather(plan, vreg, words.sublane, wanted, dim=0)
        return

    # Make each layer a rotate of the sublanes, unless that takes more layers.
    down = (SUBLANE - words.sublane) % SUBLANES
    layers_are_rotates = len(distinct(down[wanted])) <= least_layers
    left = wanted
    while left.any():
        if layers_are_rotates:
            layer = left & (down == down[left][0])
        else:
            layer = left & (words.sublane == _first_in_each_sublane(words.sublane, left)[:, None])
        left = left & ~layer
        yield from _move_layer(plan, words, vreg, layer)


def _move_layer(plan: Plan, words: Words, vreg: int, layer: np.ndarray) -> Iterator[_Part]:
    """Yields the parts that fill a layer. They differ in how the lanes move."""
    across = (LANE - words.lane) % LANES
    amounts = distinct(across[layer])
    if len(amounts) <= _MOST_ROTATES:
        for amount in amounts:
            part = layer & (across == amount)
            yield part, _move_sublanes(plan, words, rotate(plan, vreg, amount, dim=1), part)
        return

    in_sublanes = _move_sublanes(plan, words, vreg, layer)
    first_lane = (words.lane - SUBLANE)[layer]  # (words in the layer,)
    turns_row_into_column = (
        _all_equal(words.sublane[layer])
        and not _all_equal(SUBLANE[layer])
        and _all_equal(first_lane)
        and first_lane[0] >= 0
    )
    if turns_row_into_column:
        lane = f"{first_lane[0]} : i32"
        yield layer, plan.op("tpu.broadcast_in_sublanes", WORDS, in_sublanes, lane=lane)
    else:
        yield layer, _gather(plan, in_sublanes, words.lane, layer, dim=1)


def _move_sublanes(plan: Plan, words: Words, vreg: int, layer: np.ndarray) -> int:
    """Gives each sublane the one source sublane that it reads in this layer."""
    down = (SUBLANE - words.sublane)[layer] % SUBLANES  # (words in the layer,)
    if _all_equal(down):
        return rotate(plan, vreg, int(down[0]), dim=0)
    picks = _first_in_each_sublane(words.sublane, layer)  # (8,)
    is_needed = layer.any(1)  # (8,)
    # The other sublanes repeat a pick, so that a row which goes to only some is a plain broadcast.
    indices = dense_array(np.where(is_needed, picks, picks[is_needed][0]).tolist())
    return plan.op("tpu.gather", WORDS, vreg, indices=indices, dimension="0 : i32")


def _gather(plan: Plan, vreg: int, indices: np.ndarray, wanted: np.ndarray, dim: int) -> int:
    """Gives each wanted word the sublane (`dim` 0) or lane (`dim` 1) that its index names."""
    # The chip takes each index modulo the size of the dimension, which can make the table simpler.
    index_vreg = table(plan, indices, wanted, modulus=(SUBLANES, LANES)[dim])
    return plan.op("tpu.dynamic_gather", WORDS, vreg, index_vreg, dimensions=dense_array([dim]))


def _first_in_each_sublane(values: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Returns the value at the first flagged lane of each sublane, as an array of shape (8,)."""
    return np.asarray(values[SUBLANE[:, 0], flags.argmax(1)])


def _all_equal(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())
