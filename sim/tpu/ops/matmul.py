"""Matrix products and convolutions, as whole ops and as steps of the matrix unit."""

import itertools

import numpy as np

from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import F32, I32, Array
from mosaic_opt.sim.errors import Fault, expect, expect_agreement, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.contraction import Factor, Product, accumulate, contraction, einsum
from mosaic_opt.sim.tpu.core import Core, MatrixUnit
from mosaic_opt.sim.values import Value, arrange

RULES = RuleSet()


def _expect_equal_depths(lhs: int, rhs: int) -> None:
    expect_agreement(lhs == rhs, f"the contracting dimensions differ in size: {lhs} and {rhs}")


def _matrix_product(lhs: tuple[int, ...], rhs: tuple[int, ...], is_transposed: bool) -> Product:
    """Returns the product of a matmul with no dimension numbers, given its operands' shapes."""
    expect(len(lhs) == len(rhs) == 2, "needs dimension_numbers unless both operands have rank 2")
    _expect_equal_depths(lhs[1], rhs[1] if is_transposed else rhs[0])
    return einsum([0, 1], [2, 1] if is_transposed else [1, 2], [0, 2])


def _general_product(dims: tpu.DotDimensionNumbersAttr, lhs_rank: int, rhs_rank: int) -> Product:
    """Each left dimension is labelled by its number, and each right one as its partner is."""
    partners = zip(
        dims.rhs_contracting + dims.rhs_batch, dims.lhs_contracting + dims.lhs_batch, strict=True
    )
    labels = dict(partners) | {dim: lhs_rank + i for i, dim in enumerate(dims.rhs_free)}
    result = dims.lhs_batch + dims.lhs_free + [labels[dim] for dim in dims.rhs_free]
    return einsum(list(range(lhs_rank)), [labels[dim] for dim in range(rhs_rank)], result)


@RULES.add("tpu.matmul")
def matmul(op: Op[tpu.MatmulOp]) -> Compute:
    lhs, rhs, acc = op.type(op.view.lhs), op.type(op.view.rhs), op.type(op.view.acc)
    if op.view.dimension_numbers is None:
        product = _matrix_product(lhs.shape, rhs.shape, op.view.transpose_rhs.value)
    else:
        dims = tpu.DotDimensionNumbersAttr(op.view.dimension_numbers)
        product = _general_product(dims, len(lhs.shape), len(rhs.shape))
    return contraction(product, lhs, rhs, acc)


class _Convolution:
    """The `Product` of a `tpu.conv`: a sum, over the positions of the window, of matrix products.

    It works on an input of shape (batch, input features, *space), a kernel of (input features in a
    group, output features, *window), and a result of (batch, output features, *space).
    """

    def __init__(self, op: tpu.ConvOp, result_shape: tuple[int, ...]) -> None:
        dims = tpu.ConvDimensionNumbersAttr(op.dimension_numbers)
        self._input_order = [dims.input_batch, dims.input_feature, *dims.input_spatial]
        self._kernel_order = [dims.kernel_input, dims.kernel_output, *dims.kernel_spatial]
        self._result_order = [dims.output_batch, dims.output_feature, *dims.output_spatial]
        self._shape = [result_shape[dim] for dim in self._result_order]
        self._strides = list(op.window_strides)
        self._low_padding = list(op.padding)[::2]
        self._input_dilation = list(op.lhs_dilation)
        self._kernel_dilation = list(op.rhs_dilation)
        self._is_reversed = list(op.window_reversal)
        self._feature_groups = op.feature_group_count.value
        self._batch_groups = op.batch_group_count.value

    def __call__(self, lhs: Array, rhs: Array) -> Array:
        input, kernel = lhs.transpose(self._input_order), rhs.transpose(self._kernel_order)
        window = kernel.shape[2:]
        total = np.zeros(self._shape, input.dtype)
        for position in itertools.product(*map(range, window)):
            met = self._elements_under(position, window, input)
            if self._batch_groups == 1:
                inputs = np.split(met, self._feature_groups, axis=1)
            else:
                inputs = np.split(met, self._batch_groups, axis=0)
            weights = np.split(kernel[:, :, *position], len(inputs), axis=1)
            groups = [
                np.einsum("bi...,io->bo...", *pair) for pair in zip(inputs, weights, strict=True)
            ]
            total += np.concatenate(groups, axis=1)
        return total.transpose(np.argsort(self._result_order))

    def _elements_under(
        self, position: tuple[int, ...], window: tuple[int, ...], input: Array
    ) -> Array:
        """Returns what one position of the window meets, as (batch, features, *result's space).

        The padding, and the holes of a dilated input, are zeros.
        """
        for dim, tap in enumerate(position):
            axis = dim + 2
            if self._is_reversed[dim]:
                tap = window[dim] - 1 - tap
            starts = np.arange(self._shape[axis]) * self._strides[dim] - self._low_padding[dim]
            dilated = starts + tap * self._kernel_dilation[dim]
            index, hole = divmod(dilated, self._input_dilation[dim])
            is_real = (hole == 0) & (index >= 0) & (index < input.shape[axis])
            input = np.take(input, np.where(is_real, index, 0), axis)
            input = np.where(is_real.reshape(-1, *[1] * (input.ndim - axis - 1)), input, 0)
        return input


