"""Contractions. Operands keep their full precision, and sums are in the accumulator's type."""

import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mosaic_opt.dialects.tpu.attributes import number_lists
from mosaic_opt.sim.elements import F32, I32, Array, Element, Type
from mosaic_opt.sim.errors import Fault, expect, expect_agreement, spell_shape
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.tpu.core import Core, MatrixUnit
from mosaic_opt.sim.values import SHADOW, Value, arrange, derived, spread

Product = Callable[[Array, Array], Array]


def _contract(
    product: Product, operands: list[tuple[Value, Element]], to: Element, acc: Value
) -> Value:
    """`acc + product(lhs, rhs)`, for a product that is linear in each side."""
    (lhs, left), (rhs, right) = operands
    numbers = left.number(lhs.bits), right.number(rhs.bits)
    if to.float_type:
        wide: Any = np.float64 if to.width > 32 else np.float32
    else:  # Floats are much faster, and exact while sums stay below 2**53.
        wide = np.float64 if left.width + right.width <= 32 else np.int64
    total = product(*(each.astype(wide, copy=False) for each in numbers))
    if total.shape != acc.shape:
        raise Fault(f"has a product of shape {spell_shape(total.shape)}, unlike its accumulator")
    total = total if to.float_type else total.astype(np.int64)
    result = derived(to.bits(to.number(acc.bits) + total), to.width, acc)

    for side, (value, other) in enumerate(((lhs, rhs), (rhs, lhs))):
        if value.shadow is None:
            continue
        # An undefined float may be NaN, which even a zero does not cancel.
        reaches = (other.bits != 0) | (other.full_shadow() != 0) | bool(to.float_type)
        for origin in np.unique(value.shadow >> SHADOW(32)):
            if origin:
                pair = [value.shadow >> SHADOW(32) == origin, reaches][:: -1 if side else 1]
                spoiled = product(*(each.astype(np.float32) for each in pair)) > 0
                shadow = spread(np.where(spoiled, origin << SHADOW(32), SHADOW(0)), to.width)
                result = derived(result.bits, to.width, result, Value(result.bits, shadow))
    return result


def _einsum(lhs: list[int], rhs: list[int], result: list[int]) -> Product:
    if lhs == [0, 1] and result == [0, 2] and sorted(rhs) == [1, 2]:
        return lambda a, b: a @ (b if rhs == [1, 2] else b.T)
    return lambda a, b: np.einsum(a, lhs, b, rhs, result, optimize=True)


def _rule(op: Op, product: Product) -> Compute:
    left, right, to = (each.element for each in op.operands[:3])
    expect(
        to.float_type or not (left.float_type or right.float_type), "cannot sum floats as integers"
    )
    return lambda lhs, rhs, acc: _contract(product, [(lhs, left), (rhs, right)], to, acc)


@runs("tpu.matmul")
def matmul(op: Op) -> Compute:
    ranks = [len(each.shape) for each in op.operands[:2]]
    lists = number_lists(op.source.attributes.get("dimension_numbers"), "dot_dimension_numbers")
    if lists is None:
        expect(ranks == [2, 2], "needs dimension_numbers unless both operands have rank 2")
        transposed = op.attribute("transpose_rhs", False)
        lists = [[1], [int(transposed)], [0], [int(not transposed)], [], [], []]
    left_sum, right_sum, left_free, right_free, _, left_batch, right_batch = lists
    sizes = [[op.operands[i].shape[dim] for dim in lists[i]] for i in (0, 1)]
    expect_agreement(sizes[0] == sizes[1], "the contracted sizes differ")
    labels = dict(zip(right_sum + right_batch, left_sum + left_batch, strict=True))
    labels |= {dim: ranks[0] + i for i, dim in enumerate(right_free)}
    result = left_batch + left_free + [labels[dim] for dim in right_free]
    return _rule(
        op, _einsum(list(range(ranks[0])), [labels[dim] for dim in range(ranks[1])], result)
    )


@runs("vector.contract")
def contract(op: Op) -> Compute:
    expect(op.attribute("kind", "add") == "add", "can be simulated only with the kind add")
    maps = re.findall(r"-> \(([^)]*)\)", str(op.source.attributes["indexing_maps"]))
    return _rule(op, _einsum(*([int(dim) for dim in re.findall(r"\d+", each)] for each in maps)))


