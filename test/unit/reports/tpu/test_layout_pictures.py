"""A picture of a layout shows every element once, and as much padding as its caption says."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mosaic_opt.core.sections import Content
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.reports.tpu.layouts import draw_memory, draw_vector

ALL_PANELS = 1024
packings = st.sampled_from([1, 2, 4])
shapes = st.tuples(st.integers(1, 2), st.integers(1, 40), st.integers(1, 300))
quick = settings(max_examples=40, derandomize=True, deadline=None)


def check_picture(picture):
    contents = np.concatenate([panel.contents for panel in picture.panels])
    elements = np.concatenate([panel.elements for panel in picture.panels])
    shown = np.sort(elements[contents == Content.ELEMENT])
    np.testing.assert_array_equal(shown, np.arange(math.prod(picture.shape)))
    stated_percent = float(picture.caption.split()[-2].removesuffix("%"))
    assert math.isclose(stated_percent, 100 * np.mean(contents == Content.PADDING), abs_tol=0.051)


@quick
@given(packings, shapes, st.none() | st.integers(0, 7), st.none() | st.integers(0, 127))
def test_a_vector_in_vregs(packing, shape, row_offset, column_offset):
    layout = VectorLayout(32 // packing, (row_offset, column_offset), (8 * packing, 128))
    leading, rows, columns = shape
    shape = leading, 1 if row_offset is None else rows, 1 if column_offset is None else columns
    check_picture(draw_vector(layout, shape, ALL_PANELS))


@quick
@given(packings, shapes)
def test_an_array_in_tiled_memory(packing, shape):
    tiles = ((8, 128),) if packing == 1 else ((8, 128), (packing, 1))
    tile_rows, tile_columns = -(-shape[1] // 8), -(-shape[2] // 128)
    layout = TiledLayout(tiles, (tile_rows * tile_columns, tile_columns, 1))
    check_picture(draw_memory(layout, shape, packing, ALL_PANELS))
