"""The parts of `passes/tpu/apply` that need no IR, each against a plain model of what it promises."""

import doctest
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import Pattern
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.passes.tpu.apply import footprints, groupings, runs
from mosaic_opt.passes.tpu.apply.driver import lowered_op_names
from mosaic_opt.passes.tpu.apply.footprints import AxisIndices, Footprint
from mosaic_opt.passes.tpu.apply.groupings import StoredSublanes
from mosaic_opt.passes.tpu.apply.lowering import lowers
from mosaic_opt.passes.tpu.apply.runs import cover_with_runs, fold_into_loads
from mosaic_opt.passes.tpu.apply.scratch import SHUFFLE_PITCH, find_shuffles
from mosaic_opt.passes.tpu.apply.sources import Source


@pytest.mark.parametrize("module", [footprints, groupings, runs])
def test_the_worked_examples_are_true(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_a_second_rule_for_an_op_is_refused_and_registers_nothing():
    with pytest.raises(ValueError, match=r"'tpu\.matmul' has a lowering rule already"):
        lowers("test.new", "tpu.matmul")(lambda op, ctx: [])
    assert "test.new" not in lowered_op_names()


def pairs_of(run):
    return [(s, run.first + s * run.stride) for s in range(8) if run.enabled[s]]


@given(
    st.lists(st.lists(st.integers(0, 40), max_size=3, unique=True), min_size=8, max_size=8),
    st.sampled_from([0, 1]),
)
def test_runs_make_each_wanted_pair_once(wanted, least_stride):
    found = list(cover_with_runs(wanted, least_stride))
    made = sorted(pair for run in found for pair in pairs_of(run))
    assert made == sorted((s, address) for s in range(8) for address in wanted[s])
    assert all(run.stride >= least_stride for run in found)


@given(st.integers(0, 40), st.integers(0, 20))
def test_evenly_spaced_sublanes_are_one_run(first, stride):
    (run,) = cover_with_runs([[first + s * stride] for s in range(8)], least_stride=0)
    assert run == (first, stride, (True,) * 8)


@given(st.lists(st.integers(0, 31), min_size=8, max_size=8), st.integers(0, 127))
def test_folded_loads_leave_only_moves_between_lanes(rows, roll):
    memory = np.arange(32 * 128).reshape(32, 128)  # Each position holds its own cell.
    wanted = np.roll(memory[rows], roll, 1)
    pattern = Pattern(wanted, 128)
    rest, loads = fold_into_loads(pattern, (0,) * len(pattern.sources))

    vregs = np.full((pattern.sources[-1] + 1 + len(loads), 8, 128), -1)
    for vreg, load in zip(vregs[-len(loads) :], loads, strict=True):
        for sublane, address in pairs_of(load.run):
            vreg[sublane] = memory[address]
    np.testing.assert_array_equal(vregs.ravel()[rest.cells], wanted)
    assert (rest.cells // 128 % 8 == np.arange(8)[:, None]).all()


def test_swapping_two_leading_axes_is_one_shuffle_of_strided_loads():
    layout = VectorLayout.native(32)
    swapped = Cells.in_layout(layout, (8, 8, 128)).transpose((1, 0, 2))
    (shuffle,) = find_shuffles(swapped.patterns(layout, 128))
    assert shuffle.sources == tuple(range(8))
    loads = dict(zip(shuffle.results, shuffle.loads(), strict=True))
    assert loads == {result: (result, SHUFFLE_PITCH, (True,) * 8) for result in range(8)}


@st.composite
def accesses(draw):
    """Draws a tiling of 384 columns, its packing, and the rows and columns of an access."""
    packing = draw(st.sampled_from([1, 2, 4]))
    height = packing * draw(st.sampled_from([1, 2, 8]))
    tiles = ((height, 128),) if packing == 1 else ((height, 128), (packing, 1))
    top, step = draw(st.integers(0, height - 1)), draw(st.integers(1, 3))
    rows = range(top, top + step * draw(st.integers(1, 20)), step)
    left = draw(st.integers(0, 127))
    return TiledLayout(tiles, (3, 1)), packing, rows, range(left, left + draw(st.integers(1, 256)))


def footprint_of(layout, packing, rows, columns):
    axes = tuple(AxisIndices(indices, range(indices.stop)) for indices in (rows, columns))
    return Footprint(layout, packing, axes)


@given(accesses())
def test_a_footprint_finds_each_element_at_its_address(access):
    layout, packing, rows, columns = access
    footprint = footprint_of(*access)
    row, lane = divmod(footprint.cells.to_array(), 128)
    sublane, subelement = divmod(row, packing)
    addresses = layout.address(np.ix_(rows, columns))
    np.testing.assert_array_equal((sublane * 128 + lane) * packing + subelement, addresses)
    np.testing.assert_array_equal(np.flatnonzero(footprint.touched), np.unique(sublane))


@given(accesses())
def test_every_grouping_stores_each_element_in_its_place_and_nothing_else(access):
    _, packing, rows, columns = access
    footprint, size = footprint_of(*access), 128 * packing
    value = Cells.in_layout(VectorLayout.native(32 // packing), (len(rows), len(columns)))
    untouched = -1
    wanted = np.full(footprint.touched.size * size, untouched)
    wanted[footprint.cells.to_array()] = value.to_array()

    for grouping in StoredSublanes(footprint).groupings(Source(value, pools=())):
        vregs = {}  # Each position holds the cell of the value that it was taken from.
        for pattern, results, bases in grouping.stamps(value, size):
            for result, base in zip(results, bases, strict=True):
                vregs[result] = pattern.cells.reshape(8, packing, 128) + base * 8 * size
        memory = np.full((footprint.touched.size, packing, 128), untouched)
        for batch in grouping.batches():
            stores = zip(batch.vregs, batch.shifts, strict=True)
            for (number, shift), (s, address) in itertools.product(stores, pairs_of(batch.run)):
                new, old = vregs[number][s], memory[address + shift]
                if batch.merge is not None:
                    is_old = batch.merge.cells.reshape(8, packing, 128)[s] >= 8 * size
                    new = np.where(is_old, old, new)
                old[...] = new if batch.words is None else np.where(batch.words[s], new, old)
        np.testing.assert_array_equal(memory.ravel(), wanted)
