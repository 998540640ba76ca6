"""What `--triton-compile` and `--triton-optimize` leave, as the simulator and the report see it."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted
from triton_cases import FOLDER, NAMES, assert_right, load, operands_of
from triton_programs import SIZE, random_ttir

import mosaic_opt

COPY, CONVERSION = "ttg.async_copy_global_to_local", "ttg.convert_layout"


def compile_(name, options=""):
    return mosaic_opt.run_pipeline(load(name, ".ttir"), f"triton-compile{{{options}}}")


def assert_right_with_our_barriers(kernel, name):
    assert_right(kernel, name)
    assert_right(mosaic_opt.run_pipeline(kernel, "ttg-membar"), name)


@pytest.mark.parametrize(
    "name", [x.stem for x in sorted(FOLDER.glob("*.ttir")) if "desc" not in x.stem]
)
def test_a_compiled_kernel_gives_its_results(name):
    assert_right_with_our_barriers(compile_(name), name)


@pytest.mark.parametrize("name", NAMES)
def test_an_optimized_kernel_gives_its_results_and_keeps_its_pipeline(name):
    before = load(name)
    after = mosaic_opt.run_pipeline(before, "triton-optimize")
    assert_right_with_our_barriers(after, name)
    asynchronous = re.compile(r"ttng\.\w+|ttg\.async_\w+")
    assert asynchronous.findall(str(after)) == asynchronous.findall(str(before))


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.sampled_from([1, 4, 8]), st.sampled_from([0, 1, 5]))
def test_no_layout_changes_a_result(rng, warps, trips):
    before = parse_trusted(random_ttir(rng))
    compiled = mosaic_opt.run_pipeline(before, f"triton-compile{{num-warps={warps}}}")
    after = mosaic_opt.run_pipeline(compiled, "triton-optimize,ttg-membar")
    values = np.random.default_rng(0).integers(-99, 99, SIZE, np.int32)
    operands = {"in0": values, "in1": np.zeros_like(values), "in2": trips}
    want, got = (mosaic_opt.run(kernel, operands)["out1"] for kernel in (before, after))
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("matmul_f32_37x80x32_ieee_s2_gfx1030", "gfx1030"),
        ("matmul_f16_49x80x32_s3_sm75", "sm_75"),
        ("matmul_f32_38x80x48_ieee_s3_sm70", "sm_70"),
    ],
)
def test_an_older_target_multiplies_by_fma(name, target):
    kernel = compile_(name, f"target={target}")
    assert not re.search("nvidia_mma|async", str(kernel))
    assert re.search(
        r"tt\.dot .*opIdx = 0, parent = #blocked.*opIdx = 1, parent = #blocked", str(kernel)
    )
    assert_right(kernel, name)


@pytest.mark.parametrize(
    ("name", "warps", "conversions"),
    [
        ("axpy_f32_1744", 2, 0),
        ("div_rem_f16_64", 2, 0),
        ("div_rem_f32_24", 2, 0),
        ("gather_rows_f16_i32_59x64", 4, 0),
        ("strided_f32_32x16_by_1_48", 4, 1),
    ],
)
def test_loads_move_128_bits(name, warps, conversions):
    report = mosaic_opt.explain(compile_(name, f"num-warps={warps}"))
    assert max(x["bits"] for x in report["accesses"] if x["op"] == "tt.load") == 128
    assert len(report["conversions"]) == conversions


def test_each_side_of_a_transposing_copy_has_its_own_order():
    text = str(compile_("strided_f32_32x16_by_1_48"))
    for op, order in ("load", "[0, 1]"), ("store", "[1, 0]"):
        alias = re.search(rf"tt\.{op} .*(#blocked\d*)>", text)[1]
        assert re.search(rf"^{alias} = .*order = (.*)}}", text, re.MULTILINE)[1] == order


def test_a_load_of_one_element_is_made_where_it_is_needed():
    assert CONVERSION not in str(compile_("size1_load_8x32"))


@pytest.mark.parametrize(
    ("name", "stages", "copies"),
    [
        ("matmul_f16_49x80x48_s3_sm80", 3, 6),
        ("matmul_f16_34x80x26_odd_n_s4_sm80", 4, 4),
        ("matmul_f16_39x71x53_unaligned_s3_sm80", 3, 0),
        ("matmul_f32_37x148x19_unaligned_s3_sm80", 3, 6),
        ("matmul_f16_35x80x32_s1_sm80", 1, 0),
    ],
)
def test_only_loads_of_4_bytes_are_pipelined(name, stages, copies):
    kernel = compile_(name, f"target=sm_80 num-stages={stages}")
    assert str(kernel).count(COPY) == copies
    assert re.findall(r"async_wait.*num = (\d+)", str(kernel)) == (["2", "0"] if copies else [])
    assert_right_with_our_barriers(kernel, name)


@pytest.mark.parametrize("trips", [0, 1, 2, 3])
def test_a_pipelined_loop_may_have_fewer_trips_than_stages(trips):
    name = "matmul_f16_49x80x48_s3_sm80"
    operands = operands_of(name) | {"in5": 16 * trips}
    kernels = load(name, ".ttir"), compile_(name, "target=sm_80 num-stages=4")
    want, got = (mosaic_opt.run(kernel, operands)["out2"] for kernel in kernels)
    np.testing.assert_array_equal(got, want)


def test_all_copies_are_split_for_a_target_with_none():
    name = "matmul_f16_49x80x48_s3_sm80"
    kernel = mosaic_opt.run_pipeline(load(name), "ttg-split-copies{target=sm_70}")
    text = str(kernel)
    assert (text.count("tt.load"), text.count("ttg.local_store")) == (6, 6)
    assert "async" not in text
    assert '"cuda:80"' in text
    assert_right_with_our_barriers(kernel, name)
