"""A convolution becomes one matmul for each group and each position of its window."""

import itertools
import math

from mosaic_opt.dialects.tpu.attributes import number_lists
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, is_float, shape_of
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.matmul import product
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes


def _take(b: Rewriter, value: ir.Value, axis: int, picks: list[int | None]) -> ir.Value:
    """Picks along one axis. None picks zeros."""
    kind, shape, parts = Kind.of(value), list(shape_of(value)), []
    runs = itertools.groupby(enumerate(picks), lambda at: None if at[1] is None else at[1] - at[0])
    for distance, group in runs:
        run = list(group)
        if distance is None:
            shape[axis] = len(run)
            zero = "0.0" if is_float(kind.element) else "0"
            parts.append(b.constant(Kind(tuple(shape), kind.element), zero))
        else:
            parts.append(b.slice(value, axis, run[0][0] + distance, len(run)))
    return b.concatenate(parts, axis)


def _share(b: Rewriter, value: ir.Value, axis: int, group: int, groups: int) -> ir.Value:
    size = shape_of(value)[axis] // groups
    return b.slice(value, axis, group * size, size)


@legalizes("tpu.conv")
def one_product_for_each_tap(op: ir.Operation, b: Rewriter) -> Result:
    numbers = number_lists(op.attributes["dimension_numbers"], "conv_dimension_numbers") or []
    orders = (
        [numbers[0], *numbers[2], numbers[1]],  # Batch, space, features.
        [*numbers[5], numbers[3], numbers[4]],  # Window, input features, output features.
        [numbers[6], *numbers[8], numbers[7]],
    )
    image, weights, acc = map(b.transpose, op.operands, orders)
    *window, depth, width = shape_of(weights)
    places, last = shape_of(acc)[:-1], len(window) + 1
    strides, padding, spread, step = (
        attribute(op, key) for key in ("window_strides", "padding", "lhs_dilation", "rhs_dilation")
    )
    reversal = list(ir.DenseBoolArrayAttr(op.attributes["window_reversal"]))
    by_batch = attribute(op, "batch_group_count", 1)
    groups = by_batch * attribute(op, "feature_group_count", 1)

    def met(dim: int, tap: int) -> list[int | None]:
        first = (window[dim] - 1 - tap if reversal[dim] else tap) * step[dim] - padding[2 * dim]
        spots = (divmod(first + n * strides[dim], spread[dim]) for n in range(places[dim + 1]))
        size = shape_of(image)[dim + 1]
        return [at if not hole and 0 <= at < size else None for at, hole in spots]

    rows = math.prod(places)
    weights, acc = (
        b.reshape(weights, (math.prod(window) * depth, width)),
        b.reshape(acc, (rows, width)),
    )
    totals = []
    for group in range(groups):
        source = _share(b, image, 0 if by_batch > 1 else last, group, groups)
        own, total = (_share(b, each, 1, group, groups) for each in (weights, acc))
        for n, position in enumerate(itertools.product(*map(range, window))):
            left = source
            for dim, tap in enumerate(position):
                left = _take(b, left, dim + 1, met(dim, tap))
            right = b.slice(own, 0, n * depth, depth)
            total = product(b, b.reshape(left, (rows, depth)), right, total)
        totals.append(total)
    result = b.reshape(b.concatenate(totals, 1), (*places, width))
    return b.transpose(result, [orders[2].index(dim) for dim in range(last + 1)])
