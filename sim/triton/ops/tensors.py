"""The ops that make tensors, or move their elements."""

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.sim.errors import Fault, format_extent
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.elementwise import pass_through
from mosaic_opt.sim.triton.ops.shared import with_scratch
from mosaic_opt.sim.values import Value, arrange, derive

RULES = RuleSet()


@RULES.add("tt.make_range")
def make_range(op: Op[tt.MakeRangeOp]) -> Compute:
    value = Value(op.result.element.bits(np.arange(op.view.start.value, op.view.end.value)))
    return lambda frame: value


@RULES.add("tt.splat", "tt.broadcast")
def broadcast(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, source: source.broadcast(shape)


@RULES.add("tt.unsplat", "tt.expand_dims", "tt.reshape")
def reshape(op: Op) -> Compute:
    """Row-major order is one of those that `allow_reorder` allows."""
    shape = op.result.shape
    return lambda frame, source: source.reshape(shape)


@RULES.add("tt.bitcast", "tt.int_to_ptr", "tt.ptr_to_int", "ttg.convert_layout")
def keep_bits(op: Op) -> Compute:
    return with_scratch(op, pass_through)


@RULES.add("tt.trans")
def transpose(op: Op[tt.TransOp]) -> Compute:
    order = list(op.view.order)
    return lambda frame, source: source.move(lambda array: array.transpose(order))


@RULES.add("tt.join")
def join(op: Op) -> Compute:
    return lambda frame, *halves: arrange(lambda *two: np.stack(two, axis=-1), *halves)


@RULES.add("tt.split")
def split(op: Op) -> Compute:
    return lambda frame, pairs: (pairs[..., 0], pairs[..., 1])


@RULES.add("tt.cat")
def concatenate(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, *halves: arrange(lambda *two: np.stack(two).reshape(shape), *halves)


@RULES.add("tt.gather")
def gather(op: Op[tt.GatherOp]) -> Compute:
    axis, read, width = op.view.axis.value, op.operands[1].element.signed, op.result.element.width
    size = op.operands[0].shape[axis]

    def compute(frame: Frame, source: Value, indices: Value) -> Value:
        numbers = read(indices.bits).astype(np.int64)
        is_outside = ((numbers < 0) | (numbers >= size)) & (indices.full_shadow() == 0)
        if is_outside.any():
            message = f"has indices outside 0 to {size - 1}: {format_extent(is_outside)}"
            op.interpreter.report(Fault(message, kind=Kind.BOUNDS))
        taken = source.move(lambda array: np.take_along_axis(array, numbers % size, axis))
        return derive(taken.bits, width, taken, indices)

    return with_scratch(op, compute)


@RULES.add("tt.histogram")
def histogram(op: Op[tt.HistogramOp]) -> Compute:
    element, (bins,) = op.result.element, op.result.shape

    def compute(frame: Frame, source: Value, mask: Value | None = None) -> Value:
        counted = source if mask is None else source[op.mask(mask)]
        numbers = counted.bits[counted.bits < bins].astype(np.int64)
        counts = element.bits(np.bincount(numbers, minlength=bins))
        if counted.shadow is None or not counted.shadow.any():
            return Value(counts)
        return derive(counts, element.width, Value(counts[0], counted.shadow.max()))

    return with_scratch(op, compute)
