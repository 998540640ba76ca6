"""Rows for reductions, scans, sorting and the matrix unit."""

import numpy as np

from references.row import SUBCORE, Row
from references.values import bf16, f32, i8, i32, mask, noise, satisfying, typed, unsigned

COMBINERS = {
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": np.maximum,
    "minui": np.minimum,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
}
"""The kinds of the `vector` dialect."""
TPU_KINDS = {"sum": "add", "maxf": "maximumf", "minf": "minimumf"}
TPU_KINDS |= {kind: kind for kind in ("maxsi", "minsi", "maxui", "minui")}
"""The kind of the `vector` dialect that each of the `tpu` dialect's means."""


def _sample(kind, *shape):
    """Returns an operand for a kind of reduction, and its values as that kind reads them."""
    values = noise(*shape, seed=len(shape), limit=100) | 1  # A product of odd numbers is never 0.
    if kind.endswith("f"):
        values = values / 4
        values.flat[[1, -2]] = np.nan, -np.inf
        return f32(values), values
    return i32(values), unsigned(values, 32) if kind.endswith("ui") else values


def _reductions():
    for kind, combine in COMBINERS.items():
        x, values = _sample(kind, 3, 4, 5)
        start, first = _sample(kind, 4)
        result = typed(x.element, combine(combine.reduce(values, (0, 2)), first))
        body = f"%r = vector.multi_reduction <{kind}>, %a, %b [0, 2] : $a to $r"
        yield Row("vector.multi_reduction", body, [x, start], [result], case=kind)
    values = noise(3, 5, limit=128)
    for narrow, kind, result in [
        (i8, "add", values.sum(1)),
        (i8, "minui", unsigned(values, 8).min(1)),
        (bf16, "maximumf", values.max(1)),
    ]:
        start = np.full(3, 0 if kind == "add" else -1)
        body = f"%r = vector.multi_reduction <{kind}>, %a, %b [1] : $a to $r"
        yield Row(
            "vector.multi_reduction", body, [narrow(values), narrow(start)], [narrow(result)], kind
        )
    for kind in "add", "minui", "maxnumf":
        x, values = _sample(kind, 9)
        result = typed(x.element, COMBINERS[kind].reduce(values))
        body = f"%r = vector.reduction <{kind}>, %a : $a into $r"
        yield Row("vector.reduction", body, [x], [result], case=kind)
    body = "%r = vector.reduction <add>, %a, %b : $a into $r"
    yield Row("vector.reduction", body, [f32([1, 2, -4.5]), f32(10)], [f32(8.5)], case="start")

    for kind, meaning in TPU_KINDS.items():
        x, values = _sample(kind, 8, 128)
        body = f"%r = tpu.reduce <{kind}>, %a [1] : $a -> $r"
        result = COMBINERS[meaning].reduce(values, 1, keepdims=True)
        yield Row("tpu.reduce", body, [x], [typed(x.element, result)], case=kind)
        body = f"%r = tpu.all_reduce %a {{dim = 0 : i64, kind = #tpu.reduction_kind<{kind}>}} : $a -> $r"
        result = np.broadcast_to(COMBINERS[meaning].reduce(values, 0), values.shape)
        yield Row("tpu.all_reduce", body, [x], [typed(x.element, result)], case=kind)


def _positions():
    x = np.random.default_rng(0).permutation(8 * 128).reshape(8, 128) - 500  # No ties.
    all_reduce = (
        "%r = tpu.all_reduce %a {{dim = {} : i64, kind = #tpu.reduction_kind<{}>}} : $a -> $r"
    )
    reduce_index = (
        "%r = tpu.reduce_index %a {{axis = 1 : i32, kind = #tpu.reduction_kind<{}>}} : $a -> $r"
    )
    flags = x > 450
    flags[:, -1] = True
    for kind, source, found in [
        ("arg_max", f32(x), x.argmax(1, keepdims=True)),
        ("arg_min", f32(x), x.argmin(1, keepdims=True)),
        ("find_first_set", mask(flags), flags.argmax(1, keepdims=True)),
    ]:
        yield Row("tpu.reduce_index", reduce_index.format(kind), [source], [i32(found)], kind)
        if source.element == "f32":
            everywhere = i32(np.broadcast_to(found, x.shape))
            yield Row("tpu.all_reduce", all_reduce.format(1, kind), [source], [everywhere], kind)
    flags = mask([0, 0, 1, 0, 1, 1, 0, 0])
    for kind, result in ("sum", 3), ("find_first_set", 2):
        body = all_reduce.format(0, kind)
        yield Row("tpu.all_reduce", body, [flags], [i32([result] * 8)], kind, **SUBCORE)


