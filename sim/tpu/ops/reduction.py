"""Reductions, scans and sorting."""

from collections.abc import Callable

import numpy as np

from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I1, Array, Element, Type
from mosaic_opt.sim.errors import expect, expect_agreement, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.reduction import Combiner, reduction_result
from mosaic_opt.sim.values import Value, choose, derive, spread

RULES = RuleSet()

_COMBINERS = {
    "sum": Combiner(np.add),
    "max": Combiner(np.maximum),
    "min": Combiner(np.minimum),
    "maxf": Combiner(np.maximum),
    "minf": Combiner(np.minimum),
    "maxsi": Combiner(np.maximum),
    "minsi": Combiner(np.minimum),
    "maxui": Combiner(np.maximum, signed=False),
    "minui": Combiner(np.minimum, signed=False),
}
"""By the cases of `#tpu.reduction_kind` that give a value, and not a position."""


def _kind(attribute: ir.Attribute) -> str:
    return tpu.ReductionKindAttr(attribute).value


def _reducer(
    kind: str, source: Element, result: Element, axes: tuple[int, ...]
) -> Callable[[Array], Array]:
    """Returns the function from the source's bits to the result's numbers. The axes keep size 1."""
    if kind == "find_first_set":
        (axis,) = axes

        def find_first_set(bits: Array) -> Array:
            """With none set, the answer is the size."""
            is_found = bits.any(axis, keepdims=True)
            return np.where(is_found, bits.argmax(axis, keepdims=True), bits.shape[axis])

        return find_first_set
    if kind in ("arg_max", "arg_min"):
        (axis,) = axes
        find = np.argmax if kind == "arg_max" else np.argmin
        return lambda bits: find(source.number(bits), axis, keepdims=True)
    combiner = _COMBINERS[kind]
    counts_flags = source.width == 1 and result.width > 1
    read = source.reader(signed=combiner.signed and not counts_flags)
    return lambda bits: combiner.function.reduce(read(bits), axes, keepdims=True)


def _reduce(op: Op, source: Type, kind: str, axes: tuple[int, ...]) -> Compute:
    """Returns the compute of a reduction, whose answer is broadcast to the result's shape."""
    element, shape = op.result.element, op.result.shape
    rank = len(source.shape)
    expect(all(0 <= axis < rank for axis in axes), "reduces a dimension that is not there")
    reduced = [1 if dim in axes else size for dim, size in enumerate(source.shape)]
    pairs = zip(reversed(reduced), reversed(shape), strict=False)
    expect_agreement(
        rank <= len(shape) and all(size in (1, wanted) for size, wanted in pairs),
        f"it reduces to {format_shape(reduced)}, which does not broadcast to {format_shape(shape)}",
    )
    reducer = _reducer(kind, source.element, element, axes)

    def compute(frame: Frame, value: Value) -> Value:
        bits = element.bits(reducer(value.bits))
        return reduction_result(bits, element.width, value, axes).broadcast(shape)

    return compute


@RULES.add("tpu.reduce")
def reduce(op: Op[tpu.ReduceOp]) -> Compute:
    return _reduce(op, op.type(op.view.input), _kind(op.view.kind), tuple(op.view.dimensions))


@RULES.add("tpu.reduce_index")
def reduce_index(op: Op[tpu.ReduceIndexOp]) -> Compute:
    return _reduce(op, op.type(op.view.input), _kind(op.view.kind), (op.view.axis.value,))


@RULES.add("tpu.all_reduce")
def all_reduce(op: Op[tpu.AllReduceOp]) -> Compute:
    return _reduce(op, op.type(op.view.input), _kind(op.view.kind), (op.view.dim.value,))