@runs("tpu.conv")
def conv(op: Op) -> Compute:
    numbers = (
        number_lists(op.source.attributes["dimension_numbers"], "conv_dimension_numbers") or []
    )
    # With these orders, the input is [batch, feature, ...] and the kernel [input, output, ...].
    orders = [[*numbers[i : i + 2], *numbers[i + 2]] for i in (0, 3, 6)]
    strides, padding = op.attribute("window_strides"), op.attribute("padding")
    sizes = [op.result.shape[dim] for dim in orders[2]]
    feature_groups, batch_groups = (
        op.attribute(f"{kind}_group_count", 1) for kind in ("feature", "batch")
    )

    def taps(x: Array, window: tuple[int, ...], position: tuple[int, ...]) -> Array:
        """The input elements that one position of the window meets, with zeros for holes."""
        for i, tap in enumerate(position):
            tap = window[i] - 1 - tap if op.attribute("window_reversal")[i] else tap
            dilated = (
                np.arange(sizes[i + 2]) * strides[i]
                + tap * op.attribute("rhs_dilation")[i]
                - padding[2 * i]
            )
            index, hole = divmod(dilated, op.attribute("lhs_dilation")[i])
            real = (hole == 0) & (index >= 0) & (index < x.shape[i + 2])
            x = np.take(x, np.where(real, index, 0), i + 2)
            x = np.where(real.reshape(-1, *[1] * (x.ndim - i - 3)), x, 0)
        return x

    def product(lhs: Array, rhs: Array) -> Array:
        x, kernel = lhs.transpose(orders[0]), rhs.transpose(orders[1])
        total = np.zeros(sizes, x.dtype)
        for position in itertools.product(*map(range, kernel.shape[2:])):
            met = taps(x, kernel.shape[2:], position)
            inputs = (
                np.split(met, feature_groups, 1)
                if batch_groups == 1
                else np.split(met, batch_groups, 0)
            )
            weights = np.split(kernel[:, :, *position], len(inputs), 1)
            groups = [
                np.einsum("bi...,io->bo...", *pair) for pair in zip(inputs, weights, strict=True)
            ]
            total += np.concatenate(groups, 1)
        return total.transpose(np.argsort(orders[2]))

    return _rule(op, product)


@runs("tpu.matmul_push_rhs")
def push_rhs(op: Op) -> Compute:
    unit, register = op.attribute("mxu_index"), op.attribute("staging_register", 0)
    expect(len(op.operands[0].shape) == 2, "needs a matrix")
    transpose = op.attribute("transpose", False)

    def compute(core: Core, rhs: Value) -> None:
        staged = rhs.move(np.transpose) if transpose else rhs
        core.matrix_units[unit].staged[register] = staged, op.operands[0]

    return compute


def _multiply(op: Op, unit: MatrixUnit, lhs: Value, acc: Value | None) -> Value:
    if (register := op.attribute("load_staged_rhs")) is not None:
        expect(register in unit.staged, f"loads staging register {register}, which holds nothing")
        unit.current = unit.staged[register]
    if unit.current is None:
        raise Fault("has no right operand; push one, and name its register in load_staged_rhs")
    rhs, right = unit.current
    left: Type = op.operands[0]
    to = F32 if left.element.float_type or right.element.float_type else I32
    acc = acc or Value(np.zeros((*lhs.shape[:-1], rhs.shape[1]), to.storage))
    return _contract(np.matmul, [(lhs, left.element), (rhs, right.element)], to, acc)


@runs("tpu.matmul_acc_lhs", "tpu.matmul_lhs_fifo")
def multiply_lhs(op: Op) -> Compute:
    number, address = op.attribute("mxu_index"), op.attribute("acc")

    def compute(core: Core, lhs: Value) -> None:
        unit = core.matrix_units[number]
        if address is None:
            unit.queue.append(_multiply(op, unit, lhs, None))
        else:
            unit.accumulators[address] = _multiply(op, unit, lhs, unit.accumulators.get(address))

    return compute


@runs("tpu.matmul_pop", "tpu.matmul_pop_fifo")
def pop(op: Op) -> Compute:
    number, address, shape = op.attribute("mxu_index"), op.attribute("acc"), op.result.shape
    expect(op.result.element.width == 32, "needs a result of 32-bit elements")

    def compute(core: Core) -> Value:
        unit = core.matrix_units[number]
        if address is not None:  # Kernels find accumulators zero, and must leave them so.
            result = unit.accumulators.pop(address, None) or Value(np.zeros(shape, np.uint32))
        else:
            waiting = sum(each.shape[0] for each in unit.queue)
            expect(waiting >= shape[0], f"takes {shape[0]} rows from a queue that has {waiting}")
            rows = arrange(lambda *arrays: np.concatenate(arrays), *unit.queue)
            unit.queue.clear()
            unit.queue.extend([rows[shape[0] :]] if waiting > shape[0] else [])
            result = rows[: shape[0]]
        expect(result.shape == shape, f"finds a product of shape {spell_shape(result.shape)}")
        return result

    return compute