def _scans():
    for kind, meaning in TPU_KINDS.items():
        x, values = _sample(kind, 3, 8)
        body = f"%r = tpu.scan <{kind}>, %a {{dimension = 1 : i64}} : $a, -> $r"
        result = typed(x.element, COMBINERS[meaning].accumulate(values, 1))
        yield Row("tpu.scan", body, [x], [result], case=kind)
    x, flags = np.array([5, -1, 2, 9, -4, 3, 3, 8]), np.array([0, 1, 1, 0, 1, 0, 0, 1])
    body = "%r = tpu.scan <sum>, %a masked %b {dimension = 0 : i64} : $a, $b -> $r"
    sums = i32(np.cumsum(x * flags))
    yield Row("tpu.scan", body, [i32(x), mask(flags)], [sums], case="masked")
    body = "%r = tpu.scan <sum>, %a {dimension = 0 : i64} : $a, -> $r"
    yield Row("tpu.scan", body, [mask(flags)], [i32(np.cumsum(flags))], case="count")

    x, flags = np.array([4, 7, 4, 4, -1, 7, 4, 9]), np.array([1, 1, 1, 0, 1, 1, 1, 0], bool)
    counts = [np.sum(x[: i + 1][flags[: i + 1]] == x[i]) for i in range(8)]
    outputs = [
        satisfying("i1", 8, lambda picked: sorted(x[picked == 1]) == sorted(set(x[flags]))),
        i32(counts).undefined_where(~flags),
    ]
    body = "%r, %s = tpu.scan_count mask(%a : $a) value(%b : $b) : $r, $s"
    yield Row("tpu.scan_count", body, [mask(flags), i32(x)], outputs, **SUBCORE)


def _sorts():
    keys, values = np.array([4, 7, 4, 0, -1, 7, 4, -9]), np.arange(8)
    body = "%r, %s, %t = tpu.sort %a, %b {descending = true} : ($a, $b) -> ($r, $s, $t)"
    order = np.argsort(-keys, kind="stable")
    outputs = [mask([1] * 8), f32(keys[order]), i32(order)]
    yield Row("tpu.sort", body, [f32(keys), i32(values)], outputs, "descending", **SUBCORE)

    flags = np.array([1, 0, 1, 1, 1, 1, 0, 1])
    order = [at for at in np.argsort(unsigned(keys, 32), kind="stable") if flags[at]]
    outputs = [
        mask(np.arange(8) < 6),
        satisfying("i32", 8, lambda found: list(found[:6]) == list(keys[order])),
        satisfying("i32", 8, lambda found: list(found[:6]) == order),
    ]
    body = "%r, %s, %t = tpu.sort %a, %b masked %c : ($a, $b, $c) -> ($r, $s, $t)"
    yield Row("tpu.sort", body, [i32(keys), i32(values), mask(flags)], outputs, "masked", **SUBCORE)


def _products():
    a, b, c = noise(5, 11), noise(11, 7, seed=1), noise(5, 7, seed=2)
    matmul = "%r = tpu.matmul %a, %b, %c {{{}transpose_lhs_hint = false}} : $a, $b, $c -> $r"
    for narrow, wide, scale in (f32, f32, 1), (bf16, f32, 15), (i8, i32, 15):
        inputs = [narrow(a * scale), narrow(b * scale), wide(c)]  # The sums outgrow the operands.
        yield Row("tpu.matmul", matmul.format(""), inputs, [wide(a @ b * scale**2 + c)])
    for left, right in ("bf16", "i8"), ("f8E4M3FN", "f8E5M2"), ("f16", "f32"):
        inputs = [typed(left, a), typed(right, b), f32(c)]
        yield Row("tpu.matmul", matmul.format(""), inputs, [f32(a @ b + c)])
    body = matmul.format("transpose_rhs = true, ")
    yield Row("tpu.matmul", body, [f32(a), f32(b.T), f32(c)], [f32(a @ b + c)], "transposed")

    a, b, c = noise(2, 6, 3), noise(2, 4, 6, seed=1), noise(2, 3, 4, seed=2)
    inputs, result = [f32(a), f32(b), f32(c)], f32(np.einsum("bki,bjk->bij", a, b) + c)
    numbers = "#tpu.dot_dimension_numbers<[1], [2], [2], [1], [0, 0, 0, 2, 1, 1], [0], [0]>"
    body = matmul.format(f"dimension_numbers = {numbers}, ")
    yield Row("tpu.matmul", body, inputs, [result], case="batched")
    maps = ", ".join(
        f"affine_map<(b, i, j, k) -> ({own})>" for own in ("b, k, i", "b, j, k", "b, i, j")
    )
    body = f"""%r = vector.contract {{indexing_maps = [{maps}],
                 iterator_types = ["parallel", "parallel", "parallel", "reduction"]}}
                 %a, %b, %c : $a, $b into $r"""
    yield Row("vector.contract", body, inputs, [result])


