"""The shared memory that Triton's code for one op uses by itself, which the IR does not state."""

import math
from typing import NamedTuple

from mosaic_opt.core.ir import shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes, fields_of, layout_of
from mosaic_opt.layout.nvidia import BANKS_BYTES
from mosaic_opt.layout.triton.linear import Conversion, LinearLayout, classify_conversion
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg, ttng

OFFSET = "allocation.offset"
TOTAL = "ttg.shared"
"""The attribute of a module whose offsets are assigned. It then has all of its barriers."""
_VECTOR_BYTES = 16
_DESCRIPTOR_BYTES = 128


class Scratch(NamedTuple):
    """An op writes these bytes, perhaps passes a barrier of its own, and then reads them."""

    size: int
    has_barrier: bool = True


def number_of(op: ir.Operation | ir.OpView, name: str) -> int | None:
    attribute = op.attributes.get(name)
    return attribute.value if isinstance(attribute, ir.IntegerAttr) else None


def scratch_of(op: ir.OpView) -> Scratch | None:
    """Returns what an op needs. One that has an offset is taken to need some."""
    if isinstance(op, ttng.TensormapCreateOp):
        return Scratch(_DESCRIPTOR_BYTES, has_barrier=False)
    if isinstance(op, tt.AtomicRMWOp | tt.AtomicCASOp):
        layout, is_used = layout_of(op.result.type), any(True for _ in op.result.uses)
        if OFFSET not in op.attributes and not (is_used and (not layout or layout.has_copies)):
            return None
        return Scratch(math.prod(shape_of(op.result)) * element_bytes(op.result.type))
    kinds = ttg.ConvertLayoutOp, tt.ReduceOp, tt.ScanOp, tt.HistogramOp, tt.GatherOp
    if not isinstance(op, kinds) or (layout := layout_of(op.operands[0].type)) is None:
        return None
    if isinstance(op, ttg.ConvertLayoutOp):
        return _of_conversion(op, layout)
    if isinstance(op, tt.HistogramOp):
        bins = max(shape_of(op.result)[0], 1 << len(layout.lanes))
        return Scratch(bins * element_bytes(op.result.type))
    axis = op.axis.value
    warps = 1 << len(layout.bits_along(layout.warps, axis))
    if isinstance(op, tt.GatherOp):
        other = layout_of(op.indices.type)
        is_local = other and warps == 1 and layout.warps == other.warps
        if is_local and OFFSET not in op.attributes:
            return None
        return Scratch(math.prod(layout.shape) * element_bytes(op.src.type))
    if warps == 1 and OFFSET not in op.attributes:
        return None
    count = math.prod(layout.shape) // layout.shape[axis] * warps
    if isinstance(op, tt.ScanOp):
        count = _partial_scans(op, layout)
    return Scratch(count * sum(element_bytes(source.type) for source in op.operands))


def _of_conversion(op: ttg.ConvertLayoutOp, source: LinearLayout) -> Scratch | None:
    """Registers that both sides have first make one access wider, and then count the rounds."""
    target, size = layout_of(op.result.type) or source, element_bytes(op.result.type)
    kind = classify_conversion(source, target)
    if kind in (Conversion.FREE, Conversion.SHUFFLES) and OFFSET not in op.attributes:
        return None
    common = len(set(filter(any, source.registers)) & set(target.registers))
    whole = math.prod(source.shape) * size
    rounds = max((size << common) // _VECTOR_BYTES, 1)
    needed = max(whole // rounds, min(whole, BANKS_BYTES))
    stays_in_warps = source.warps == target.warps and all(map(any, source.warps))
    return Scratch(needed, has_barrier=not stays_in_warps)


def _partial_scans(op: tt.ScanOp, layout: LinearLayout) -> int:
    """Each warp stores one for each of its lines, in each repetition of the blocked pattern."""
    axis, encoding = op.axis.value, ir.RankedTensorType(op.operands[0].type).encoding
    if not isinstance(encoding, ttg.BlockedAttr):
        return math.prod(layout.shape)
    fields, count = fields_of(encoding), 1 << len(layout.warps)
    for dim, size in enumerate(layout.shape):
        in_warp = fields["sizePerThread"][dim] * fields["threadsPerWarp"][dim]
        count *= -(-size // (in_warp * fields["warpsPerCTA"][dim])) * (
            1 if dim == axis else in_warp
        )
    return count
