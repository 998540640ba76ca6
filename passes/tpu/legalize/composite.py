"""Ops that are built from simpler ones: reductions of narrow types, searches, scans, updates."""

import math

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    attribute,
    dense_array,
    is_float,
    is_vector,
    shape_of,
)
from mosaic_opt.passes.tpu.legalize.elementwise import Result
from mosaic_opt.passes.tpu.legalize.rewriter import Rewriter, legalizes
from mosaic_opt.passes.tpu.reductions import combiner, neutral_bits


@legalizes("vector.multi_reduction", "tpu.reduce")
def reduce_words(op: ir.Operation, b: Rewriter) -> Result:
    result = Kind.of(op.result)
    if result.width >= 32 and result.element != "i1":
        return None
    operands = [
        b.widen(each, signed=not attribute(op, "kind").endswith("ui")) for each in op.operands
    ]
    wide = b.again([result.like(Kind.of(operands[0]).element)], operands)[0]
    return b.resize(wide, result.element)


@legalizes("vector.reduction")
def reduce_to_a_scalar(op: ir.Operation, b: Rewriter) -> Result:
    result, (value, *given) = Kind.of(op.result), op.operands
    name = combiner(attribute(op, "kind"), result.element)
    value = b.widen(value, signed=not name.endswith("ui"))
    wide = Kind.of(value).element
    start = (
        b.widen(given[0], signed=not name.endswith("ui"))
        if given
        else b.constant(Kind(None, wide), f"0x{neutral_bits(name):08X}")
    )
    attributes = {"kind": str(op.attributes["kind"]), "reduction_dims": dense_array([0], "i64")}
    return b.resize(
        b.op("vector.multi_reduction", Kind(None, wide), value, start, **attributes), result.element
    )


def _position(b: Rewriter, kind: str, value: ir.Value, axis: int) -> ir.Value:
    """The first position of the extreme, or of a true flag. A NaN is the extreme."""
    shape = shape_of(value)
    if kind != "find_first_set":
        value, flags = b.widen(value), Kind(shape, "i1")
        extreme = b.broadcast(b.reduce(f"{kind[4:]}f", value, [axis]), shape)
        is_nan = b.op("arith.cmpf", flags, value, value, predicate="13")
        value = b.same(
            "arith.ori", b.op("arith.cmpf", flags, value, extreme, predicate="1"), is_nan
        )
    nowhere = b.constant(Kind(shape, "i32"), shape[axis])
    return b.reduce("minsi", b.same("arith.select", value, b.iota(shape, axis), nowhere), [axis])


@legalizes("tpu.reduce_index")
def search_by_reducing(op: ir.Operation, b: Rewriter) -> Result:
    found = _position(b, attribute(op, "kind"), op.operands[0], attribute(op, "axis"))
    return b.resize(found, Kind.of(op.result).element)


@legalizes("tpu.all_reduce")
def reduce_and_broadcast(op: ir.Operation, b: Rewriter) -> Result:
    kind, axis, (value,), result = (
        attribute(op, "kind"),
        attribute(op, "dim"),
        op.operands,
        Kind.of(op.result),
    )
    if not 0 <= axis < len(shape_of(value)):
        raise OpError(op, f"'tpu.all_reduce' has no dimension {axis}")
    if kind in ("arg_max", "arg_min", "find_first_set"):
        reduced = _position(b, kind, value, axis)
    else:
        reduced = b.reduce(
            kind, b.widen(value, False) if Kind.of(value).element == "i1" else value, [axis]
        )
    return b.broadcast(b.resize(reduced, result.element), result.shape or ())


@legalizes("tpu.scan")
def scan_by_doubling(op: ir.Operation, b: Rewriter) -> Result:
    (value, *masks), result, kind = op.operands, Kind.of(op.result), attribute(op, "kind")
    shape = shape_of(value)
    axis = attribute(op, "dimension", len(shape) - 1)
    name = combiner(
        f"{kind}ui" if kind in ("max", "min") and not is_float(result.element) else kind,
        result.element,
    )
    value = b.widen(value, signed=not (name.endswith("ui") or Kind.of(value).element == "i1"))
    neutral = b.constant(Kind.of(value), f"0x{neutral_bits(name):08X}")
    for mask in masks:
        mask = b.reshape(mask, (shape[axis], *[1] * (len(shape) - axis - 1)))
        value = b.same("arith.select", b.broadcast(mask, shape), value, neutral)
    for step in (1 << bit for bit in range((shape[axis] - 1).bit_length())):
        earlier = [b.slice(neutral, axis, 0, step), b.slice(value, axis, 0, shape[axis] - step)]
        value = b.same(name, b.concatenate(earlier, axis), value)
    return b.resize(value, result.element)


@legalizes("tpu.vector_store")
def add_by_loading(op: ir.Operation, b: Rewriter) -> Result:
    if not attribute(op, "add"):
        return None
    value, memref, *rest = op.operands
    kind, rank = Kind.of(value), len(shape_of(memref))
    segments = dense_array([1, rank, len(rest) - rank])
    old = b.op(
        "tpu.vector_load",
        kind,
        memref,
        *rest,
        operandSegmentSizes=segments,
        strides=dense_array([]),
    )
    b.again([], [b.same(combiner("add", kind.element), old, value), memref, *rest])
    b.created[-1].attributes["add"] = ir.BoolAttr.get(False)
    return []


@legalizes("vector.insert")
def insert_by_selecting(op: ir.Operation, b: Rewriter) -> Result:
    (part, whole, *dynamic), shape = op.operands, shape_of(op.result)
    if is_vector(part) and not dynamic:
        return None
    here = b.constant(Kind(shape, "i1"), "true")
    for axis, position in enumerate(attribute(op, "static_position")):
        if ir.ShapedType.is_dynamic_size(position):
            position = b.broadcast(
                b.op("arith.index_cast", Kind(None, "i32"), dynamic.pop(0)), shape
            )
        here = b.same("arith.andi", here, b.compare("eq", b.iota(shape, axis), position))
    return b.same("arith.select", here, b.broadcast(part, shape), whole)


@legalizes("tpu.dynamic_gather")
def gather_words_along_a_minor_axis(op: ir.Operation, b: Rewriter) -> Result:
    (value, indices), result, dims = op.operands, Kind.of(op.result), attribute(op, "dimensions")
    shape = shape_of(indices)
    if not dims:
        return value
    if len(dims) > 1 or dims[0] < len(shape) - 2:
        order = [dim for dim in range(len(shape)) if dim not in dims] + dims
        kept = tuple(shape[dim] for dim in order[: -len(dims)])
        value, indices = (
            b.reshape(
                b.transpose(each, order), (*kept, math.prod(shape_of(each)) // math.prod(kept))
            )
            for each in (value, indices)
        )
        flat = b.op(
            op.name,
            Kind(shape_of(indices), result.element),
            value,
            indices,
            dimensions=dense_array([len(kept)]),
        )
        return b.transpose(
            b.reshape(flat, tuple(shape[dim] for dim in order)),
            [order.index(dim) for dim in range(len(shape))],
        )
    if Kind.of(indices).element == "i32" and result.element in ("i32", "f32"):
        return None
    integer = "i1" if result.element == "i1" else f"i{result.width}"
    wide = b.again([result.like("i32")], [b.widen(b.bitcast(value, integer)), b.widen(indices)])[0]
    return b.bitcast(b.resize(wide, integer), result.element)