@RULES.add("tpu.scan")
def scan(op: Op[tpu.ScanOp]) -> Compute:
    """Each position gets the reduction of the enabled elements up to and including it.

    Before the first enabled position, a sum is 0, and the other kinds keep the input.
    """
    source, element = op.type(op.view.input), op.result.element
    rank, kind = len(source.shape), _kind(op.view.kind)
    axis = rank - 1 if op.view.dimension is None else op.view.dimension.value
    function, signed = _COMBINERS[kind]
    if kind in ("max", "min") or source.element.width == 1:  # A scan reads these as unsigned.
        signed = False
    read = source.element.reader(signed)
    zeros = Value(np.zeros(source.shape, element.storage))

    def compute(frame: Frame, value: Value, mask: Value | None = None) -> Value:
        enabled = np.ones(source.shape[axis], np.bool_) if mask is None else op.mask(mask)
        if not enabled.any():
            return zeros if kind == "sum" else value
        kept = value.move(lambda array: np.compress(enabled, array, axis))
        shadow = None if kept.shadow is None else np.maximum.accumulate(kept.shadow, axis)
        bits = element.bits(function.accumulate(read(kept.bits), axis))
        running = Value(bits, spread(shadow, element.width))
        latest = np.cumsum(enabled) - 1  # For each position, the last kept element, or -1.
        result = running.move(lambda array: np.take(array, latest, axis))
        has_started = np.expand_dims(latest >= 0, tuple(range(1, rank - axis)))
        return choose(has_started, result, zeros if kind == "sum" else value)

    return compute


def _spoil_rows(result: Value, element: Element, *inputs: Value) -> Value:
    """Returns the result, undefined throughout each row in which one of the inputs is."""
    for value in inputs:
        if value.shadow is not None:
            rows = reduction_result(value.bits, element.width, value, (-1,))
            result = choose(rows.shadow == 0, result, derive(result.bits, element.width, rows))
    return result


def _zero_disabled(value: Value, mask: Value) -> Value:
    """Returns the value with defined zeros at the disabled positions, which decide nothing."""
    return choose(mask.bits.view(np.bool_), value, Value(np.zeros_like(value.bits)))


@RULES.add("tpu.scan_count")
def scan_count(op: Op[tpu.ScanCountOp]) -> Compute:
    """Counts how often each enabled element has come so far in its row, and flags its last time."""
    element, counter = op.type(op.view.values).element, op.type(op.view.counts).element
    origin = op.origin("a disabled position")

    def compute(frame: Frame, mask: Value, values: Value) -> tuple[Value, Value]:
        enabled, numbers = mask.bits.view(np.bool_), element.number(values.bits)
        # (..., lanes, lanes): whether lane j is enabled and equals lane i. A NaN equals itself.
        same = numbers[..., :, np.newaxis] == numbers[..., np.newaxis, :]
        same |= np.eye(numbers.shape[-1], dtype=np.bool_)
        same &= enabled[..., np.newaxis, :]
        is_last = Value(I1.bits(enabled & ~np.triu(same, 1).any(-1)))
        counts = Value(counter.bits(np.tril(same).sum(-1)))
        counts = op.poison.keep(enabled, counts, counter.width, origin)
        inputs = mask, _zero_disabled(values, mask)
        return _spoil_rows(is_last, I1, *inputs), _spoil_rows(counts, counter, *inputs)

    return compute


@RULES.add("tpu.sort")
def sort(op: Op[tpu.SortOp]) -> Compute:
    """Sorts each row stably, with integer keys as unsigned, and the disabled positions last."""
    key_type, value_type = op.type(op.view.keys).element, op.type(op.view.values).element
    read, is_descending = key_type.reader(signed=False), op.view.descending.value

    def compute(frame: Frame, keys: Value, values: Value, mask: Value | None = None) -> list[Value]:
        flags = Value(np.ones(keys.shape, I1.storage)) if mask is None else mask
        deciding = _zero_disabled(keys, flags)
        numbers = read(deciding.bits).astype(np.float64)
        order = np.lexsort((-numbers if is_descending else numbers, 1 - flags.bits), axis=-1)

        def put_in_order(value: Value, element: Element) -> Value:
            moved = value.move(lambda array: np.take_along_axis(array, order, -1))
            return _spoil_rows(moved, element, deciding, flags)

        return [
            put_in_order(flags, I1),
            put_in_order(keys, key_type),
            put_in_order(values, value_type),
        ]

    return compute
