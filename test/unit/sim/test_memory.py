import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import simulate

import mosaic_opt
from mosaic_opt.layout.tpu.tiled import TiledLayout

X = np.arange(64, dtype=np.int32).reshape(8, 8)
REF, ROW, MASK = "memref<8x8xi32>", "vector<8xi32>", "vector<8xi1>"
FLAGS = np.array([1, 0, 1, 1, 0, 0, 1, 0])


@given(
    st.sampled_from([1, 2, 4, 8]),
    st.sampled_from([1, 2, 8]),
    st.integers(0, 99),
    st.integers(0, 999),
)
def test_a_tiled_address_follows_the_formula(packing, sublanes, row, column):
    rows = packing * sublanes
    layout = TiledLayout.parse(f"({rows},128)({packing},1),[8,1]")
    tile, r, c = row // rows * 8 + column // 128, row % rows, column % 128
    assert (
        layout.address((row, column))
        == tile * rows * 128 + (r // packing * 128 + c) * packing + r % packing
    )
    assert TiledLayout.parse(str(layout)) == layout


def test_padding_reads_as_undefined_and_takes_stores_without_harm():
    small, large, whole = "memref<5x6xi32>", "memref<8x8xi32>", "vector<8x8xi32>"
    body = f"""%from = tpu.memref_pad %in0 : {small} -> {large}
      %to = tpu.memref_pad %out0 : {small} -> {large}
      %r1 = vector.load %from[%zero, %zero] : {large}, {whole}
      vector.store %r1, %to[%zero, %zero] : {large}, {whole}"""
    inputs, results = [("i32", X[:5, :6])], [("i32", (5, 6)), ("i32", (8, 8))]
    assert_array_equal(simulate(body, inputs, results[:1]), X[:5, :6])
    with pytest.raises(mosaic_opt.MosaicError, match="the padding"):
        simulate(body, inputs, results)


def test_gather_and_scatter():
    at = np.array([7, 0, 7, 3, 99, 99, 3, 99])
    body = f"""%v = tpu.vector_load_idx %in0[%a1, %a1] masked %a2 : {REF}[{ROW}, {ROW}], {ROW}, {MASK}
      %r0 = arith.select %a2, %v, %a1 : {MASK}, {ROW}
      %lanes = tpu.iota <dimensions = [0]> : {ROW}
      tpu.vector_store_idx %out1[%a1], %lanes masked %a2 : memref<8xi32>[{ROW}], {ROW}, {MASK}
      tpu.vector_store_idx %out2[%a1], %lanes masked %a2 <add = true> : memref<8xi32>[{ROW}], {ROW}, {MASK}"""
    gathered, last, summed = simulate(
        body, [("i32", X), ("i32", at), ("i1", FLAGS)], [("i32", (8,))] * 3
    )
    assert gathered.tolist() == [63, 0, 63, 27, 99, 99, 27, 99]
    assert (last.tolist(), summed.tolist()) == ([0, 0, 0, 6, 0, 0, 0, 2], [0, 0, 0, 9, 0, 0, 0, 2])


@pytest.mark.parametrize(
    ("store", "load"),
    [
        ("vector_compress_store {} <compress_dim = 0>", "vector_expand_load {} <expand_dim = 0>"),
        ("compress_store_vreg {}", "expand_load_vreg {}"),
    ],
)
def test_compress_and_expand(store, load):
    body = f"""tpu.{store.format("%out0[%zero], %a0, %a1")} : memref<4xi32>, {ROW}, {MASK}
      %v = tpu.{load.format("%out0[%zero], %a1")} : memref<4xi32>, {ROW}, {MASK}
      %none = arith.constant dense<0> : {ROW}
      %r1 = arith.select %a1, %v, %none : {MASK}, {ROW}"""
    packed, back = simulate(body, [("i32", X[1]), ("i1", FLAGS)], [("i32", (4,)), ("i32", (8,))])
    assert_array_equal(packed, X[1][FLAGS == 1])
    assert_array_equal(back, X[1] * FLAGS)


def test_stores_that_add_keep_what_the_mask_leaves():
    body = f"tpu.vector_store %out0[%zero], %a0 masked %a1 <strides = [], add = true> : memref<7xi32>, {ROW}, {MASK}"
    got = simulate(body, [("i32", X[1]), ("i1", FLAGS)], [("i32", (7,))], first_contents=[X[2, :7]])
    assert_array_equal(got, (X[2] + X[1] * FLAGS)[:7])


def test_views_of_plain_memory_keep_their_logical_meaning():
    x = np.arange(8 * 12, dtype=np.int16).reshape(8, 12)
    body = """%two = arith.constant 2 : i32
      %part = tpu.memref_slice %in0[%two, %two] : memref<8x12xi16> -> memref<4x6xi16>
      %flat = tpu.memref_reshape %part : memref<4x6xi16> -> memref<6x4xi16>
      %words = tpu.memref_bitcast %flat : memref<6x4xi16> -> memref<3x4xi32>
      %bytes = tpu.memref_bitcast %words : memref<3x4xi32> -> memref<12x4xi8>
      %r0 = vector.load %words[%zero, %zero] : memref<3x4xi32>, vector<3x4xi32>
      %r1 = vector.load %bytes[%zero, %zero] : memref<12x4xi8>, vector<12x4xi8>
      %ones = arith.constant dense<1> : vector<1x4xi8>
      vector.store %ones, %bytes[%zero, %zero] : memref<12x4xi8>, vector<1x4xi8>
      %r2 = vector.load %in0[%zero, %zero] : memref<8x12xi16>, vector<8x12xi16>"""
    words, single, after = simulate(
        body, [("i16", x)], [("i32", (3, 4)), ("i8", (12, 4)), ("i16", (8, 12))]
    )
    flat = x[2:6, 2:8].reshape(6, 4).astype(np.int32)
    assert_array_equal(words, flat[0::2] | flat[1::2] << 16)
    assert_array_equal(single[0::2], flat)
    assert after[2].tolist() == [24, 25, 1, 1, 1, 1, *range(30, 36)]
    assert x[2, 2] == 26, "the caller's array must not change"


def test_tiled_memory_aliases_as_bytes():
    x = np.arange(16 * 256, dtype=np.int32).reshape(16, 256)
    tiled, flat = "memref<16x256xi32, #tpu.tiled<(8,128),[2,1]>>", "memref<1024xi32>"
    text = f"""func.func @main(%x: {tiled}, %out: {flat}, %size: memref<i32>) {{
      %zero = arith.constant 0 : index
      %offset = arith.constant 1024 : i32
      %raw = tpu.reinterpret_cast %x %offset : {tiled} -> {flat}
      %v = vector.load %raw[%zero] : {flat}, vector<1024xi32>
      vector.store %v, %out[%zero] : {flat}, vector<1024xi32>
      %rows = tpu.tile_size %x, 0 : {tiled}
      memref.store %rows, %size[] : memref<i32>
      return }}"""
    got = mosaic_opt.run(mosaic_opt.parse(text), {"in0": x, "out0": np.zeros(1024, int), "out1": 0})
    assert_array_equal(got["out0"], x[:8, 128:].ravel())
    assert got["out1"] == 8


def test_indirect_copies():
    hbm, vmem, sem = (
        "#tpu.memory_space<hbm>",
        "#tpu.memory_space<vmem>",
        "memref<!tpu.dma_semaphore>",
    )
    far, near = f"memref<8x8xi32, {hbm}>", f"memref<3x8xi32, {vmem}>"
    text = f"""func.func @f(%table: {far}, %sums: {far}, %rows: {near}, %sem: {sem}) attributes {{
        scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<sc_vector_subcore>}} {{
      %from = arith.constant dense<[5, 2, 7]> : vector<3xi32>
      %to = arith.constant dense<[1, -1, 1]> : vector<3xi32>
      %skip = arith.constant -1 : i32
      tpu.enqueue_indirect_dma source(%table : {far}) target(%rows : {near}) offsets(%from : vector<3xi32>) semaphore(%sem : {sem})
      tpu.wait_indirect_dma semaphore(%sem : {sem}) src(%table : {far}) dst(%rows : {near})
      tpu.enqueue_indirect_dma source(%rows : {near}) target(%sums : {far}) offsets(%to : vector<3xi32>)
        offset_filter(%skip) semaphore(%sem : {sem}) <add = true>
      tpu.wait_indirect_dma semaphore(%sem : {sem}) src(%rows : {near}) dst(%sums : {far})
      return }}"""
    want = np.ones_like(X)
    want[1] += X[5] + X[7]
    assert_array_equal(
        mosaic_opt.run(mosaic_opt.parse(text), {"in0": X, "out0": np.ones_like(X)})["out0"], want
    )


def windowed_copy(grid, in_window, out_window):
    """Copies blocks of 2, or adds them from step 2 on. The input's map is `3 * step`."""
    ref = "memref<2xi32>"
    return f"""func.func @main(%step: i32, %x: {ref}, %out: {ref}) attributes {{iteration_bounds = array<i64: {grid}>,
        window_params = [{{transform_indices = @thrice, window_bounds = array<i64: 2>{in_window}}},
                         {{transform_indices = @alternate, window_bounds = array<i64: 2>{out_window}}}]}} {{
      %zero = arith.constant 0 : index
      %two = arith.constant 2 : i32
      %v = vector.load %x[%zero] : {ref}, vector<2xi32>
      %old = vector.load %out[%zero] : {ref}, vector<2xi32>
      %again = arith.cmpi sge, %step, %two : i32
      %sum = arith.addi %v, %old : vector<2xi32>
      %new = arith.select %again, %sum, %v : vector<2xi32>
      vector.store %new, %out[%zero] : {ref}, vector<2xi32>
      return }}
    func.func @thrice(%step: i32) -> i32 {{
      %three = arith.constant 3 : i32
      %at = arith.muli %step, %three : i32
      return %at : i32 }}
    func.func @alternate(%step: i32) -> i32 {{
      %two = arith.constant 2 : i32
      %at = arith.remsi %step, %two : i32
      return %at : i32 }}"""


def run_windowed(grid, in_window="", out_window=""):
    kernel = mosaic_opt.parse(windowed_copy(grid, in_window, out_window))
    return mosaic_opt.run(kernel, {"in0": np.arange(20), "out0": np.full(6, -1)})["out0"].tolist()


def test_blocks_that_the_grid_never_visits_keep_their_contents():
    assert run_windowed(2) == [0, 1, 6, 7, -1, -1]


def test_element_windows_count_elements_of_the_padded_array():
    assert run_windowed(2, ", window_kind = #tpu.element_window<[0], [0]>") == [0, 1, 3, 4, -1, -1]
    with pytest.raises(
        mosaic_opt.MosaicError, match=r"1 of 6 .*\n.*in0 that lies outside the array"
    ):
        run_windowed(2, ", window_kind = #tpu.element_window<[1], [0]>")


def test_an_output_block_comes_back_only_if_the_window_says_so():
    assert run_windowed(3, out_window=", revisit_mode = #tpu.revisit_mode<any>") == [
        12,
        14,
        6,
        7,
        -1,
        -1,
    ]
    with pytest.raises(
        mosaic_opt.MosaicError, match="does not get back a block that the grid left"
    ):
        run_windowed(3)


def test_made_up_operands_span_the_blocks_visited():
    operands = mosaic_opt.random_operands(mosaic_opt.parse(windowed_copy(2, "", "")), seed=1)
    assert {name: array.shape for name, array in operands.items()} == {"in0": (8,), "out0": (4,)}
