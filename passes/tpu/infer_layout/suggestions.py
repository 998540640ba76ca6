"""The layout in which the result of an op that moves or converts most likely is already.

Such an op costs nothing until another needs its vregs, and can give any layout. So these are only
suggestions: a bad one costs moves, and is never wrong. For a slice from row 3 of a vector in
`32,{0,0},(8,128)`, the suggestion is `32,{3,0},(8,128)`, which leaves every element where it is.
"""

from dataclasses import replace

from mosaic_opt.core.ir import Shape, shape_of
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector
from mosaic_opt.passes.tpu.op_classes import NARROWING, WIDENING
from mosaic_opt.passes.tpu.queries import iota_dimensions, splat_bits

_RESIZING = frozenset((*WIDENING, *NARROWING))


def suggest_layout(op: ir.OpView, have: VectorLayout | None, default: VectorLayout) -> VectorLayout:
    """Returns a layout for an op's one result, given the layout of its first operand."""
    is_broadcast_scalar = isinstance(op, vector.BroadcastOp) and have is None
    if is_broadcast_scalar or splat_bits(op.result) is not None:
        return replace(default, offsets=(None, None))
    if isinstance(op, tpu.IotaOp):
        return _for_iota(op, default)
    if have is None:
        return default
    if op.name in _RESIZING:
        return _for_conversion(have, default)
    if isinstance(op, tpu.BitcastOp):
        return _for_bitcast(have, default)
    if isinstance(op, vector.ExtractStridedSliceOp):
        return _for_slice(op, have)
    if isinstance(op, vector.ShapeCastOp | tpu.ReshapeOp):
        return _for_reshape(shape_of(op.source), shape_of(op.result), have) or default
    if isinstance(op, vector.BroadcastOp) and len(shape_of(op.vector)) > 1:
        return _for_broadcast(shape_of(op.source), have, default)
    return default


def _has_native_tiles(layout: VectorLayout) -> bool:
    return layout.tiling == VectorLayout.native(layout.bitwidth).tiling


def _for_iota(op: tpu.IotaOp, default: VectorLayout) -> VectorLayout:
    """An iota is replicated along the axes that it does not count."""
    rank, dims = len(shape_of(op.output)), iota_dimensions(op)
    if rank < 2:
        return default
    row, lane = (0 if dim in dims else None for dim in (rank - 2, rank - 1))
    return replace(default, offsets=(row, lane))


def _for_conversion(have: VectorLayout, default: VectorLayout) -> VectorLayout:
    """Packing or unpacking native tiles keeps the offsets, as far as the new tile has the rows."""
    if not _has_native_tiles(have):
        return default
    native, (row, lane) = VectorLayout.native(default.bitwidth), have.offsets
    if row is not None:
        row %= native.tiling[0]
    return replace(native, offsets=(row, lane), implicit=have.implicit)


def _for_bitcast(have: VectorLayout, default: VectorLayout) -> VectorLayout:
    """A bitcast keeps the bits in place, so the row offset scales with the rows."""
    if have.bitwidth == default.bitwidth:
        return _for_conversion(have, default)
    if have.implicit or not _has_native_tiles(have):
        return default
    row, bits_into_row = divmod((have.offsets[0] or 0) * have.bitwidth, default.bitwidth)
    return replace(default, offsets=(0 if bits_into_row else row, have.offsets[1]))


def _for_slice(op: vector.ExtractStridedSliceOp, have: VectorLayout) -> VectorLayout:
    """A slice starts where its first element is."""
    start = [ir.IntegerAttr(offset).value for offset in op.offsets]
    start += [0] * (len(shape_of(op.source)) - len(start))
    minor_start = have.with_implicit(start, 0)[-2:]
    row, lane = (
        None if offset is None else (offset + first) % extent
        for offset, first, extent in zip(have.offsets, minor_start, have.vreg_slice, strict=True)
    )
    return replace(have, offsets=(row, lane))


def _for_reshape(old: Shape, new: Shape, have: VectorLayout) -> VectorLayout | None:
    """A reshape is free if some choice of implicit dimensions keeps the two minor sizes."""
    minor = have.with_implicit(old, 1)[-2:]
    # A vector with two dimensions of its own gets implicit ones only to stay replicated.
    may_have_implicit = len(new) < 2 or None in have.offsets
    for implicit in (), (-2,), (-1,), (-2, -1):
        if len(new) + len(implicit) < 2 or (implicit and not may_have_implicit):
            continue
        layout = replace(have, implicit=implicit)
        if layout.with_implicit(new, 1)[-2:] == minor:
            return layout
    return None


def _for_broadcast(old: Shape, have: VectorLayout, default: VectorLayout) -> VectorLayout:
    """A broadcast is replicated along the axes of size 1, and keeps its offset along the others."""
    keeps_axes = not have.implicit or (have.implicit == (-2,) and len(old) < 2)
    offsets = have.offsets if keeps_axes and _has_native_tiles(have) else (0, 0)
    sizes = (1, 1, *old)[-2:]
    row, lane = (None if size == 1 else offset for size, offset in zip(sizes, offsets, strict=True))
    return replace(default, offsets=(row, lane))
