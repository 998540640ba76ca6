"""Ops that are built from simpler ones: reductions of narrow types, searches, scans, updates."""

import math

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import element_type, is_integer, is_vector, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.rewrite import Replacement, RuleSet, integer_type, type_like, vector_type
from mosaic_opt.passes.tpu.legalize.elementwise import is_narrow, significant_bits
from mosaic_opt.passes.tpu.legalize.writer import TpuWriter, word_type
from mosaic_opt.passes.tpu.queries import is_float, is_mask, without_layouts
from mosaic_opt.passes.tpu.reductions import combiner, neutral_number, reduction_kind

RULES = RuleSet[TpuWriter]()
_EXTREME_OF_SEARCH = {"arg_max": "maxf", "arg_min": "minf"}
_SEARCHES = (*_EXTREME_OF_SEARCH, "find_first_set")
_UNSIGNED_KINDS = ("maxui", "minui")


@RULES.add("vector.multi_reduction", "tpu.reduce")
def reduce_words(op: vector.MultiDimReductionOp | tpu.ReduceOp, w: TpuWriter) -> Replacement:
    """Reduces narrow elements and flags in 32 bits."""
    if not is_narrow(op.result):
        return None
    element, signed = element_type(op.result), reduction_kind(op) not in _UNSIGNED_KINDS
    operands = [w.widen(operand, signed=signed) for operand in op.operands]
    return w.resize(w.recreate(type_like(op.result, word_type(element)), *operands), element)


@RULES.add("vector.reduction")
def reduce_to_a_scalar(op: vector.ReductionOp, w: TpuWriter) -> Replacement:
    """Uses a `vector.multi_reduction` of the only dimension, in 32 bits."""
    kind, element = reduction_kind(op), op.dest.type
    signed, word = kind not in _UNSIGNED_KINDS, word_type(element)
    value = w.widen(op.vector, signed=signed)
    if op.acc is None:
        start = w.constant(word, neutral_number(combiner(kind, element)))
    else:
        start = w.widen(op.acc, signed=signed)
    dims = ir.DenseI64ArrayAttr.get([0])
    total = w.op("vector.multi_reduction", word, value, start, kind=op.kind, reduction_dims=dims)
    return w.resize(total, element)


def _search(w: TpuWriter, kind: str, value: ir.Value, axis: int) -> ir.Value:
    """Returns the first position of the extreme, or of a true flag. A NaN counts as the extreme.

    The axis stays, with size 1. Where no flag is true, the position is the size of the axis.
    """
    shape, is_hit = shape_of(value), value
    if kind in _EXTREME_OF_SEARCH:
        value = w.widen(value)
        extreme = w.broadcast(w.reduce(_EXTREME_OF_SEARCH[kind], value, axis), shape)
        is_nan = w.is_nan(value)
        is_hit = w.same("arith.ori", w.compare_floats("oeq", value, extreme), is_nan)
    nowhere = w.constant(vector_type(shape, integer_type(32)), shape[axis])
    return w.reduce("minsi", w.select(is_hit, w.iota(shape, axis), nowhere), axis)


@RULES.add("tpu.reduce_index")
def search_by_reducing(op: tpu.ReduceIndexOp, w: TpuWriter) -> Replacement:
    position = _search(w, reduction_kind(op), op.input, op.axis.value)
    return w.resize(position, element_type(op.output))


@RULES.add("tpu.all_reduce")
def reduce_and_broadcast(op: tpu.AllReduceOp, w: TpuWriter) -> Replacement:
    kind, axis, value = reduction_kind(op), op.dim.value, op.input
    if not 0 <= axis < len(shape_of(value)):
        raise OpError(op, f"'tpu.all_reduce' has no dimension {axis}")
    if kind in _SEARCHES:
        reduced = _search(w, kind, value, axis)
    elif is_mask(value):
        reduced = w.reduce(kind, w.widen(value, signed=False), axis)
    else:
        reduced = w.reduce(kind, value, axis)
    return w.broadcast(w.resize(reduced, element_type(op.output)), shape_of(op.output))


