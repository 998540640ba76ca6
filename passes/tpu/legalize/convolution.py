"""A convolution becomes one matmul for each group and each *tap*, a position in its window.

In one dimension, with a window of 3 and a padding of 1 at each end, an image `x` of 4 rows gives

    [0, x0, x1, x2] @ weights[0]  +  [x0, x1, x2, x3] @ weights[1]  +  [x1, x2, x3, 0] @ weights[2]

where each row holds the input features, and each `weights[tap]` maps them to the output features.
"""

import itertools
import math

from mosaic_opt.core.ir import element_type, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.rewrite import Replacement, RuleSet, vector_type
from mosaic_opt.passes.tpu.legalize.matmul import write_matmul
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter

RULES = RuleSet[TpuWriter]()


@RULES.add("tpu.conv")
def one_product_for_each_tap(op: tpu.ConvOp, w: TpuWriter) -> Replacement:
    numbers = op.dimension_numbers
    assert isinstance(numbers, tpu.ConvDimensionNumbersAttr)
    output_order = [numbers.output_batch, *numbers.output_spatial, numbers.output_feature]
    # image: (batch, *space, features); weights: (*window, depth, width); acc: (*places, width).
    image = w.transpose(
        op.lhs, [numbers.input_batch, *numbers.input_spatial, numbers.input_feature]
    )
    weights = w.transpose(
        op.rhs, [*numbers.kernel_spatial, numbers.kernel_input, numbers.kernel_output]
    )
    acc = w.transpose(op.acc, output_order)
    *window, depth, width = shape_of(weights)
    places, image_shape = shape_of(acc)[:-1], shape_of(image)
    rows = math.prod(places)
    weights = w.reshape(weights, (math.prod(window) * depth, width))
    acc = w.reshape(acc, (rows, width))

    groups = op.batch_group_count.value * op.feature_group_count.value
    grouped_axis = 0 if op.batch_group_count.value > 1 else len(image_shape) - 1
    totals = []
    for group in range(groups):
        group_image = _slice_group(w, image, grouped_axis, group, groups)
        group_weights = _slice_group(w, weights, 1, group, groups)
        total = _slice_group(w, acc, 1, group, groups)
        for number, tap in enumerate(itertools.product(*map(range, window))):
            lhs = group_image
            for dim, position in enumerate(tap):
                if op.window_reversal[dim]:
                    position = window[dim] - 1 - position
                picks = _pixels_under(op, dim, position, image_shape[dim + 1], places[dim + 1])
                lhs = _pick(w, lhs, dim + 1, picks)
            rhs = w.slice(group_weights, 0, number * depth, depth)
            total = write_matmul(w, w.reshape(lhs, (rows, depth)), rhs, total)
        totals.append(total)
    result = w.reshape(w.concatenate(totals, 1), (*places, width))
    return w.transpose(result, [output_order.index(dim) for dim in range(len(output_order))])


def _pixels_under(
    op: tpu.ConvOp, dim: int, position: int, image_size: int, output_size: int
) -> list[int | None]:
    """Returns the image's index under one position of the window, for each index of the output.

    All are along the spatial dimension `dim`. None stands for padding, or a hole of the dilation.
    """
    first = position * op.rhs_dilation[dim] - op.padding[2 * dim]
    stride, dilation = op.window_strides[dim], op.lhs_dilation[dim]
    pixels: list[int | None] = []
    for output in range(output_size):
        index, into_hole = divmod(first + output * stride, dilation)
        pixels.append(index if not into_hole and 0 <= index < image_size else None)
    return pixels


def _pick(w: TpuWriter, value: ir.Value, axis: int, picks: list[int | None]) -> ir.Value:
    """Takes the listed indices along one axis, each run of them by one slice. None takes zeros."""
    shifts = [None if pick is None else pick - position for position, pick in enumerate(picks)]
    shape, parts, position = list(shape_of(value)), [], 0
    for shift, run in itertools.groupby(shifts):
        shape[axis] = length = len(list(run))
        if shift is None:
            parts.append(w.constant(vector_type(shape, element_type(value)), 0))
        else:
            parts.append(w.slice(value, axis, position + shift, length))
        position += length
    return w.concatenate(parts, axis)


def _slice_group(w: TpuWriter, value: ir.Value, axis: int, group: int, groups: int) -> ir.Value:
    """Takes one of `groups` equal parts along an axis."""
    size = shape_of(value)[axis] // groups
    return w.slice(value, axis, group * size, size)
