"""Triton's kernels give numpy's results."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted
from triton_cases import NAMES, assert_right, blocked_fields, blocked_text, load, shapes
from triton_text import kernel_text, matrix_kernel

import mosaic_opt


@pytest.mark.parametrize("suffix", [".ttir", ".ttgir"])
@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_gives_its_results(name, suffix):
    assert_right(load(name, suffix), name)


@pytest.mark.parametrize("start", [-(2**33) - 5, -3, 2**31 - 2, 2**33 + 5])
def test_a_loop_counts_in_64_bits(start):
    kernel = parse_trusted("""
        tt.func @count(%sum: !tt.ptr<i64>, %start: i64, %end: i64) {
          %zero = arith.constant 0 : i64
          %one = arith.constant 1 : i64
          %total = scf.for %i = %start to %end step %one iter_args(%old = %zero) -> i64 : i64 {
            %new = arith.addi %old, %i : i64
            scf.yield %new : i64
          }
          tt.store %sum, %total : !tt.ptr<i64>
          tt.return
        }""")
    results = mosaic_opt.run(kernel, {"in0": np.zeros(1, np.int64), "in1": start, "in2": start + 5})
    assert results["out0"][0] == sum(range(start, start + 5))


def _run_on_matrix(shape, fields, body):
    values = np.random.default_rng(0).integers(-99, 99, shape, np.int32)
    kernel = parse_trusted(matrix_kernel(shape, blocked_text(**fields), body))
    return values, mosaic_opt.run(kernel, {"in0": values, "in1": np.zeros_like(values)})["out1"]


@settings(max_examples=60)
@given(shapes(2), blocked_fields(2), st.integers(0, 1))
def test_a_reduction_counts_each_element_once_in_any_layout(shape, fields, axis):
    body = f"""
        %sums = "tt.reduce"(%v) <{{axis = {axis} : i32}}> ({{
        ^bb0(%a: i32, %b: i32):
          %sum = arith.addi %a, %b : i32
          tt.reduce.return %sum : i32
        }}) : (!matrix) -> !line{axis}
        %kept = tt.expand_dims %sums {{axis = {axis} : i32}} : !line{axis} -> !kept{axis}
        %result = tt.broadcast %kept : !kept{axis} -> !matrix"""
    values, got = _run_on_matrix(shape, fields, body)
    np.testing.assert_array_equal(got, np.broadcast_to(values.sum(axis, keepdims=True), shape))


@settings(max_examples=60)
@given(shapes(2), blocked_fields(2), st.integers(0, 1), st.booleans())
def test_a_scan_keeps_its_order_in_any_layout(shape, fields, axis, is_reversed):
    """The body keeps the latest positive number, so it does not commute."""
    body = f"""
        %result = "tt.scan"(%v) <{{axis = {axis} : i32, reverse = {str(is_reversed).lower()}}}> ({{
        ^bb0(%a: i32, %b: i32):
          %zero = arith.constant 0 : i32
          %is_positive = arith.cmpi sgt, %b, %zero : i32
          %latest = arith.select %is_positive, %b, %a : i32
          tt.scan.return %latest : i32
        }}) : (!matrix) -> !matrix"""
    values, got = _run_on_matrix(shape, fields, body)
    if is_reversed:
        values, got = np.flip(values, axis), np.flip(got, axis)
    latest = np.frompyfunc(lambda a, b: b if b > 0 else a, 2, 1)
    np.testing.assert_array_equal(got, latest.accumulate(values.astype(object), axis))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"in2": None}, "the operands lack in2"),
        ({"in3": 0}, "the kernel takes no in3"),
        ({"in2": [1, 2]}, "in2 has 2 elements, but the kernel expects a scalar"),
        ({"grid": None}, "the kernel asks for its place in the grid"),
        ({"grid": [1.5]}, "the grid must be one to three integers"),
        ({"grid": [1 << 20, 1 << 20]}, "the grid has over 67,108,864 programs"),
    ],
)
def test_wrong_arguments_are_named(changes, message):
    kernel = parse_trusted(kernel_text("%program = tt.get_program_id x : i32"))
    right = {"in0": np.zeros(256, np.int32), "in1": np.zeros(256, np.int32), "in2": 0, "grid": [1]}
    operands = {name: value for name, value in (right | changes).items() if value is not None}
    with pytest.raises(mosaic_opt.MosaicError, match=message):
        mosaic_opt.run(kernel, operands)
