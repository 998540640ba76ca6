"""The laws of Triton's layouts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from triton_cases import blocked_fields, shapes

from mosaic_opt.layout.triton import encodings
from mosaic_opt.layout.triton.linear import Conversion, classify_conversion

POWERS = st.sampled_from([1, 2, 4, 8])


@pytest.mark.parametrize(("order", "element"), [((1, 0), (9, 25)), ((0, 1), (14, 17))])
def test_the_order_says_which_dimension_counts_first(order, element):
    layout = encodings.blocked((32, 32), sizes=(1, 4), lanes=(8, 4), warps=(4, 1), order=order)
    assert layout.element(register=5, lane=6, warp=1) == element


@given(shapes(3), blocked_fields(3))
def test_a_blocked_layout_holds_every_element_equally_often(shape, fields):
    layout = encodings.blocked(shape, **fields)
    counts = np.bincount(layout.table.ravel(), minlength=math.prod(shape))
    assert len(set(counts)) == 1
    threads_with_the_first = (layout.table == 0).any(axis=2).sum()
    assert layout.has_copies == (threads_with_the_first > 1)


@given(shapes(2), blocked_fields(2), st.integers(0, 1))
def test_a_slice_leaves_each_thread_its_elements(shape, fields, dim):
    parent = encodings.blocked((*shape[:dim], 1, *shape[dim + 1 :]), **fields)
    before, after = (x.table.reshape(128, -1) for x in (parent, parent.without(dim)))
    assert list(map(set, before)) == list(map(set, after))


@given(shapes(2), blocked_fields(2), blocked_fields(2))
def test_a_conversion_needs_a_barrier_if_elements_change_warps(shape, first, second):
    source, target = encodings.blocked(shape, **first), encodings.blocked(shape, **second)
    kind = classify_conversion(source, target)
    if any(set(a.flat) != set(b.flat) for a, b in zip(source.table, target.table, strict=True)):
        assert kind == Conversion.BLOCK_MEMORY
    assert classify_conversion(source, source) == Conversion.FREE


@given(shapes(2), POWERS, POWERS, POWERS, st.permutations([0, 1]))
def test_a_swizzle_moves_elements_within_their_rows(shape, vec, per_phase, max_phase, order):
    offsets = encodings.swizzled_offsets(
        shape, vec=vec, per_phase=per_phase, max_phase=max_phase, order=order
    )
    rows = offsets.transpose(order[::-1])
    assert np.array_equal(np.sort(rows).ravel(), np.arange(offsets.size))


@pytest.mark.parametrize(
    ("sizes", "lanes", "warps", "order", "axis", "shuffles", "warp_bits"),
    [
        ((1, 4), (8, 4), (4, 1), (1, 0), 1, [1, 2], 0),
        ((1, 4), (8, 4), (4, 1), (1, 0), 0, [4, 8, 16], 2),
        ((1, 2), (8, 4), (1, 4), (0, 1), 1, [8, 16], 2),
    ],
)
def test_a_reduction_shuffles_the_lanes_along_its_axis(
    sizes, lanes, warps, order, axis, shuffles, warp_bits
):
    layout = encodings.blocked((32, 32), sizes=sizes, lanes=lanes, warps=warps, order=order)
    assert [1 << bit for bit in layout.bits_along(layout.lanes, axis)] == shuffles
    assert len(layout.bits_along(layout.warps, axis)) == warp_bits
