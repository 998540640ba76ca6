"""What the axis facts say of an access to global memory."""

from mosaic_opt.core.ir import definition, shape_of
from mosaic_opt.dialects.triton.encodings import is_tensor, layout_of, pointee_bytes
from mosaic_opt.layout.triton.costs import VECTOR_BYTES, Addresses
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.kinds import event_of, is_elementwise

_UNKNOWN_STRIDE = 2
"""Pointers that are not known to be adjacent are taken to be this many elements apart, along the
dimension that has the lanes now. So a layout that is near in fact is not given up for nothing."""


def addresses_of(op: ir.OpView, analysis: AxisAnalysis) -> Addresses:
    """Takes an op whose first operand is a tensor of pointers, with an encoding."""
    pointers, layout = op.operands[0], layout_of(op.operands[0].type)
    axes, size, shape = analysis.of(pointers).axes, pointee_bytes(pointers), shape_of(pointers)
    nearest = next((basis for basis in layout.lanes if any(basis)), None) if layout else None

    def preference(dim: int) -> tuple[int, bool, bool, int]:
        varies = axes[dim].constancy < shape[dim]
        return axes[dim].contiguity, varies, bool(nearest and nearest[dim]), dim

    dim = max(range(len(shape)), key=preference)
    widest = min(VECTOR_BYTES // size, axes[dim].contiguity, max(axes[dim].divisibility // size, 1))
    if (mask := getattr(op, "mask", None)) is not None:
        widest = min(widest, analysis.of(mask).axes[dim].constancy)
    stride = 1 if axes[dim].contiguity > 1 else _UNKNOWN_STRIDE / axes[dim].constancy
    return Addresses(size, dim, widest, stride, _count_divisions(pointers))


def _count_divisions(pointers: ir.Value) -> int:
    """Counts the long ops that are done for each element, and not once for a row or a column."""
    pending, seen = [pointers], set()
    while pending:
        op = definition(pending.pop())
        if op and op not in seen and (is_elementwise(op) or isinstance(op, ttg.ConvertLayoutOp)):
            seen.add(op)
            pending += filter(is_tensor, op.operands)
    return sum(event_of(op) == "long" for op in seen)


def bytes_at_once(op: ir.OpView, analysis: AxisAnalysis) -> int:
    """Returns how many bytes a thread moves in one instruction, in the op's present layout."""
    addresses, layout = addresses_of(op, analysis), layout_of(op.operands[0].type)
    return addresses.size * min(addresses.widest, layout.run_along(addresses.dim) if layout else 1)
