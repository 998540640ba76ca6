"""Reductions, scans and sorting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mosaic_opt.sim.elements import I1, Array, Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.tpu.ops.integer import reader
from mosaic_opt.sim.values import Value, choose, derived, spread

_UFUNCS: dict[str, np.ufunc] = {
    **dict.fromkeys(("sum", "add"), np.add),
    **dict.fromkeys(("max", "maxf", "maximumf", "maxsi", "maxui"), np.maximum),
    **dict.fromkeys(("min", "minf", "minimumf", "minsi", "minui"), np.minimum),
    "mul": np.multiply,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _numbers(element: Element, kind: str) -> Callable[[Array], Array]:
    return element.number if element.float_type else reader(element, not kind.endswith("ui"))


def _over(value: Value, axes: tuple[int, ...], bits: Array, width: int) -> Value:
    """The result of a reduction that keeps its axes. One undefined element spoils it."""
    shadow = None if value.shadow is None else value.shadow.max(axes, keepdims=True)
    return Value(bits, spread(shadow, width))


def _reducer(
    kind: str, source: Element, to: Element, axes: tuple[int, ...]
) -> Callable[[Value], Value]:
    """The reduced axes stay, with size 1."""
    read = _numbers(source, kind)

    def reduce(value: Value) -> Value:
        if kind == "find_first_set":  # With none set, the answer is the size.
            found = value.bits.any(axes, keepdims=True)
            numbers = np.where(
                found, value.bits.argmax(axes[0], keepdims=True), value.shape[axes[0]]
            )
        elif kind in ("arg_max", "arg_min"):
            find = np.argmax if kind == "arg_max" else np.argmin
            numbers = find(read(value.bits), axes[0], keepdims=True)
        else:
            counts = source.width == 1 and to.width > 1
            numbers = _UFUNCS[kind].reduce(
                value.bits if counts else read(value.bits), axes, keepdims=True
            )
        return _over(value, axes, to.bits(numbers), to.width)

    return reduce


@runs("tpu.reduce", "tpu.reduce_index", "tpu.all_reduce")
def reduce(op: Op) -> Compute:
    source, result = op.operands[0], op.result
    axes = tuple(op.attribute("dimensions", [op.attribute("axis", op.attribute("dim"))]))
    expect(
        all(0 <= axis < len(source.shape) for axis in axes), "reduces a dimension that is not there"
    )
    reducer = _reducer(op.attribute("kind"), source.element, result.element, axes)
    return lambda value: reducer(value).broadcast(result.shape)


@runs("vector.multi_reduction", "vector.reduction")
def reduce_into(op: Op) -> Compute:
    kind, element = op.attribute("kind"), op.result.element
    axes, read = tuple(op.attribute("reduction_dims", [0])), _numbers(element, kind)

    def compute(value: Value, *accumulator: Value) -> Value:
        numbers = _UFUNCS[kind].reduce(read(value.bits), axes if value.shape else (), keepdims=True)
        for each in accumulator:
            numbers = _UFUNCS[kind](numbers, read(each.bits).reshape(numbers.shape))
        total = _over(value, axes, element.bits(numbers), element.width).reshape(op.result.shape)
        return derived(total.bits, element.width, total, *accumulator)

    return compute


@runs("tpu.scan")
def scan(op: Op) -> Compute:
    source, to = op.operands[0], op.result.element
    axis, kind = op.attribute("dimension", len(source.shape) - 1), op.attribute("kind")
    is_unsigned = kind in ("max", "min") or source.element.width == 1
    read = _numbers(source.element, "ui" if is_unsigned else kind)
    origin = op.origin("a position before the first enabled one")

    def compute(value: Value, *mask: Value) -> Value:
        enabled = op.mask(mask[0]) if mask else np.ones(source.shape[axis], np.bool_)
        if not enabled.any():
            return op.poison.fill(source.shape, to.width, origin) if kind == "sum" else value
        kept = value.move(lambda array: np.compress(enabled, array, axis))
        shadow = None if kept.shadow is None else np.maximum.accumulate(kept.shadow, axis)
        running = Value(
            to.bits(_UFUNCS[kind].accumulate(read(kept.bits), axis)), spread(shadow, to.width)
        )
        latest = np.cumsum(enabled) - 1
        started = np.expand_dims(latest >= 0, tuple(range(1, len(source.shape) - axis)))
        result = running.move(lambda array: np.take(array, latest, axis))
        if kind == "sum":
            return op.poison.keep(started, result, to.width, origin)
        return choose(started, result, value)

    return compute


def _spoiled_rows(result: Value, width: int, *inputs: Value) -> Value:
    """Undefined throughout each row in which one of the inputs is."""
    for each in inputs:
        if each.shadow is not None:
            rows = _over(each, (-1,), each.bits, width)
            result = choose(rows.shadow == 0, result, derived(result.bits, width, rows))
    return result


def _enabled_only(value: Value, mask: Value) -> Value:
    return choose(mask.bits.view(np.bool_), value, Value(np.zeros_like(value.bits)))


@runs("tpu.scan_count")
def scan_count(op: Op) -> Compute:
    element, counter = op.operands[1].element, op.results[1].element
    origin = op.origin("a disabled position")

    def compute(mask: Value, values: Value) -> tuple[Value, Value]:
        enabled, numbers = mask.bits.view(np.bool_), element.number(values.bits)
        same = (numbers[..., :, None] == numbers[..., None, :]) | np.eye(
            numbers.shape[-1], dtype=bool
        )
        same &= enabled[..., None, :]
        counts, is_last = np.tril(same).sum(-1), enabled & ~np.triu(same, 1).any(-1)
        inputs = mask, _enabled_only(values, mask)
        defined = op.poison.keep(enabled, Value(counter.bits(counts)), 32, origin)
        return _spoiled_rows(Value(I1.bits(is_last)), 1, *inputs), _spoiled_rows(
            defined, 32, *inputs
        )

    return compute


@runs("tpu.sort")
def sort(op: Op) -> Compute:
    element, descending = op.operands[0].element, op.attribute("descending", False)

    def compute(keys: Value, values: Value, *given: Value) -> Any:
        mask = given[0] if given else Value(np.ones(keys.shape, I1.storage))
        deciding = _enabled_only(keys, mask)
        numbers = _numbers(element, "ui")(deciding.bits).astype(np.float64)
        order = np.lexsort((-numbers if descending else numbers, 1 - mask.bits), axis=-1)
        return [
            _spoiled_rows(
                each.move(lambda array: np.take_along_axis(array, order, -1)), width, deciding, mask
            )
            for each, width in ((mask, 1), (keys, 32), (values, 32))
        ]

    return compute
