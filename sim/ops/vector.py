"""The `vector` dialect."""

from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.core.ir import enum_case
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import vector
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.access import block_load, block_store
from mosaic_opt.sim.ops.common.contraction import contraction, einsum
from mosaic_opt.sim.ops.common.positions import bitcast_along, box_mask, iota
from mosaic_opt.sim.ops.common.reduction import Combiner, reduction_result
from mosaic_opt.sim.values import Value, arrange, derive, place

RULES = RuleSet()


# Loads and stores.


@RULES.add("vector.load")
def load(op: Op[vector.LoadOp]) -> Compute:
    return block_load(op, op.view.base, op.view.indices)


@RULES.add("vector.maskedload")
def masked_load(op: Op[vector.MaskedLoadOp]) -> Compute:
    view = op.view
    return block_load(op, view.base, view.indices, mask=view.mask, otherwise=view.pass_thru)


@RULES.add("vector.store")
def store(op: Op[vector.StoreOp]) -> Compute:
    return block_store(op, op.view.valueToStore, op.view.base, op.view.indices)


@RULES.add("vector.maskedstore")
def masked_store(op: Op[vector.MaskedStoreOp]) -> Compute:
    return block_store(op, op.view.valueToStore, op.view.base, op.view.indices, mask=op.view.mask)


# Moving elements.


