"""Rows for the ops that make vectors or move their elements, of both `vector` and `tpu`."""

import numpy as np

from references.row import Row
from references.values import bf16, f32, i8, i16, i32, mask, noise, numbered, split_bits


def _shapes():
    x = numbered(2, 3, 4)
    body = "%r = vector.shape_cast %a : $a to $r"
    yield Row("vector.shape_cast", body, [i8(x)], [i8(x.reshape(4, 6))])
    yield Row("tpu.reshape", "%r = tpu.reshape %a : $a -> $r", [f32(x)], [f32(x.reshape(3, 8))])
    turned = x.transpose(1, 2, 0)
    body = "%r = vector.transpose %a, [1, 2, 0] : $a to $r"
    yield Row("vector.transpose", body, [f32(x)], [f32(turned)])
    body = "%r = tpu.transpose %a, [1, 2, 0] : $a -> $r"
    yield Row("tpu.transpose", body, [bf16(x)], [bf16(turned)])

    body, column = "%r = vector.broadcast %a : $a to $r", numbered(3, 1)
    yield Row("vector.broadcast", body, [i8(column)], [i8(np.broadcast_to(column, (2, 3, 4)))])
    yield Row("vector.broadcast", body, [f32(-0.0)], [f32(np.full((2, 3), -0.0))])
    for narrow in i8, bf16:
        yield Row("vector.broadcast", body, [narrow(-3)], [narrow(np.full(5, -3))], case="scalar")

    # `vector.bitcast` splits elements along the last axis, and `tpu.bitcast` along the one before.
    words = noise(3, 5, limit=2**31)
    parts = split_bits(words, 8, 4)
    for op, arrow, narrow in [
        ("vector.bitcast", "to", parts.reshape(3, 20)),
        ("tpu.bitcast", "->", parts.transpose(0, 2, 1).reshape(12, 5)),
    ]:
        body = f"%r = {op} %a : $a {arrow} $r"
        yield Row(op, body, [i32(words)], [i8(narrow)])
        yield Row(op, body, [i8(narrow)], [i32(words)])


def _parts():
    x, part = numbered(4, 5, 6), -numbered(2, 3)
    body = """%r = vector.extract %a[2] : $r from $a
              %s = vector.extract %a[3, 1, 4] : $s from $a"""
    for typed in i32, i8, bf16:
        yield Row("vector.extract", body, [typed(-x)], [typed(-x[2]), typed(-x[3, 1, 4])])
    body = """%at = arith.index_cast %b : i32 to index
              %r = vector.extract %a[%at, 1] : $r from $a"""
    yield Row("vector.extract", body, [i32(x), i32(3)], [i32(x[3, 1])], "dynamic", lowers=False)

    changed = x.copy()
    changed[1, 2], changed[3, 0, 5] = -numbered(6), -1
    body = """%row = vector.insert %b, %a[1, 2] : $b into $a
              %r = vector.insert %c, %row[3, 0, 5] : i32 into $a"""
    yield Row("vector.insert", body, [i32(x), i32(-numbered(6)), i32(-1)], [i32(changed)])

    body = "%r = vector.extract_strided_slice %a {offsets = [1, 2], sizes = [2, 3], strides = [1, 1]} : $a to $r"
    yield Row("vector.extract_strided_slice", body, [i16(x)], [i16(x[1:3, 2:5])])
    changed = x.copy()
    changed[3, 1:3, 2:5] = part
    body = "%r = vector.insert_strided_slice %b, %a {offsets = [3, 1, 2], strides = [1, 1]} : $b into $a"
    yield Row("vector.insert_strided_slice", body, [i16(x), i16(part)], [i16(changed)])

    body = "%r = vector.from_elements %a, %b, %b, %n5, %a, %a : $r"
    yield Row("vector.from_elements", body, [i32(1), i32(-2)], [i32([[1, -2, -2], [5, 1, 1]])])
    body = "%first, %r, %s, %t = vector.to_elements %a : $a"
    yield Row("vector.to_elements", body, [i32([[1, 2], [3, 4]])], [i32(2), i32(3), i32(4)])


