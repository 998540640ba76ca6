"""Lowered dumps compute what numpy does, in any layout, tiling and swizzle."""

import ml_dtypes
import numpy as np
import pytest
from gpu_dumps import BARRIER, BITS, LAYOUTS, load, shared, sizes, store, tensor
from gpu_text import gpu_kernel
from hypothesis import given, settings
from hypothesis import strategies as st

import mosaic_opt

NUMPY_TYPES = {"i32": np.int32, "i16": np.int16, "i8": np.int8, "f32": np.float32}
SMEM = ", #smem"
few = settings(max_examples=25)


def run(body, inputs, result_type, **keywords):
    """The operands are `inputs`, by their types, and the one result comes after them."""
    types = [type for type, _ in inputs]
    text = gpu_kernel(
        body, (*types, result_type), threads=128, before=BARRIER, shared=80_000, **keywords
    )
    operands = {f"in{number}": array for number, (_, array) in enumerate(inputs)}
    *shape, element = result_type.split("x")
    operands["out0"] = np.zeros(list(map(int, shape)), NUMPY_TYPES[element])
    return mosaic_opt.run(mosaic_opt.parse(text), operands)["out0"]


def numbers(shape, type="i32"):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(NUMPY_TYPES[type])


MATRIX_LAYOUTS = ["#wgmma", "#wgmma_by_4", "#wgmma_transposed", "#tcgen05", "#by_lane_2"]


@st.composite
def storages(draw):
    type = draw(st.sampled_from(["i32", "i16", "i8"]))
    swizzle = draw(st.sampled_from([16, 32, 128]))
    per_row = 8 * swizzle // BITS.get(type, 8)
    columns = max(per_row, 16) * draw(st.integers(1, 2))
    return type, columns, draw(st.sampled_from([(8, per_row), (64, per_row)])), swizzle


@few
@given(storages(), st.sampled_from(MATRIX_LAYOUTS), st.sampled_from(MATRIX_LAYOUTS))
def test_a_vector_comes_back_from_shared_memory_in_any_layout(storage, first, second):
    element, columns, tile, swizzle = storage
    type, x = sizes(128, columns, element), numbers((128, columns), element)
    body = shared("s", type, 1024, tile, swizzle)
    body += load("x", "b0", type, first) + store("x", "s", type, first, SMEM)
    body += load("y", "s", type, second, SMEM) + store("y", "b1", type, second)
    np.testing.assert_array_equal(run(body, [(type, x)], type), x)


@few
@given(storages(), st.sampled_from([8, 100, 200]), st.sampled_from([0, 3, 64]))
def test_tma_fills_the_tiles_that_loads_read_and_clips_at_the_edge(storage, rows, first_row):
    element, columns, tile, swizzle = storage
    far, near = sizes(rows, columns, element), sizes(64, columns, element)
    x = numbers((rows, columns), element)
    body = f"""{shared("s", near, 0, tile, swizzle)}
    "mosaic_gpu.initialize_barrier"(%bar_ptr) <{{arrival_count = 1 : i64, num_barriers = 1 : i32,
      orders_tensor_core = false}}> : (!llvm.ptr<3>) -> ()
    gpu.barrier
    %size = arith.constant {64 * columns * x.itemsize} : i32
    %row = arith.constant {first_row} : i32
    mosaic_gpu.arrive_expect_tx barrier(%barrier : !barrier) %size
    "mosaic_gpu.async_load"(%b0, %s, %barrier, %row, %c0) <{{collective = [],
      slice_lengths = array<i64: 64, {columns}>,
      operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>}}>
      : (memref<{far}>, memref<{near}, #smem>, !barrier, i32, i32) -> ()
    nvvm.mbarrier.try_wait.parity %bar_ptr, %c0, %c0 : !llvm.ptr<3>, i32, i32
    {load("y", "s", near, "#wgmma", SMEM)} {store("y", "b1", near, "#wgmma")}"""
    expected = np.pad(x, [(0, 128), (0, 0)])[first_row:][:64]
    np.testing.assert_array_equal(run(body, [(far, x)], near), expected)


@pytest.mark.parametrize("element", ["i32", "i16", "i8"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("wgmma", "wgmma_by_4"), ("wgmma_transposed", "wgmma"), ("tcgen05", "by_lane")],
)
def test_a_relayout_within_warps_shuffles(first, second, element):
    type, x = sizes(128, 16, element), numbers((128, 16), element)
    body = f"""{load("x", "b0", type, LAYOUTS[first])}
    %y = mosaic_gpu.layout_cast x(%x : vector<{type}>)
      {{new_layout = #{second}, out_layouts = [#{second}]}}
    {store("y", "b1", type, LAYOUTS[second])}"""
    np.testing.assert_array_equal(run(body, [(type, x)], type), x)


@pytest.mark.parametrize(("kind", "function"), [("add", np.sum), ("maxsi", np.max)])
@pytest.mark.parametrize(("axis", "layout"), [(0, "#columns"), (1, "#rows")])
def test_a_reduction_crosses_lanes_and_warps(kind, function, axis, layout):
    x, kept = numbers((128, 24)), f"{(24, 128)[axis]}xi32"
    body = f"""{load("x", "b0", "128x24xi32", "#wgmma")}
    %start = arith.constant {{out_layouts = [{layout}]}} dense<0> : vector<{kept}>
    %y = vector.multi_reduction <{kind}>, %x, %start {{in_layouts = [#wgmma, {layout}],
      out_layouts = [{layout}], offset = 0 : i32, scratch_size = 128 : i32}} [{axis}]
      : vector<128x24xi32> to vector<{kept}>
    {store("y", "b1", kept, layout)}"""
    expected = function(x, axis, initial=0)
    np.testing.assert_array_equal(run(body, [("128x24xi32", x)], kept), expected)