def _convolve(image, weights, stride, padding, image_dilation, dilation, reverse):
    """Returns the (batch, position, output) convolution of a (batch, position, input) image with
    (tap, input, output) weights, one product at a time."""
    last = (image.shape[1] - 1) * image_dilation
    span = (len(weights) - 1) * dilation
    count = (last + sum(padding) - span) // stride + 1
    result = np.zeros((len(image), count, weights.shape[2]), int)
    for position in range(count):
        for tap, matrix in enumerate(weights[::-1] if reverse else weights):
            at = position * stride + tap * dilation - padding[0]
            if 0 <= at <= last and at % image_dilation == 0:
                result[:, position] += image[:, at // image_dilation] @ matrix
    return result


def _convolutions():
    image, weights = noise(2, 9, 4), noise(3, 4, 6, seed=1)
    conv = """%r = tpu.conv %a, %b, %c {{
        dimension_numbers = #tpu.conv_dimension_numbers<0, 2, [1], 1, 2, [0], 0, 2, [1]>,
        window_strides = array<i64: {stride}>, padding = array<i64: {padding[0]}, {padding[1]}>,
        lhs_dilation = array<i64: {image_dilation}>, rhs_dilation = array<i64: {dilation}>,
        window_reversal = array<i1: {flag}>, feature_group_count = {groups} : i64}} : $a, $b, $c -> $r"""
    plain = {"stride": 1, "padding": (0, 0), "image_dilation": 1, "dilation": 1, "reverse": False}

    def row(case, window, weights, result, groups=1):
        start = noise(*result.shape, seed=2)
        inputs = [f32(image), f32(weights), f32(start)]
        body = conv.format(**window, flag=str(window["reverse"]).lower(), groups=groups)
        return Row("tpu.conv", body, inputs, [f32(result + start)], case)

    for case, window in [
        ("strided", plain | {"stride": 2, "padding": (2, 1), "dilation": 2}),
        ("transposed", plain | {"padding": (-1, 2), "image_dilation": 2, "reverse": True}),
    ]:
        yield row(case, window, weights, _convolve(image, weights, **window))
    groups = zip(np.split(image, 2, 2), np.split(weights[:, :2], 2, 2), strict=True)
    result = np.concatenate([_convolve(*group, **plain) for group in groups], 2)
    yield row("grouped", plain, weights[:, :2], result, groups=2)


def _matrix_unit():
    a, b, c = noise(8, 128), noise(128, 128, seed=1), noise(128, 128, seed=2)
    inputs = [f32(a), f32(b), f32(c)]
    stage = """tpu.matmul_push_rhs %b {mxu_index = 1 : i32, staging_register = 0 : i32} : $b
               tpu.matmul_push_rhs %c {mxu_index = 1 : i32, staging_register = 1 : i32, transpose = true} : $c
               """
    body = """tpu.matmul_acc_lhs 0, %a {load_staged_rhs = 0 : i32, mxu_index = 1 : i32} : $a
              tpu.matmul_acc_lhs 0, %a {load_staged_rhs = 1 : i32, mxu_index = 1 : i32} : $a
              tpu.matmul_acc_lhs 0, %a {mxu_index = 1 : i32} : $a
              %r = tpu.matmul_pop 0 {mxu_index = 1 : i32} : $r
              %s = tpu.matmul_pop 0 {mxu_index = 1 : i32} : $s"""
    outputs = [f32(a @ b + 2 * a @ c.T), f32(np.zeros_like(a))]
    yield Row(
        "tpu.matmul_acc_lhs tpu.matmul_push_rhs tpu.matmul_pop", stage + body, inputs, outputs
    )
    body = """tpu.matmul_lhs_fifo %a {load_staged_rhs = 1 : i32, mxu_index = 1 : i32} : $a
              tpu.matmul_lhs_fifo %a {load_staged_rhs = 0 : i32, mxu_index = 1 : i32} : $a
              %r = tpu.matmul_pop_fifo 1 : $r
              %s = tpu.matmul_pop_fifo 1 : $s"""
    outputs = [f32(a @ c.T), f32(a @ b)]
    yield Row("tpu.matmul_lhs_fifo tpu.matmul_pop_fifo", stage + body, inputs, outputs)


def rows():
    for family in _reductions, _positions, _scans, _sorts, _products, _convolutions, _matrix_unit:
        yield from family()
