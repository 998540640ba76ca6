"""Reductions: within each thread, then across lanes by shuffles, then across warps in memory."""

from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.core.ir import Shape, enum_case, is_vector, shape_of
from mosaic_opt.layout.gpu.pieces import first_holders
from mosaic_opt.layout.gpu.registers import (
    LANE_BITS,
    THREADS,
    Reduction,
    plan_reduction,
)
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import vector
from mosaic_opt.passes.gpu.lower.conversions import is_narrow_float
from mosaic_opt.passes.gpu.lower.lowering import NOT_INFERRED, Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.threads import shuffle
from mosaic_opt.passes.gpu.lower.views import SHARED
from mosaic_opt.passes.gpu.lower.writer import (
    Element,
    Refusal,
    bit_width,
    pointer_type,
    require,
)
from mosaic_opt.passes.rewrite import integer_type

Combine = Callable[[ir.Value, ir.Value], ir.Value]


def _combiner(w: Lowering, kind: str, type: ir.Type) -> Combine:
    require(not is_narrow_float(type), f"cannot reduce {type}; extend it first")
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if isinstance(type, ir.FloatType) else "i"
    return lambda lhs, rhs: w.same(f"arith.{kind}", lhs, rhs)


def _combine_all(combine: Combine, values: Sequence[ir.Value]) -> ir.Value:
    """Combines them as a tree, which is both quicker and more exact than a chain."""
    half = len(values) // 2
    if not half:
        return values[0]
    return combine(_combine_all(combine, values[:half]), _combine_all(combine, values[half:]))


def _repeat(combine: Combine, value: ir.Value, count: int) -> ir.Value:
    """Combines `count` copies of a value, by doubling."""
    if count == 1:
        return value
    doubled = _repeat(combine, combine(value, value), count // 2)
    return combine(doubled, value) if count % 2 else doubled


def reduce(w: Lowering, source: Registers, shape: Shape, dims: list[int], kind: str) -> Registers:
    """Returns the result in the layout in which it arises."""
    combine = _combiner(w, kind, source.type)
    scalars = [w.scalar(element) for element in source.elements]
    if source.is_splat:
        count = int(np.prod([shape[dim] for dim in dims]))
        return Registers.splat(Element(_repeat(combine, scalars[0], count)))
    plan = plan_reduction(source.table, shape, dims)
    totals = [_combine_all(combine, [scalars[slot] for slot in slots]) for slots in plan.groups]
    for bit in plan.bits:
        if bit < LANE_BITS:
            totals = [combine(total, shuffle(w, "bfly", total, 1 << bit)) for total in totals]
    if any(bit >= LANE_BITS for bit in plan.bits):
        totals = _across_warps(w, plan, totals, combine)
    return Registers.of(plan.results[..., np.newaxis], totals)


def _across_warps(
    w: Lowering, plan: Reduction, totals: list[ir.Value], combine: Combine
) -> list[ir.Value]:
    """Goes through the scratch memory that the op names, of which each warpgroup has a part.

    Each distinct partial result has a place, and as many as fit go through at a time.
    """
    offset, size = (w.old.attributes.get(name) for name in ("offset", "scratch_size"))
    if not isinstance(offset, ir.IntegerAttr) or not isinstance(size, ir.IntegerAttr):
        raise Refusal(f"needs the offset and scratch_size of some shared memory; {NOT_INFERRED}")
    type, threads = totals[0].type, np.arange(THREADS)
    word_bytes = max(bit_width(type) // 8, 1)
    word = integer_type(8 * word_bytes)
    labels = np.unique(plan.results, axis=0, return_inverse=True)[1].ravel()
    labels = labels * THREADS + threads // LANES
    places = np.unique(labels, return_inverse=True)[1] * word_bytes
    row, share = int(places.max()) + word_bytes, size.value // w.threads.warpgroups // 8 * 8
    require(row <= share, f"needs {row} bytes of scratch for each warpgroup, and has {share}")
    start = w.add(w.threads.shared_address, offset.value, w.multiply(w.threads.warpgroup, share))

    def pointer(flipped: np.ndarray) -> ir.Value:
        address = w.add(start, w.by_thread(places[flipped]))
        return w.op("llvm.inttoptr", pointer_type(SHARED), w.value(address))

    warp_bits = sum(1 << bit for bit in plan.bits if bit >= LANE_BITS)
    parts = [bits for bits in range(0, THREADS, LANES) if not bits & ~warp_bits]
    own, sources = pointer(threads), [pointer(threads & ~warp_bits | bits) for bits in parts]
    stores = w.threads.flag(w, first_holders(places))
    results = []
    for first in range(0, len(totals), share // row):
        batch = totals[first : first + share // row]
        w.synchronize()
        inside = w.only_if(stores)
        for number, total in enumerate(batch):
            bits = inside.bitcast(total, integer_type(bit_width(type)))
            stored = inside.resize(bits, word, signed=False)
            inside.create("llvm.store", [], [stored, inside.offset_pointer(own, number * row)], {})
        w.synchronize()
        for number in range(len(batch)):
            loaded = [w.op("llvm.load", word, w.offset_pointer(x, number * row)) for x in sources]
            partial = [w.bitcast(w.resize(x, integer_type(bit_width(type))), type) for x in loaded]
            results.append(_combine_all(combine, partial))
    w.synchronize()
    return results


@lowers("vector.reduction", "vector.multi_reduction")
def lower_reduction(
    op: vector.ReductionOp | vector.MultiDimReductionOp, w: Lowering
) -> list[Result]:
    source, *start = op.operands
    is_multi = isinstance(op, vector.MultiDimReductionOp)
    dims, kind = list(op.reduction_dims) if is_multi else [0], enum_case(op.kind)
    totals = reduce(w, w.held(source), shape_of(source), dims, kind)
    combine = _combiner(w, kind, totals.type)
    if not is_vector(op.result):
        return [_combine_all(combine, [w.scalar(totals.elements[0]), *start])]
    table = w.result_table
    require(table.any() or totals.is_splat, "cannot give a splat, as its elements may differ")
    pairs = zip(w.gather(totals, table), w.in_layout(start[0], table).elements, strict=True)
    return [Registers.of(table, [combine(w.scalar(a), w.scalar(b)) for a, b in pairs])]