@RULES.add("tpu.scan")
def scan_by_doubling(op: tpu.ScanOp, w: TpuWriter) -> Replacement:
    """Combines the vector with itself moved on by 1, then by 2, 4, and so on.

    A sum of `[a, b, c, d]` becomes `[a, a+b, b+c, c+d]`, and then `[a, a+b, a+b+c, a+b+c+d]`.
    """
    shape, element, kind = shape_of(op.input), element_type(op.output), reduction_kind(op)
    axis = len(shape) - 1 if op.dimension is None else op.dimension.value
    size = shape[axis]
    if kind in ("max", "min") and not is_float(op.output):
        kind += "ui"  # In a scan, unlike a reduction, the older names are unsigned.
    combine = combiner(kind, element)
    value = w.widen(op.input, signed=kind not in _UNSIGNED_KINDS and not is_mask(op.input))
    neutral = w.constant(value.type, neutral_number(combine))
    if op.mask is None:
        return w.resize(_accumulate(w, combine, value, neutral, axis), element)
    mask = w.broadcast(w.reshape(op.mask, (size,) + (1,) * (len(shape) - axis - 1)), shape)
    result = _accumulate(w, combine, w.select(mask, value, neutral), neutral, axis)
    if kind != "sum":  # Before the first enabled position, the other kinds keep the input.
        flags = w.widen(mask, signed=False)
        has_started = _accumulate(w, "arith.ori", flags, w.constant(flags.type, 0), axis)
        result = w.select(w.resize(has_started, element_type(mask)), result, value)
    return w.resize(result, element)


def _accumulate(
    w: TpuWriter, combine: str, value: ir.Value, neutral: ir.Value, axis: int
) -> ir.Value:
    step, size = 1, shape_of(value)[axis]
    while step < size:
        moved = [w.slice(neutral, axis, 0, step), w.slice(value, axis, 0, size - step)]
        value = w.same(combine, w.concatenate(moved, axis), value)
        step *= 2
    return value


@RULES.add("tpu.vector_store")
def add_by_loading(op: tpu.VectorStoreOp, w: TpuWriter) -> Replacement:
    """Turns a store that adds into a load, a sum and a plain store."""
    if not op.add.value:
        return None
    value, masks = op.valueToStore, [] if op.mask is None else [op.mask]
    place = [op.base, *op.indices, *masks]
    old = w.op(
        "tpu.vector_load",
        value.type,
        *place,
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, len(op.indices), len(masks)]),
        strides=op.strides,
    )
    total = w.same(combiner("add", element_type(value)), old, value)
    w.create(op.name, [], [total, *place], without_layouts(op) | {"add": ir.BoolAttr.get(False)})
    return []


@RULES.add("vector.insert")
def insert_by_selecting(op: vector.InsertOp, w: TpuWriter) -> Replacement:
    """Inserts a scalar, or anything at a run-time position, under a mask of that position."""
    dynamic, shape = list(op.dynamic_position), shape_of(op.result)
    if is_vector(op.valueToStore) and not dynamic:
        return None
    is_here = w.constant(vector_type(shape, integer_type(1)), True)
    for axis, static in enumerate(op.static_position):
        position: ir.Value | int = static
        if ir.ShapedType.is_dynamic_size(static):
            position = w.broadcast(w.resize(dynamic.pop(0), integer_type(32)), shape)
        is_here = w.same("arith.andi", is_here, w.compare("eq", w.iota(shape, axis), position))
    return w.select(is_here, w.broadcast(op.valueToStore, shape), op.dest)


@RULES.add("tpu.dynamic_gather")
def gather_along_a_minor_axis(op: tpu.DynamicGatherOp, w: TpuWriter) -> Replacement:
    """Gathers along one of the last two axes, by moving any others to the end and merging them."""
    dims, shape = list(op.dimensions), shape_of(op.indices)
    if not dims:
        return [op.source]
    if len(dims) == 1 and dims[0] >= len(shape) - 2:
        return None
    others = [dim for dim in range(len(shape)) if dim not in dims]
    order, leading = others + dims, tuple(shape[dim] for dim in others)

    def merge_gathered_axes(value: ir.Value) -> ir.Value:
        merged = math.prod(shape_of(value)) // math.prod(leading)
        return w.reshape(w.transpose(value, order), (*leading, merged))

    source, indices = merge_gathered_axes(op.source), merge_gathered_axes(op.indices)
    gathered = w.op(
        op.name,
        type_like(indices, element_type(op.output)),
        source,
        indices,
        dimensions=ir.DenseI32ArrayAttr.get([len(leading)]),
    )
    unmerged = w.reshape(gathered, tuple(shape[dim] for dim in order))
    return w.transpose(unmerged, [order.index(dim) for dim in range(len(shape))])


@RULES.add("tpu.dynamic_gather")
def gather_words(op: tpu.DynamicGatherOp, w: TpuWriter) -> Replacement:
    """Gathers 32-bit elements, by 32-bit indices."""
    element = element_type(op.output)
    has_words = isinstance(element, ir.F32Type) or is_integer(element, 32)
    if has_words and is_integer(element_type(op.indices), 32):
        return None
    bits = integer_type(significant_bits(op.output))
    source, indices = w.widen(w.bitcast(op.source, bits)), w.widen(op.indices)
    words = w.recreate(type_like(op.output, integer_type(32)), source, indices)
    return w.bitcast(w.resize(words, bits), element)
