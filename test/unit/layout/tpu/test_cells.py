"""Factored maps against the same steps on plain arrays."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.patterns import PADDING, ZERO, is_real
from mosaic_opt.layout.tpu.vector import VectorLayout


def random_layout(rng, width):
    packing = 32 // width
    tiling = rng.choice(
        [(8 * packing, 128), (packing, 128), (2 * packing, 128), (1, 128 * packing)]
    )
    window = VectorLayout(width, (0, 0), tiling).vreg_slice
    return VectorLayout(width, tuple(rng.choice([0, rng.randrange(n)]) for n in window), tiling)


def places(layout, shape):
    """By the definition of a layout, an element at a time."""
    *leading, row, column = np.indices(shape)
    down, row = divmod(row + layout.offsets[0], layout.vreg_slice[0])
    across, column = divmod(column + layout.offsets[1], layout.vreg_slice[1])
    vreg = np.ravel_multi_index((*leading, down, across), layout.vreg_grid(shape))
    sublane, lane, subelement = layout.locate(row, column)
    return ((vreg * 8 + sublane) * layout.packing + subelement) * 128 + lane


def step(rng, cells, array):
    axis, kind = rng.randrange(array.ndim), rng.randrange(4)
    if kind == 0:
        order = tuple(rng.sample(range(array.ndim), array.ndim))
        return cells.transpose(order), array.transpose(order)
    if kind == 1:
        indices = np.array(rng.choices([*range(array.shape[axis]), PADDING], k=rng.randint(1, 9)))
        taken = np.moveaxis(array.take(np.maximum(indices, 0), axis), axis, -1)
        return cells.take(axis, tuple(indices)), np.moveaxis(
            np.where(indices < 0, PADDING, taken), -1, axis
        )
    if kind == 2:
        rows = rng.choice([n for n in range(1, 40) if array.size % n == 0])
        shape = rng.choice([(rows, array.size // rows), (array.size // rows, 1, rows)])
        return cells.reshape(shape), array.reshape(shape)
    moved = np.where(is_real(array), array + (1 << 20), array)
    return Cells.concatenate((cells, cells), (0, 1 << 20), axis), np.concatenate(
        [array, moved], axis
    )


def random_map(rng, width):
    shape = (
        rng.choice([1, 2, 3]),
        rng.choice([1, 5, 8, 19]),
        rng.choice([1, 100, 128, 256, 300]),
    )
    layout = random_layout(rng, width)
    cells, array = Cells.in_layout(layout, shape), places(layout, shape)
    for _ in range(rng.randrange(5)):
        cells, array = step(rng, cells, array)
    return cells, array


@given(st.integers(0, 2**32), st.sampled_from([32, 16, 8]))
def test_a_map_follows_the_steps_of_an_array(seed, width):
    cells, array = random_map(random.Random(seed), width)
    np.testing.assert_array_equal(cells.to_array(), array)


@given(st.integers(0, 2**32), st.sampled_from([32, 16, 8]))
def test_the_stamps_put_each_element_in_its_place(seed, width):
    rng = random.Random(seed)
    (cells, array), layout = random_map(rng, width), random_layout(rng, width)
    size = 1024 * layout.packing
    want, got = (np.full((layout.vreg_count(array.shape), size), n) for n in (PADDING, ZERO))
    want.ravel()[places(layout, array.shape)] = array
    for pattern, vregs, origins in cells.patterns(layout, size // 8):
        moved = pattern.cells.ravel() + np.array(origins)[:, None] * size
        got[vregs] = np.where(pattern.real.ravel(), moved, PADDING)
    np.testing.assert_array_equal(got, want)


def test_a_large_map_stays_the_size_of_its_sides():
    layout = VectorLayout.native(32)
    cells = Cells.in_layout(layout, (4096, 4096)).reshape((4096 * 4096,)).reshape((4096 * 32, 128))
    assert sum(term.size for term in cells.terms) <= 4096 * 32 + 128
    assert len(cells.patterns(layout, 128)) == 8