def _joins():
    x, y = numbered(3, 4), -numbered(3, 4)
    for axis in 0, 1:
        body = f"%r = tpu.concatenate %a, %b, %a in {axis} : $a, $b, $a -> $r"
        joined = np.concatenate([x, y, x], axis)
        yield Row("tpu.concatenate", body, [i8(x), i8(y)], [i8(joined)], case=f"axis{axis}")
    body = "%r = tpu.repeat %a, 1 x 3 : $a -> $r"
    yield Row("tpu.repeat", body, [f32(x)], [f32(np.tile(x, (1, 3)))])
    body = "%r = vector.shuffle %a, %b [4, 0, 0, 2] : $a, $b"
    yield Row("vector.shuffle", body, [f32(x), f32(y)], [f32([y[1], x[0], x[0], x[2]])])
    zipped = np.stack([x, y], -1).reshape(3, 8)
    body = "%r = vector.interleave %a, %b : $a -> $r"
    yield Row("vector.interleave", body, [i16(x), i16(y)], [i16(zipped)])
    body = "%r, %s = vector.deinterleave %a : $a -> $r"
    yield Row("vector.deinterleave", body, [i16(zipped)], [i16(x), i16(y)])


def _rolls():
    x = numbered(5, 12)
    for amount in 3, -2, 29:
        body = "%r = tpu.dynamic_rotate %a by %b dim 1 : $a, i32 -> $r"
        rolled = f32(np.roll(x, amount, 1))
        yield Row("tpu.dynamic_rotate", body, [f32(x), i32(amount)], [rolled], case=f"by{amount}")
    yield Row("tpu.rotate", "%r = tpu.rotate %a by 2 dim 0 : $a", [i8(x)], [i8(np.roll(x, 2, 0))])
    sheared = f32([np.roll(row, 3 + 2 * j) for j, row in enumerate(x)])
    body = "%r = tpu.dynamic_rotate %a by %b dim 1 {stride = 2 : si32, stride_dimension = 0 : si32} : $a, i32 -> $r"
    yield Row("tpu.dynamic_rotate", body, [f32(x), i32(3)], [sheared], case="strided")
    body = "%r = tpu.rotate %a by 3 dim 1 stride 2 stride_dim 0 : $a"
    yield Row("tpu.rotate", body, [f32(x)], [sheared], case="strided")


def _gathers():
    x = numbered(4, 6)
    body = "%r = tpu.gather %a[[3, 3, 0, 1]] in 0 : $a -> $r"
    yield Row("tpu.gather", body, [f32(x)], [f32(x[[3, 3, 0, 1]])])
    x, indices = numbered(8, 128), noise(8, 128, limit=2000)
    gather = "%r = tpu.dynamic_gather %a[%b] in {} : $a, $b -> $r"
    for axis in 0, 1:
        picked = f32(np.take_along_axis(x, indices % x.shape[axis], axis))
        inputs = [f32(x), i32(indices)]
        yield Row("tpu.dynamic_gather", gather.format([axis]), inputs, [picked], f"axis{axis}")
    inputs, picked = [bf16(x), i16(indices)], bf16(np.take_along_axis(x, indices % 128, 1))
    yield Row("tpu.dynamic_gather", gather.format([1]), inputs, [picked])
    x, indices = x[:3, :5], indices[:3, :5]
    picked = f32(np.take_along_axis(x, indices % 5, 1))
    yield Row("tpu.dynamic_gather", gather.format([1]), [f32(x), i32(indices)], [picked], "wraps")
    indices = indices % x.size
    inputs, picked = [f32(x), i32(indices)], f32(x.T.ravel()[indices])
    yield Row("tpu.dynamic_gather", gather.format([1, 0]), inputs, [picked], "both-axes")


def _positions():
    row, column = np.indices((3, 5))
    for dimensions, positions in ("0", row), ("1", column), ("1, 0", column * 3 + row):
        body = f"%r = tpu.iota {{dimensions = array<i32: {dimensions}>}} : $r"
        yield Row("tpu.iota", body, [], [i32(positions)], case=dimensions.replace(" ", ""))
    body = "%r = tpu.iota {dimensions = array<i32: 1>} : $r"
    yield Row("tpu.iota", body, [], [i8(np.indices((2, 300))[1])], case="wraps")
    body = """%steps = vector.step : vector<5xindex>
              %r = arith.index_cast %steps : vector<5xindex> to $r"""
    yield Row("vector.step", body, [], [i32(np.arange(5))], lowers=False)
    body = "%r = vector.constant_mask [2, 3] : $r"
    yield Row("vector.constant_mask", body, [], [mask((row < 2) & (column < 3))])
    body = """%rows = arith.index_cast %a : i32 to index
              %r = vector.create_mask %rows, %c4 : $r"""
    for count in -1, 2, 9:
        flags = mask((row < count) & (column < 4))
        yield Row("vector.create_mask", body, [i32(count)], [flags], case=f"rows{count}")


def rows():
    for family in _shapes, _parts, _joins, _rolls, _gathers, _positions:
        yield from family()