@RULES.add("tpu.conv")
def conv(op: Op[tpu.ConvOp]) -> Compute:
    product = _Convolution(op.view, op.result.shape)
    return contraction(product, op.type(op.view.lhs), op.type(op.view.rhs), op.type(op.view.acc))


# The matrix unit. A kernel pushes a right operand to a staging register, multiplies left operands
# by it, and pops the products from an accumulator or from a queue.


@RULES.add("tpu.matmul_push_rhs")
def push_rhs(op: Op[tpu.MatmulPushRhsOp]) -> Compute:
    number, register = op.view.mxu_index.value, op.view.staging_register.value
    type, transposes = op.type(op.view.rhs), op.view.transpose.value
    expect(len(type.shape) == 2, "needs a matrix")

    def compute(frame: Frame[Core], rhs: Value) -> None:
        staged = rhs.move(np.transpose) if transposes else rhs
        frame.agent.matrix_units[number].staged[register] = staged, type

    return compute


class _Multiplication:
    """What `tpu.matmul_acc_lhs` and `tpu.matmul_lhs_fifo` share: all but where the product goes."""

    def __init__(self, op: Op[tpu.MatmulAccLhsOp | tpu.MatmulLhsFifoOp]) -> None:
        type, loaded = op.type(op.view.lhs), op.view.load_staged_rhs
        expect(type.shape, "needs a left operand of rank 1 or more")
        self._element = type.element
        self._register = None if loaded is None else loaded.value

    def __call__(self, core: Core, unit: MatrixUnit, lhs: Value, acc: Value | None) -> Value:
        if (register := self._register) is not None:
            expect(
                register in unit.staged, f"loads staging register {register}, which holds nothing"
            )
            unit.current = unit.staged[register]
        if unit.current is None:
            raise Fault("has no right operand; push one, and name its register in load_staged_rhs")
        rhs, rhs_type = unit.current
        _expect_equal_depths(lhs.shape[-1], rhs.shape[0])
        if profile := core.machine.options.profile:
            name = f"matrix_flops{max(self._element.width, rhs_type.element.width)}"
            profile.counts[core.site][name] += 2 * lhs.bits.size * rhs.shape[1]
        element = F32 if self._element.float_type or rhs_type.element.float_type else I32
        if acc is None:
            acc = Value(np.zeros((*lhs.shape[:-1], rhs.shape[1]), element.storage))
        factors = Factor(lhs, self._element), Factor(rhs, rhs_type.element)
        return accumulate(np.matmul, *factors, acc, element)


@RULES.add("tpu.matmul_acc_lhs")
def multiply_into_accumulator(op: Op[tpu.MatmulAccLhsOp]) -> Compute:
    number, address = op.view.mxu_index.value, op.view.acc.value
    multiply = _Multiplication(op)

    def compute(frame: Frame[Core], lhs: Value) -> None:
        unit = frame.agent.matrix_units[number]
        unit.accumulators[address] = multiply(
            frame.agent, unit, lhs, unit.accumulators.get(address)
        )

    return compute


@RULES.add("tpu.matmul_lhs_fifo")
def multiply_into_queue(op: Op[tpu.MatmulLhsFifoOp]) -> Compute:
    number, multiply = op.view.mxu_index.value, _Multiplication(op)

    def compute(frame: Frame[Core], lhs: Value) -> None:
        unit = frame.agent.matrix_units[number]
        unit.queue.append(multiply(frame.agent, unit, lhs, None))

    return compute


def _popped_shape(op: Op) -> tuple[int, ...]:
    expect(op.result.element.width == 32, "needs a result of 32-bit elements")
    return op.result.shape


def _expect_shape(product: Value, shape: tuple[int, ...]) -> None:
    expect(product.shape == shape, f"finds a product of shape {format_shape(product.shape)}")


@RULES.add("tpu.matmul_pop")
def pop_accumulator(op: Op[tpu.MatmulPopOp]) -> Compute:
    """An accumulator starts at zero, and a pop leaves it so."""
    number, address, shape = op.view.mxu_index.value, op.view.acc.value, _popped_shape(op)

    def compute(frame: Frame[Core]) -> Value:
        total = frame.agent.matrix_units[number].accumulators.pop(address, None)
        if total is None:
            return Value(np.zeros(shape, np.uint32))
        _expect_shape(total, shape)
        return total

    return compute


@RULES.add("tpu.matmul_pop_fifo")
def pop_queue(op: Op[tpu.MatmulPopFifoOp]) -> Compute:
    """The queue holds rows, so one pop may take part of a product, or several products."""
    number, shape = op.view.mxu_index.value, _popped_shape(op)
    expect(shape, "needs a result of rank 1 or more")
    wanted = shape[0]

    def compute(frame: Frame[Core]) -> Value:
        queue = frame.agent.matrix_units[number].queue
        waiting = sum(product.shape[0] for product in queue)
        expect(waiting >= wanted, f"takes {wanted} rows from a queue that has {waiting}")
        row_shapes = {product.shape[1:] for product in queue}
        expect_agreement(len(row_shapes) == 1, "the rows in the queue differ in length")
        rows = arrange(lambda *products: np.concatenate(products), *queue)
        queue.clear()
        if waiting > wanted:
            queue.append(rows[wanted:])
        _expect_shape(rows[:wanted], shape)
        return rows[:wanted]

    return compute
