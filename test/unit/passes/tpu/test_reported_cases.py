"""Kinds of kernel that users have seen refused, over shapes and types around each report."""

import math

import pytest
from programs import Program

each = pytest.mark.parametrize


def flags(p, shape):
    a, b = p.load(shape, "i32"), p.load(shape, "i32")
    return p.op(f"arith.cmpi slt, {a[0]}, {b[0]} : {p.type(a)}", shape, "i1")


def reshape(p, value, shape):
    return p.op(f"vector.shape_cast {value[0]} : {p.type(value)} to {{}}", shape, value[2])


def broadcast(p, value, shape):
    return p.op(f"vector.broadcast {value[0]} : {p.type(value)} to {{}}", shape, value[2])


def sum_last(p, value):
    shape = value[1][:-1]
    zero = p.op("arith.constant dense<0.0> : {}", shape, value[2])[0]
    text = (
        f"vector.multi_reduction <add>, {value[0]}, {zero} [{len(shape)}] : {p.type(value)} to {{}}"
    )
    return p.op(text, shape, value[2])


@each("shape", [(32,), (1,), (130,), (3, 5)])
def test_a_mask_given_a_trailing_unit_axis(shape):
    p = Program()
    p.store(reshape(p, flags(p, shape), (*shape, 1)))
    p.check("v5e")


@each("element", ["f32", "bf16", "i8"])
@each("shape", [(11, 11, 128), (3, 5, 130), (2, 3, 7, 16)])
def test_merging_leading_axes_that_do_not_fill_tiles(shape, element):
    p = Program()
    p.store(reshape(p, p.load(shape, element), (math.prod(shape[:-1]), shape[-1])))
    p.check("v5e")


@each("shape", [(1, 4, 8), (2, 9, 130), (3, 1, 1)])
def test_summing_twice_and_broadcasting_back(shape):
    p = Program()
    total = sum_last(p, sum_last(p, p.load(shape, "f32")))
    p.store(broadcast(p, reshape(p, total, (shape[0], 1, 1)), shape))
    p.check("v5e")


@each("start", [128, 0, 77, 256])
def test_gathering_by_a_broadcast_slice_of_a_row(start):
    p = Program()
    row = p.load((1, 384), "i32")
    lists = f"offsets = [0, {start}], sizes = [1, 128], strides = [1, 1]"
    row = p.op(
        f"vector.extract_strided_slice {row[0]} {{{lists}}} : {p.type(row)} to {{}}",
        (1, 128),
        "i32",
    )
    limit = p.op("arith.constant dense<127> : {}", *row[1:])[0]
    indices = broadcast(p, p.op(f"arith.andi {row[0]}, {limit} : {{}}", *row[1:]), (8, 128))
    source = p.load((8, 128), "f32")
    text = f"tpu.dynamic_gather {source[0]}[{indices[0]}] in [1] : {{}}, {p.type(indices)} -> {{}}"
    p.store(p.op(text, (8, 128), "f32"))
    p.check("v5e")


@each("shape", [(2,), (1,), (1025,), (2, 2)])
def test_the_logical_not_of_a_small_mask(shape):
    p = Program()
    ones = p.op("arith.constant dense<true> : {}", shape, "i1")[0]
    p.store(p.op(f"arith.xori {flags(p, shape)[0]}, {ones} : {{}}", shape, "i1"))
    p.check("v5e")


@each("element", ["f32", "bf16", "i8"])
@each(("size", "step"), [(128, 0), (128, 3), (100, 2), (256, 1)])
def test_reading_a_1d_ref_at_a_run_time_multiple(size, step, element):
    p = Program()
    memref = f"memref<512x{element}, #tpu.memory_space<vmem>>"
    p.inputs.append(((512,), element, memref))
    start = p.op(
        f"arith.muli {p.number(step, hidden=True)}, {p.number(size)} : index", None, "index"
    )
    p.store(p.op(f"vector.load %in0[{start[0]}] : {memref}, {{}}", (size,), element))
    p.check("v5e")
