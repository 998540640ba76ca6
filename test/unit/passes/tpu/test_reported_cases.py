"""Kinds of kernel that users have seen refused, over shapes and types around each report."""

import math

import pytest
from programs import Buffer, Program


def load_mask(p, shape):
    a, b = p.load(shape, "i32"), p.load(shape, "i32")
    return p.op(f"arith.cmpi slt, {a}, {b} : {a.type}", shape, "i1")


def reshape(p, value, shape):
    return p.op(f"vector.shape_cast {value} : {value.type} to {{}}", shape, value.element)


def broadcast(p, value, shape):
    return p.op(f"vector.broadcast {value} : {value.type} to {{}}", shape, value.element)


def sum_last(p, value):
    shape = value.shape[:-1]
    zero = p.op("arith.constant dense<0.0> : {}", shape, value.element)
    text = f"vector.multi_reduction <add>, {value}, {zero} [{len(shape)}] : {value.type} to {{}}"
    return p.op(text, shape, value.element)


@pytest.mark.parametrize("shape", [(32,), (1,), (130,), (3, 5)])
def test_a_mask_given_a_trailing_unit_axis(shape):
    p = Program()
    p.store(reshape(p, load_mask(p, shape), (*shape, 1)))
    p.check("v5e")


@pytest.mark.parametrize("element", ["f32", "bf16", "i8"])
@pytest.mark.parametrize("shape", [(11, 11, 128), (3, 5, 130), (2, 3, 7, 16)])
def test_merging_leading_axes_that_do_not_fill_tiles(shape, element):
    p = Program()
    p.store(reshape(p, p.load(shape, element), (math.prod(shape[:-1]), shape[-1])))
    p.check("v5e")


@pytest.mark.parametrize("shape", [(1, 4, 8), (2, 9, 130), (3, 1, 1)])
def test_summing_twice_and_broadcasting_back(shape):
    p = Program()
    total = sum_last(p, sum_last(p, p.load(shape, "f32")))
    p.store(broadcast(p, reshape(p, total, (shape[0], 1, 1)), shape))
    p.check("v5e")


@pytest.mark.parametrize("start", [128, 0, 77, 256])
def test_gathering_by_a_broadcast_slice_of_a_row(start):
    p = Program()
    row = p.load((1, 384), "i32")
    lists = f"offsets = [0, {start}], sizes = [1, 128], strides = [1, 1]"
    row = p.op(
        f"vector.extract_strided_slice {row} {{{lists}}} : {row.type} to {{}}",
        (1, 128),
        "i32",
    )
    limit = p.op_like("arith.constant dense<127> : {}", row)
    indices = broadcast(p, p.op_like(f"arith.andi {row}, {limit} : {{}}", row), (8, 128))
    source = p.load((8, 128), "f32")
    text = f"tpu.dynamic_gather {source}[{indices}] in [1] : {{}}, {indices.type} -> {{}}"
    p.store(p.op(text, (8, 128), "f32"))
    p.check("v5e")


@pytest.mark.parametrize("shape", [(2,), (1,), (1025,), (2, 2)])
def test_the_logical_not_of_a_small_mask(shape):
    p = Program()
    ones = p.op("arith.constant dense<true> : {}", shape, "i1")
    p.store(p.op(f"arith.xori {load_mask(p, shape)}, {ones} : {{}}", shape, "i1"))
    p.check("v5e")


@pytest.mark.parametrize("element", ["f32", "bf16", "i8"])
@pytest.mark.parametrize(("size", "step"), [(128, 0), (128, 3), (100, 2), (256, 1)])
def test_reading_a_1d_ref_at_a_run_time_multiple(size, step, element):
    p = Program()
    buffer = Buffer((512,), element)
    memref = p.argument("in", buffer)
    start = p.op(
        f"arith.muli {p.number(step, hidden=True)}, {p.number(size)} : index", None, "index"
    )
    p.store(p.op(f"vector.load {memref}[{start}] : {buffer}, {{}}", (size,), element))
    p.check("v5e")