def test_copies_of_an_element_are_added_once_and_a_splat_fills_any_shape():
    x = numbers(64)
    body = f"""{load("x", "b0", "64xi32", "#rows")}
    %five = arith.constant {{out_layouts = [#rows]}} dense<5> : vector<64xi32>
    {store("five", "b1", "64xi32", "#rows")}
    {store("x", "b1", "64xi32", "#rows", properties="atomic_type = 0 : i32")}"""
    np.testing.assert_array_equal(run(body, [("64xi32", x)], "64xi32"), x + 5)


def test_a_loop_carries_registers():
    x, layouts = numbers(128), "in_layouts = [#strided], out_layouts = [#strided]"
    body = f"""{load("x", "b0", "128xi32", "#strided")}
    %y = scf.for %i = %c0 to %c4 step %c1 iter_args(%so_far = %x) -> vector<128xi32> : i32 {{
      %twice = arith.addi %so_far, %so_far {{out_layouts = [#strided]}} : vector<128xi32>
      scf.yield %twice : vector<128xi32>
    }} {{{layouts}}}
    {store("y", "b1", "128xi32", "#strided")}"""
    np.testing.assert_array_equal(run(body, [("128xi32", x)], "128xi32"), 16 * x)


@pytest.mark.parametrize(
    ("name", "type"),
    [
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f4E2M1FN", ml_dtypes.float4_e2m1fn),
    ],
)
def test_narrow_floats_round_to_nearest_and_saturate(name, type):
    x = np.random.default_rng(0).standard_normal(128, np.float32) * 3
    x[:2] = 1e9, -1e9
    body = f"""{load("x", "b0", "128xf32", "#strided")}
    %narrow = arith.truncf %x {{out_layouts = [#strided]}} : vector<128xf32> to vector<128x{name}>
    %y = arith.extf %narrow {{out_layouts = [#strided]}} : vector<128x{name}> to vector<128xf32>
    {store("y", "b1", "128xf32", "#strided")}"""
    largest = float(ml_dtypes.finfo(type).max)
    expected = x.clip(-largest, largest).astype(type).astype(np.float32)
    np.testing.assert_array_equal(run(body, [("128xf32", x)], "128xf32"), expected)


@pytest.mark.parametrize("cells", ["#by_lane", "#by_lane_2"])
@pytest.mark.parametrize("first", ["#tcgen05", "#by_lane_2"])
def test_a_vector_comes_back_from_tensor_memory(cells, first):
    type, x = "128x24xi16", numbers((128, 24), "i16")
    body = f"""{tensor("d", type, cells)} {load("x", "b0", type, first)}
    "mosaic_gpu.async_store_tmem"(%x, %d) : (vector<{type}>, memref<{type}, #tmem>) -> ()
    ptx tcgen05.wait::st.sync.aligned
    %y = "mosaic_gpu.async_load_tmem"(%d) {{out_layouts = [#tcgen05]}}
      : (memref<{type}, #tmem>) -> vector<{type}>
    ptx tcgen05.wait::ld.sync.aligned
    {store("y", "b1", type, "#tcgen05")}
    mosaic_gpu.tmem_dealloc tmem_ref(%d : memref<{type}, #tmem>)"""
    np.testing.assert_array_equal(run(body, [(type, x)], type), x)


@pytest.mark.parametrize("swizzle", [32, 128])
@pytest.mark.parametrize("a_is_in_registers", [False, True])
def test_wgmma_multiplies(swizzle, a_is_in_registers):
    a, b = (numbers(shape).astype(np.float16) for shape in ((128, 64), (64, 64)))
    body = ""
    for number, type in enumerate(["128x64xf16", "64x64xf16"]):
        body += shared(f"s{number}", type, 32768 * number, (8, swizzle // 2), swizzle)
        body += load(f"x{number}", f"b{number}", type, "#wgmma")
        body += store(f"x{number}", f"s{number}", type, "#wgmma", SMEM)
    left = "%x0 : vector<128x64xf16>" if a_is_in_registers else "%s0 : memref<128x64xf16, #smem>"
    body += f"""
    ptx fence.proxy.async
    gpu.barrier
    %ones = arith.constant {{out_layouts = [#wgmma]}} dense<1.0> : vector<128x64xf32>
    %y = mosaic_gpu.wgmma accumulator(%ones : vector<128x64xf32>) a({left})
      b(%s1 : memref<64x64xf16, #smem>) {{out_layouts = [#wgmma]}} -> vector<128x64xf32>
    ptx wgmma.commit_group.sync.aligned
    ptx wgmma.wait_group.sync.aligned 0
    {store("y", "b2", "128x64xf32", "#wgmma")}"""
    result = run(body, [("128x64xf16", a), ("64x64xf16", b)], "128x64xf32")
    np.testing.assert_array_equal(result, 1 + a.astype(np.float32) @ b.astype(np.float32))


def test_each_element_is_printed_once_with_its_index(capfd):
    body = f"""{load("x", "b0", "64xi32", "#rows")} {store("x", "b1", "64xi32", "#rows")}
    "mosaic_gpu.debug_print"(%x) <{{format = "5% of x{{}}"}}> : (vector<64xi32>) -> ()"""
    run(body, [("64xi32", -np.arange(64, dtype=np.int32))], "64xi32")
    assert sorted(capfd.readouterr().out.splitlines()) == sorted(
        f"5% of x[{n}]: {-n}" for n in range(64)
    )