@RULES.add("vector.shape_cast")
def reshape(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, value: value.reshape(shape)


@RULES.add("vector.broadcast")
def broadcast(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, value: value.broadcast(shape)


@RULES.add("vector.transpose")
def transpose(op: Op[vector.TransposeOp]) -> Compute:
    permutation = list(op.view.permutation)
    return lambda frame, value: value.move(lambda array: np.transpose(array, permutation))


@RULES.add("vector.bitcast")
def bitcast(op: Op[vector.BitCastOp]) -> Compute:
    return bitcast_along(-1, op.type(op.view.source), op.result)


def _position_reader(
    op: Op[vector.ExtractOp | vector.InsertOp], shape: tuple[int, ...]
) -> Callable[[Sequence[Value]], tuple[int, ...]]:
    """Returns the function that completes the op's position from its operands, and checks it."""
    static = [None if ir.ShapedType.is_dynamic_size(i) else i for i in op.view.static_position]

    def read(operands: Sequence[Value]) -> tuple[int, ...]:
        dynamic = iter(op.integers(operands))
        position = tuple(next(dynamic) if i is None else i for i in static)
        if not all(0 <= i < size for i, size in zip(position, shape, strict=False)):
            raise Fault(
                f"uses position {list(position)}, out of bounds of a {format_shape(shape)} vector"
            )
        return position

    return read


@RULES.add("vector.extract")
def extract(op: Op[vector.ExtractOp]) -> Compute:
    read_position = _position_reader(op, op.type(op.view.source).shape)
    shape = op.result.shape
    return lambda frame, source, *dynamic: source[read_position(dynamic)].reshape(shape)


@RULES.add("vector.insert")
def insert(op: Op[vector.InsertOp]) -> Compute:
    read_position = _position_reader(op, op.result.shape)
    return lambda frame, part, whole, *dynamic: place(part, read_position(dynamic), whole)


def _integers(array: ir.ArrayAttr) -> list[int]:
    return [ir.IntegerAttr(entry).value for entry in array]


def _slices(offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(first, first + size) for first, size in zip(offsets, sizes, strict=True))


@RULES.add("vector.extract_strided_slice")
def extract_slice(op: Op[vector.ExtractStridedSliceOp]) -> Compute:
    """The verifier allows only strides of 1."""
    where = _slices(_integers(op.view.offsets), _integers(op.view.sizes))
    return lambda frame, value: value[where]


@RULES.add("vector.insert_strided_slice")
def insert_slice(op: Op[vector.InsertStridedSliceOp]) -> Compute:
    offsets, shape = _integers(op.view.offsets), tuple(op.view.valueToStore.type.shape)
    where = _slices(offsets, (1,) * (len(offsets) - len(shape)) + shape)
    return lambda frame, part, whole: place(part, where, whole)


@RULES.add("vector.from_elements")
def from_elements(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, *elements: arrange(lambda *bits: np.stack(bits).reshape(shape), *elements)


@RULES.add("vector.to_elements")
def to_elements(op: Op) -> Compute:
    return lambda frame, value: [value[index] for index in np.ndindex(value.shape)]


@RULES.add("vector.shuffle")
def shuffle(op: Op[vector.ShuffleOp]) -> Compute:
    taken = np.array(list(op.view.mask))
    defined = (taken >= 0).reshape(-1, *[1] * (len(op.result.shape) - 1))
    width, origin = op.result.element.width, op.origin("a position of -1")

    def pick(a: Array, b: Array) -> Array:
        return np.concatenate([np.atleast_1d(a), np.atleast_1d(b)])[taken]

    return lambda frame, a, b: op.poison.keep(defined, arrange(pick, a, b), width, origin)


@RULES.add("vector.interleave")
def interleave(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, a, b: arrange(lambda *pair: np.stack(pair, -1).reshape(shape), a, b)


@RULES.add("vector.deinterleave")
def deinterleave(op: Op) -> Compute:
    return lambda frame, value: (value[..., 0::2], value[..., 1::2])


# Vectors made from positions.


@RULES.add("vector.step")
def step(op: Op) -> Compute:
    return iota(op.result, dims=[0])


def _prefix_mask(shape: tuple[int, ...], sizes: Sequence[int]) -> Value:
    """A mask of rank 0 is given one size, as if it had one element along one dimension."""
    return box_mask(shape or (1,), [0] * len(sizes), sizes).reshape(shape)


@RULES.add("vector.constant_mask")
def constant_mask(op: Op[vector.ConstantMaskOp]) -> Compute:
    shape, sizes = op.result.shape, list(op.view.mask_dim_sizes)
    return lambda frame: _prefix_mask(shape, sizes)


@RULES.add("vector.create_mask")
def create_mask(op: Op) -> Compute:
    shape = op.result.shape
    return lambda frame, *sizes: _prefix_mask(shape, op.integers(sizes, "the size of a mask"))


# Reductions.

_COMBINERS = {
    "add": Combiner(np.add),
    "mul": Combiner(np.multiply),
    "and": Combiner(np.bitwise_and),
    "or": Combiner(np.bitwise_or),
    "xor": Combiner(np.bitwise_xor),
    "maxsi": Combiner(np.maximum),
    "minsi": Combiner(np.minimum),
    "maxui": Combiner(np.maximum, signed=False),
    "minui": Combiner(np.minimum, signed=False),
    "maximumf": Combiner(np.maximum),
    "minimumf": Combiner(np.minimum),
    "maxnumf": Combiner(np.fmax),
    "minnumf": Combiner(np.fmin),
}
"""By the cases of `#vector.kind`."""


def reduce_over(op: Op, kind: ir.Attribute, axes: tuple[int, ...]) -> Compute:
    """Returns the compute of a reduction over `axes`, which may be given an accumulator."""
    element, shape = op.result.element, op.result.shape
    case = enum_case(kind)
    if case in ("and", "or", "xor"):
        expect(not element.float_type, f"needs integers for the kind {case}")
    combiner = _COMBINERS[case]
    function, read = combiner.function, combiner.reader(element)

    def compute(frame: Frame, source: Value, acc: Value | None = None) -> Value:
        numbers = function.reduce(read(source.bits), axes, keepdims=True)
        if acc is not None:
            numbers = function(numbers, read(acc.bits).reshape(numbers.shape))
        total = reduction_result(element.bits(numbers), element.width, source, axes).reshape(shape)
        return total if acc is None else derive(total.bits, element.width, total, acc)

    return compute


@RULES.add("vector.multi_reduction")
def multi_reduction(op: Op[vector.MultiDimReductionOp]) -> Compute:
    return reduce_over(op, op.view.kind, tuple(op.view.reduction_dims))


@RULES.add("vector.reduction")
def reduction(op: Op[vector.ReductionOp]) -> Compute:
    rank = len(op.type(op.view.vector).shape)
    return reduce_over(op, op.view.kind, tuple(range(rank)))


@RULES.add("vector.contract")
def contract(op: Op[vector.ContractionOp]) -> Compute:
    view = op.view
    expect(enum_case(view.kind) == "add", "can be simulated only with the kind add")
    lhs, rhs, result = (
        [ir.AffineDimExpr(dim).position for dim in ir.AffineMapAttr(indexing).value.results]
        for indexing in view.indexing_maps
    )
    product = einsum(lhs, rhs, result)
    return contraction(product, op.type(view.lhs), op.type(view.rhs), op.type(view.acc))
