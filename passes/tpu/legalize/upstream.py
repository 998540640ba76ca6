"""Ops of the `vector` dialect that have a plain spelling in the ops that we lower."""

import itertools
import re

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, dense_array, shape_of
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes


@legalizes("vector.contract")
def contract_by_matmul(op: ir.Operation, b: Rewriter) -> Result:
    maps = re.findall(r"-> \(([^)]*)\)", str(op.attributes["indexing_maps"]))
    left, right, out = (re.findall(r"\d+", each) for each in maps)
    if attribute(op, "kind", "add") != "add" or not out or not {*left} ^ {*right} <= {*out}:
        raise OpError(
            op, "the matrix unit only sums products into a vector; use vector.multi_reduction"
        )
    summed, batch = ([d for d in left if d in right and (d in out) == keep] for keep in (0, 1))
    left_free, right_free = [d for d in left if d not in right], [d for d in right if d not in left]

    def dims(names: list[str], of: list[str]) -> list[int]:
        return [of.index(name) for name in names]

    order = [n for dim in dims(batch + left_free, left) for n in (0, dim)]
    order += [n for dim in dims(right_free, right) for n in (1, dim)]
    lists = dims(summed, left), dims(summed, right), dims(left_free, left), dims(right_free, right)
    numbers = str([*lists, order, dims(batch, left), dims(batch, right)])[1:-1]
    produced = batch + left_free + right_free
    result = Kind.of(op.result)
    acc = b.widen(b.transpose(op.operands[2], dims(produced, out)))
    attributes = {"dimension_numbers": f"#tpu.dot_dimension_numbers<{numbers}>"}
    if "precision" in op.attributes:
        attributes["precision"] = str(op.attributes["precision"])
    operands = op.operands[0], op.operands[1], acc
    total = b.op("tpu.matmul", Kind.of(acc), *operands, transpose_lhs_hint="false", **attributes)
    return b.resize(b.transpose(total, dims(out, produced)), result.element)


@legalizes("vector.constant_mask", "vector.create_mask")
def mask_by_comparing(op: ir.Operation, b: Rewriter) -> Result:
    shape = shape_of(op.result)
    ends = attribute(op, "mask_dim_sizes") or [
        b.broadcast(b.op("arith.index_cast", Kind(None, "i32"), each), shape)
        for each in op.operands
    ]
    mask = b.constant(Kind(shape, "i1"), "true")
    for axis, end in enumerate(ends):
        mask = b.same("arith.andi", mask, b.compare("slt", b.iota(shape, axis), end))
    return mask


@legalizes("vector.shuffle")
def shuffle_by_slicing(op: ir.Operation, b: Rewriter) -> Result:
    both, picks = b.concatenate(list(op.operands), 0), enumerate(attribute(op, "mask"))
    runs = [list(run) for _, run in itertools.groupby(picks, lambda at: max(at[1], 0) - at[0])]
    return b.concatenate([b.slice(both, 0, max(run[0][1], 0), len(run)) for run in runs], 0)


@legalizes("vector.interleave")
def interleave_by_reshaping(op: ir.Operation, b: Rewriter) -> Result:
    shape = shape_of(op.operands[0])
    pairs = b.concatenate([b.reshape(each, (*shape, 1)) for each in op.operands], len(shape))
    return b.reshape(pairs, shape_of(op.result))


@legalizes("vector.deinterleave")
def deinterleave_by_reshaping(op: ir.Operation, b: Rewriter) -> Result:
    shape = shape_of(op.results[0])
    pairs = b.reshape(op.operands[0], (*shape, 2))
    return [b.reshape(b.slice(pairs, len(shape), half, 1), shape) for half in (0, 1)]


@legalizes("vector.from_elements")
def join_scalars(op: ir.Operation, b: Rewriter) -> Result:
    row = b.concatenate([b.broadcast(each, (1,)) for each in op.operands], 0)
    return b.reshape(row, shape_of(op.result))


@legalizes("vector.to_elements")
def split_into_scalars(op: ir.Operation, b: Rewriter) -> Result:
    row = b.reshape(op.operands[0], (len(op.results),))
    return [
        b.op("vector.extract", Kind.of(each), row, static_position=dense_array([n], "i64"))
        for n, each in enumerate(op.results)
    ]


@legalizes("vector.maskedload")
def load_and_select(op: ir.Operation, b: Rewriter) -> Result:
    *place, mask, otherwise = op.operands
    return b.same("arith.select", mask, b.op("vector.load", Kind.of(op.result), *place), otherwise)


@legalizes("vector.maskedstore")
def store_under_a_mask(op: ir.Operation, b: Rewriter) -> Result:
    memref, *indices, mask, value = op.operands
    shape = (*[1] * (len(indices) - len(shape_of(value))), *shape_of(value))
    texts = {
        "operandSegmentSizes": dense_array([1, 1, len(indices), 1]),
        "strides": dense_array([]),
    }
    operands = b.reshape(value, shape), memref, *indices, b.reshape(mask, shape)
    b.create("tpu.vector_store", [], operands, {k: ir.Attribute.parse(v) for k, v in texts.items()})
    return []
