"""The laws of a GPU's layouts, and of the plans that are made from them."""

import itertools
import math

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from mosaic_opt.layout.gpu import matrices
from mosaic_opt.layout.gpu.copies import Slice, plan_copy
from mosaic_opt.layout.gpu.pieces import deal_out, first_holders, plan_pieces
from mosaic_opt.layout.gpu.registers import (
    Copies,
    LayoutError,
    TiledLayout,
    find_sources,
    plan_reduction,
)
from mosaic_opt.layout.gpu.storage import Storage
from mosaic_opt.layout.gpu.tensor_cores import describe_matrix

SHAPE = (16, 32)


@st.composite
def layouts(draw):
    """Splits a 16x32 tile into nine dimensions of 2, and gives them roles at random."""
    tiles = ((16, 32), (8, 16), (4, 8), (2, 4), (1, 2))
    dims = draw(st.permutations([-10, -9, -8, -7, -6, -5, -4, -3, -1]))
    threads = [dim if draw(st.integers(0, 5)) else Copies(2) for dim in dims[:7]]
    return TiledLayout(tiles, tuple(threads[:2]), tuple(threads[2:]), dims[7])


@given(layouts())
def test_a_layout_holds_every_element_equally_often(layout):
    copies = 2 ** sum(isinstance(dim, Copies) for dim in layout.warp_dims + layout.lane_dims)
    held = layout.table(SHAPE).reshape(128, -1)
    assert np.bincount(held.ravel()).tolist() == [copies] * math.prod(SHAPE)
    assert sorted(held[first_holders(held)]) == list(range(math.prod(SHAPE)))


@given(layouts(), layouts(), st.booleans())
def test_sources_are_found_just_if_each_warp_has_what_it_wants(first, second, same_warps):
    if same_warps:
        second = TiledLayout(first.tiles, first.warp_dims, first.lane_dims[::-1], first.vector_dim)
    held, wanted = (layout.table(SHAPE).reshape(128, -1) for layout in (first, second))
    sources = find_sources(held, wanted)
    by_warp = zip(wanted.reshape(4, -1), held.reshape(4, -1), strict=True)
    assert (sources is not None) == all(np.isin(*pair).all() for pair in by_warp)
    if sources:
        owners = np.arange(128)[:, None] // 32 * 32 + sources.lanes
        np.testing.assert_array_equal(held[owners, sources.slots], wanted)


@given(layouts(), st.sampled_from([[0], [1], [0, 1]]))
def test_following_a_reductions_plan_gives_the_sums(layout, dims):
    x, table = np.random.default_rng(0).integers(1000, size=SHAPE), layout.table(SHAPE)
    plan, own = plan_reduction(table, SHAPE, dims), x.ravel()[table.reshape(128, -1)]
    totals = np.stack([own[:, slots].sum(1) for slots in plan.groups], 1)
    for bit in plan.bits:
        totals = totals + totals[np.arange(128) ^ 1 << bit]
    np.testing.assert_array_equal(totals, np.ravel(x.sum(tuple(dims)))[plan.results])


@given(layouts(), st.sampled_from([(), (8, 8), (2, 16)]), st.sampled_from([1, 4, 16]))
def test_pieces_are_aligned_runs_that_cover_the_slots(layout, tile, most):
    offsets = Storage.dense(SHAPE, tile).offsets(layout.table(SHAPE).reshape(128, -1))
    pieces = plan_pieces(offsets, most)
    assert sorted(pieces.ravel()) == list(range(offsets.shape[1]))
    assert (offsets[:, pieces] % pieces.shape[1] == np.arange(pieces.shape[1])).all()


@given(st.integers(1, 3000), st.sampled_from([1, 4, 16]))
def test_any_number_of_elements_is_dealt_out(size, most):
    assert np.unique(deal_out(size, most)).tolist() == list(range(size))


@given(
    st.sampled_from([(), (8,), (4, 8), (2, 32)]),
    st.sampled_from([(512,), (4, 4, 32), (16, 2, 16), (2, 8, 4, 8), (1, 16, 32)]),
)
def test_a_reshape_moves_no_element(tile, shape):
    storage, flat = Storage.dense(SHAPE, tile), np.arange(512)
    try:
        reshaped = storage.reshaped(shape)
    except LayoutError:
        assert tile == (4, 8), "only true tiles can stand in the way"
        return
    np.testing.assert_array_equal(reshaped.offsets(flat), storage.offsets(flat))


@given(
    rows=st.sampled_from([8, 24, 512]),
    columns=st.sampled_from([64, 128, 320]),
    tile=st.sampled_from([(), (8, 64), (8, 16)]),
    first_row=st.sampled_from([0, 3, 8]),
    blocks=st.sampled_from([1, 2, 3, 4]),
)
def test_a_copys_instructions_put_each_element_in_its_place_once(
    rows, columns, tile, first_row, blocks
):
    buffer, starts = Storage.dense((rows, columns), tile), (first_row, 64)
    slices = [Slice(1024, 512, rows, first_row), Slice(512, 1, columns, 64)]
    try:
        plan = plan_copy(slices, buffer, bits=16).shared_among(blocks, may_split_rows=True)
    except LayoutError:
        assume(False)
    box = np.indices([axis.box for axis in plan.axes]).reshape(len(plan.axes), -1).T
    corner = [sum(starts[t.dim] // t.divisor * t.factor for t in x.terms) for x in plan.axes]
    filled, writes = np.full(rows * columns, -1), 0
    for shifts, offset in plan._replace(repeats=plan.repeats + plan.shares).instructions():
        sources = (box + corner + shifts) @ [axis.stride for axis in plan.axes]
        filled[offset // 2 :][: len(box)], writes = sources, writes + len(box)
    row, column = np.indices((rows, columns)).reshape(2, -1)
    assert writes == rows * columns
    np.testing.assert_array_equal(
        filled[buffer.offsets(np.arange(writes))], (first_row + row) * 512 + 64 + column
    )


def test_the_simulator_finds_a_matrix_where_its_descriptor_was_made_for():
    for swizzle, step in itertools.product([16, 32, 64, 128], range(4)):
        rows, k = Storage.dense((64, 64), (8, swizzle // 2)).dims
        own = range(16 * step, 16 * step + 16)
        made = describe_matrix(rows, k, range(64), own, bits=16, swizzle=swizzle)
        decoded = matrices.SharedMatrix.decode(made.bits)._replace(start=made.start)
        offsets = 2 * (rows.offset(np.arange(64))[:, None] + k.offset(np.array(own[::8])))
        np.testing.assert_array_equal(
            matrices.chunks_along_k(decoded, range(64), 32), offsets ^ (offsets >> 3 & swizzle - 16)
        )
