"""Ops of the `vector` dialect that can be written plainly in the ops that we lower."""

import itertools

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import element_type, enum_case, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter

RULES = RuleSet[TpuWriter]()


@RULES.add("vector.contract")
def contract_by_matmul(op: vector.ContractionOp, w: TpuWriter) -> Replacement:
    """Turns the indexing maps into dimension numbers, and transposes the result into their order.

    Each map lists the loops that index an operand's dimensions. `lhs @ rhs` has the loops [0, 2]
    on the left, [2, 1] on the right, and [0, 1] in the result.
    """
    left, right, out = (
        [ir.AffineDimExpr(loop).position for loop in ir.AffineMapAttr(indexing).value.results]
        for indexing in op.indexing_maps
    )
    left_free = [loop for loop in left if loop not in right]
    right_free = [loop for loop in right if loop not in left]
    if enum_case(op.kind) != "add" or not out or not {*left_free, *right_free} <= {*out}:
        message = "the matrix unit only sums products into a vector; use vector.multi_reduction"
        raise OpError(op, message)
    summed = [loop for loop in left if loop in right and loop not in out]
    batch = [loop for loop in left if loop in right and loop in out]
    produced = batch + left_free + right_free

    def dims(loops: list[int], indexing: list[int]) -> list[int]:
        return [indexing.index(loop) for loop in loops]

    output_order = []  # Pairs of an operand and one of its dimensions.
    for dim in dims(batch + left_free, left):
        output_order += [0, dim]
    for dim in dims(right_free, right):
        output_order += [1, dim]
    attributes: dict[str, ir.Attribute] = {
        "transpose_lhs_hint": ir.BoolAttr.get(False),
        "dimension_numbers": tpu.DotDimensionNumbersAttr.get(
            lhs_contracting=dims(summed, left),
            rhs_contracting=dims(summed, right),
            lhs_free=dims(left_free, left),
            rhs_free=dims(right_free, right),
            output_order=output_order,
            lhs_batch=dims(batch, left),
            rhs_batch=dims(batch, right),
        ),
    }
    if "precision" in op.attributes:
        attributes["precision"] = op.attributes["precision"]
    acc = w.widen(w.transpose(op.acc, dims(produced, out)))
    total = w.op("tpu.matmul", acc.type, op.lhs, op.rhs, acc, **attributes)
    return w.resize(w.transpose(total, dims(out, produced)), element_type(op.result))


@RULES.add("vector.constant_mask", "vector.create_mask")
def mask_by_comparing(op: vector.ConstantMaskOp | vector.CreateMaskOp, w: TpuWriter) -> Replacement:
    """Compares each axis's index with the end of the true elements along that axis."""
    shape = shape_of(op.result)
    ends: list[ir.Value | int]
    if isinstance(op, vector.ConstantMaskOp):
        ends = list(op.mask_dim_sizes)
    else:
        ends = [w.broadcast(w.resize(end, integer_type(32)), shape) for end in op.operands_]
    mask = w.constant(op.result.type, True)
    for axis, end in enumerate(ends):
        mask = w.same("arith.andi", mask, w.compare("slt", w.iota(shape, axis), end))
    return mask


@RULES.add("vector.shuffle")
def shuffle_by_slicing(op: vector.ShuffleOp, w: TpuWriter) -> Replacement:
    """Takes each run of consecutive picks by one slice. A pick of -1 is poison, and takes row 0."""
    both = w.concatenate([op.v1, op.v2], 0)
    shifts = [max(pick, 0) - position for position, pick in enumerate(op.mask)]
    parts, position = [], 0
    for shift, run in itertools.groupby(shifts):
        length = len(list(run))
        parts.append(w.slice(both, 0, position + shift, length))
        position += length
    return w.concatenate(parts, 0)


@RULES.add("vector.interleave")
def interleave_by_reshaping(op: vector.InterleaveOp, w: TpuWriter) -> Replacement:
    shape = shape_of(op.lhs)
    columns = [w.reshape(side, (*shape, 1)) for side in (op.lhs, op.rhs)]
    return w.reshape(w.concatenate(columns, len(shape)), shape_of(op.result))


@RULES.add("vector.deinterleave")
def deinterleave_by_reshaping(op: vector.DeinterleaveOp, w: TpuWriter) -> Replacement:
    shape = shape_of(op.res1)
    pairs = w.reshape(op.source, (*shape, 2))
    return [w.reshape(w.slice(pairs, len(shape), half, 1), shape) for half in (0, 1)]


@RULES.add("vector.from_elements")
def join_scalars(op: vector.FromElementsOp, w: TpuWriter) -> Replacement:
    row = w.concatenate([w.broadcast(element, (1,)) for element in op.elements], 0)
    return w.reshape(row, shape_of(op.dest))


@RULES.add("vector.to_elements")
def split_into_scalars(op: vector.ToElementsOp, w: TpuWriter) -> Replacement:
    count = len(op.elements)
    row = w.reshape(op.source, (count,))
    return [w.extract(row, [position]) for position in range(count)]


@RULES.add("vector.maskedload")
def load_and_select(op: vector.MaskedLoadOp, w: TpuWriter) -> Replacement:
    loaded = w.op("vector.load", op.result.type, op.base, *op.indices)
    return w.select(op.mask, loaded, op.pass_thru)


@RULES.add("vector.maskedstore")
def store_under_a_mask(op: vector.MaskedStoreOp, w: TpuWriter) -> Replacement:
    """Uses a `tpu.vector_store`, whose vector and mask must have the rank of the memref."""
    rank, shape = len(op.indices), shape_of(op.valueToStore)
    shape = (1,) * (rank - len(shape)) + shape
    value, mask = w.reshape(op.valueToStore, shape), w.reshape(op.mask, shape)
    attributes = {
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1, rank, 1]),
        "strides": ir.DenseI32ArrayAttr.get([]),
    }
    w.create("tpu.vector_store", [], [value, op.base, *op.indices, mask], attributes)
    return []
