"""Ops on logical vectors that the usual kernels lack, against numpy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import simulate

from mosaic_opt import MosaicError

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-50, 50, (4, 8)).astype(np.int32)
V, ROW, MASK = "vector<4x8xi32>", "vector<8xi32>", "vector<8xi1>"
FLAGS = np.array([1, 0, 1, 1, 0, 0, 1, 0])


@pytest.mark.parametrize(
    ("op", "want"),
    [
        (f"tpu.reduce <sum>, %a0 [0, 1] : {V} -> vector<1x1xi32>", X.sum(keepdims=True)),
        (
            f"tpu.reduce <maxui>, %a0 [0] : {V} -> vector<1x8xi32>",
            X.view("u4").max(0, keepdims=True).view("i4"),
        ),
        (
            f"tpu.all_reduce %a0 <dim = 1, kind = minsi> : {V} -> {V}",
            X.min(1, keepdims=True).repeat(8, 1),
        ),
        (f"tpu.scan <sum>, %a0 <dimension = 0> : {V}, -> {V}", X.cumsum(0)),
        (f"tpu.scan <maxsi>, %a0 <dimension = 1> : {V}, -> {V}", np.maximum.accumulate(X, 1)),
        (
            f"tpu.rotate %a0 by 1 dim 1 stride 2 stride_dim 0 : {V}",
            [np.roll(X[i], 1 + 2 * i) for i in range(4)],
        ),
        (f"tpu.repeat %a0, 1 x 2 : {V} -> vector<4x16xi32>", np.tile(X, 2)),
        (f"tpu.gather %a0[[3, 0]] in 0 : {V} -> vector<2x8xi32>", X[[3, 0]]),
        (f"tpu.dynamic_gather %a0[%a0] in [1, 0] : {V}, {V} -> {V}", X.T.ravel()[X % 32]),
        (f"tpu.iota <dimensions = [1, 0]> : {V}", np.arange(32).reshape(8, 4).T),
        (f"tpu.sublane_shuffle %a0, %a0, [7, 0, 5, 2] : {V}, {V} -> {V}", X[[3, 0, 1, 2]]),
        (f"vector.shuffle %a0, %a0 [1, 6] : {V}, {V}", X[[1, 2]]),
        (f"vector.interleave %a0, %a0 : {V} -> vector<4x16xi32>", X.repeat(2, 1)),
        (f"vector.extract %a0[2] : {ROW} from {V}", X[2]),
    ],
)
def test_ops_on_one_matrix(op, want):
    assert_array_equal(simulate(f"%r0 = {op}", [("i32", X)], [("i32", np.shape(want))]), want)


def test_positions_and_counts():
    body = f"""%r0 = tpu.reduce_index %a0 <axis = 1, kind = arg_min> : vector<4x8xf32> -> vector<4x1xi32>
      %r1 = tpu.all_reduce %a0 <dim = 0, kind = arg_max> : vector<4x8xf32> -> {V}
      %r2 = tpu.reduce_index %a1 <axis = 0, kind = find_first_set> : {MASK} -> vector<1xi32>
      %r3 = tpu.all_reduce %a1 <dim = 0, kind = sum> : {MASK} -> {ROW}
      %r4 = tpu.scan <sum>, %a1 <dimension = 0> : {MASK}, -> {ROW}"""
    shapes = [(4, 1), (4, 8), (1,), (8,), (8,)]
    got = simulate(body, [("f32", X), ("i1", 1 - FLAGS)], [("i32", shape) for shape in shapes])
    want = [X.argmin(1)[:, None], np.tile(X.argmax(0), (4, 1)), [1], [4] * 8, (1 - FLAGS).cumsum()]
    for pair in zip(got, want, strict=True):
        assert_array_equal(*pair)


@pytest.mark.parametrize("flags", [FLAGS, 1 - FLAGS])
def test_a_masked_sum_starts_at_zero_and_repeats_its_last_result(flags):
    body = f"%r0 = tpu.scan <sum>, %a0 masked %a1 <dimension = 1> : {V}, {MASK} -> {V}"
    result = simulate(body, [("i32", X), ("i1", flags)], [("i32", (4, 8))])
    assert_array_equal(result, (X * flags).cumsum(1))


def test_a_masked_maximum_passes_elements_on_until_one_is_enabled():
    body = f"%r0 = tpu.scan <max>, %a0 masked %a1 <dimension = 0> : {ROW}, {MASK} -> {ROW}"
    values, late = np.array([9, 2, 4, 8, 3, 6, 7, 1]), np.array([0, 0, 1, 0, 1, 1, 0, 1])
    for mask, want in (late, [9, 2, 4, 4, 4, 6, 6, 6]), (0 * late, values):
        assert_array_equal(simulate(body, [("i32", values), ("i1", mask)], [("i32", (8,))]), want)


def test_scan_count():
    body = f"""%r0, %counts = tpu.scan_count mask(%a1 : {MASK}) value(%a0 : {ROW}) : {MASK}, {ROW}
      %r1 = arith.select %a1, %counts, %a0 : {MASK}, {ROW}"""
    values = np.array([5, 5, 7, 5, 7, 9, 5, 9])
    last, counts = simulate(body, [("i32", values), ("i1", FLAGS)], [("i1", (8,)), ("i32", (8,))])
    assert (last.tolist(), counts[FLAGS == 1].tolist()) == ([0, 0, 1, 0, 0, 0, 1, 0], [1, 1, 2, 3])


@pytest.mark.parametrize("descending", [False, True])
def test_sort_is_stable_and_unsigned_and_puts_disabled_pairs_last(descending):
    keys = np.array([3, 9, -1, 3, 0, 0, 8, 4])
    body = f"""%r0, %r1, %r2 = tpu.sort %a0, %a1 masked %a2 <descending = {str(descending).lower()}>
      : ({ROW}, {ROW}, {MASK}) -> ({MASK}, {ROW}, {ROW})"""
    inputs = [("i32", keys), ("i32", np.arange(8)), ("i1", FLAGS)]
    mask, sorted_keys, order = simulate(body, inputs, [("i1", (8,)), ("i32", (8,)), ("i32", (8,))])
    assert order[:4].tolist() == ([2, 6, 0, 3] if descending else [0, 3, 6, 2])
    assert mask.tolist() == [1] * 4 + [0] * 4 and (sorted_keys == keys[order]).all()


def test_batched_matmul_of_integers_wraps_exactly():
    a, b = RANDOM.integers(-128, 128, (2, 3, 2000)), RANDOM.integers(-128, 128, (4, 2000, 2))
    acc = np.full((2, 3, 4), 2**31 - 1)
    body = """%r0 = tpu.matmul %a0, %a1, %a2 <dimension_numbers = <[2], [1], [1], [0], [0, 0, 0, 1, 1, 0], [0], [2]>>
      : vector<2x3x2000xi8>, vector<4x2000x2xi8>, vector<2x3x4xi32> -> vector<2x3x4xi32>"""
    got = simulate(body, [("i8", a), ("i8", b), ("i32", acc)], [("i32", (2, 3, 4))])
    assert_array_equal(got, (np.einsum("bik,jkb->bij", a, b) + acc).astype(np.int32))


def convolve(x, kernel, stride, pad, dilate, spread, reverse, features, batches):
    """Follows the definition. `x` is (batch, position, feature), `kernel` (tap, input, output)."""
    wide = np.zeros((len(x), (x.shape[1] - 1) * dilate + 1, x.shape[2]))
    wide[:, ::dilate] = x
    wide = np.pad(wide, [(0, 0), np.maximum(pad, 0), (0, 0)])
    wide = wide[:, max(-pad[0], 0) : wide.shape[1] - max(-pad[1], 0)]
    kernel = kernel[::-1] if reverse else kernel
    taps, inputs, outputs = kernel.shape
    out = np.zeros(
        (len(x) // batches, (wide.shape[1] - (taps - 1) * spread - 1) // stride + 1, outputs)
    )
    for n, p, o, t, i in itertools.product(*map(range, (*out.shape, taps, inputs))):
        batch = o // (outputs // batches) * len(out) + n
        feature = o // (outputs // features) * inputs + i
        out[n, p, o] += wide[batch, p * stride + t * spread, feature] * kernel[t, i, o]
    return out


@pytest.mark.parametrize(
    "window",
    [
        (1, [0, 0], 1, 1, False, 1, 1),
        (2, [2, 1], 2, 1, True, 2, 1),
        (1, [-1, 3], 1, 2, False, 1, 2),
    ],
)
def test_conv(window):
    stride, pad, dilate, spread, reverse, features, batches = window
    x, kernel = RANDOM.standard_normal((2, 7, 4)), RANDOM.standard_normal((3, 4 // features, 6))
    want = convolve(x, kernel, *window).transpose(2, 0, 1) + 1
    result = f"vector<{'x'.join(map(str, want.shape))}xf32>"
    body = f"""%acc = arith.constant dense<1.0> : {result}
      %r0 = tpu.conv %a0, %a1, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 1, 0, [2]>,
        window_strides = [{stride}], padding = {pad}, lhs_dilation = [{dilate}], rhs_dilation = [{spread}],
        window_reversal = [{str(reverse).lower()}], feature_group_count = {features}, batch_group_count = {batches}>
        : vector<2x7x4xf32>, vector<3x{4 // features}x6xf32>, {result} -> {result}"""
    assert_allclose(
        simulate(body, [("f32", x), ("f32", kernel)], [("f32", want.shape)]), want, atol=1e-5
    )


def test_the_matrix_unit_stages_accumulates_and_queues():
    b = RANDOM.integers(-4, 4, (8, 8))
    left, right, result = "vector<4x8xbf16>", "vector<8x8xbf16>", "vector<4x8xf32>"
    body = f"""tpu.matmul_push_rhs %a1 <mxu_index = 1> : {right}
      tpu.matmul_push_rhs %a1 <mxu_index = 1, staging_register = 1, transpose = true> : {right}
      tpu.matmul_acc_lhs 4, %a0 <mxu_index = 1, load_staged_rhs = 0> : {left}
      tpu.matmul_acc_lhs 4, %a0 <mxu_index = 1, load_staged_rhs = 1> : {left}
      tpu.matmul_lhs_fifo %a0 <mxu_index = 1> : {left}
      %r0 = tpu.matmul_pop 4 <mxu_index = 1> : {result}
      %r1 = tpu.matmul_pop 4 <mxu_index = 1> : {result}
      %r2 = tpu.matmul_pop_fifo 1 : {result}"""
    both, cleared, queued = simulate(body, [("bf16", X), ("bf16", b)], [("f32", (4, 8))] * 3)
    assert_array_equal(both, X @ b + X @ b.T)
    assert_array_equal(queued, X @ b.T)
    assert not cleared.any()


def rows(vreg):
    """Returns the rows that a packed vreg holds: (sublanes, lanes, packing) -> (rows, lanes)."""
    return vreg.transpose(0, 2, 1).reshape(-1, 128)


@pytest.mark.parametrize("format", ["compressed", "interleaved"])
def test_packing_by_its_definition(format):
    a, b = RANDOM.integers(-128, 128, (2, 8, 128, 2))
    halves, packed = "vector<8x128x2xi16>", "vector<8x128x4xi8>"
    body = f"""%r0 = tpu.pack_subelements %a1, %a0 <positions = [1, 0], pack_format = {format}> : {halves}, {halves} -> {packed}
      %r1 = tpu.unpack_subelements %r0, 1 <pack_format = {format}> : {packed} -> {halves}"""
    got, back = simulate(
        body, [("i16", a), ("i16", b)], [("i8", (8, 128, 4)), ("i16", (8, 128, 2))]
    )
    if format == "compressed":
        assert_array_equal(rows(got), np.concatenate([rows(a), rows(b)]))
    else:
        assert_array_equal(got, np.stack([a[..., 0], b[..., 0], a[..., 1], b[..., 1]], -1))
    assert_array_equal(back, b)


@pytest.mark.parametrize("format", ["compressed", "interleaved"])
def test_packing_the_one_row_of_a_sparse_core(format):
    a, b = RANDOM.integers(-128, 128, (2, 8))
    body = f"""%r0 = tpu.pack_subelements %a0, %a1 <positions = [0, 1], pack_format = {format}> : {ROW}, {ROW} -> vector<16xi16>
      %r1 = tpu.unpack_subelements %r0, 1 <pack_format = {format}> : vector<16xi16> -> {ROW}"""
    results = [("i16", (16,)), ("i32", (8,))]
    got, back = simulate(body, [("i32", a), ("i32", b)], results, "sc_vector_subcore")
    assert_array_equal(got, np.stack([a, b], int(format == "interleaved")).ravel())
    assert_array_equal(back, b)


def test_unrolling_places_elements_by_the_layout():
    x = RANDOM.integers(-99, 99, (3, 300))
    layout, vreg = '[#tpu.vpad<"16,{1,130},(4,128)">]', "vector<8x128x2xi16>"
    body = f"""%v = tpu.unroll_vectors %a0 {{in_layout = {layout}}} : vector<3x300xi16> -> {vreg}
      %r0 = tpu.roll_vectors %v {{out_layout = {layout}}} : {vreg} -> vector<3x300xi16>
      %r1 = vector.extract_strided_slice %v {{offsets = [2, 2, 1], sizes = [1, 1, 1], strides = [1, 1, 1]}}
        : {vreg} to vector<1x1x1xi16>"""
    back, first = simulate(body, [("i16", x)], [("i16", (3, 300)), ("i16", (1, 1, 1))])
    assert_array_equal(back, x)
    assert first.item() == x[0, 0]  # Row 1 of the second tile is in sublane 2.


def test_a_replicated_layout_must_hold_one_value():
    body = '%r0 = tpu.roll_vectors %a0 {out_layout = [#tpu.vpad<"32,{*,0},(8,128)">]} : vector<8x128xi32> -> vector<20x128xi32>'
    rows = np.tile(np.arange(128), (8, 1))
    assert_array_equal(
        simulate(body, [("i32", rows)], [("i32", (20, 128))]), np.tile(rows[0], (20, 1))
    )
    with pytest.raises(MosaicError, match="a replicated dimension that is not constant"):
        simulate(body, [("i32", rows + np.eye(8, 128, dtype=int))], [("i32", (20, 128))])
