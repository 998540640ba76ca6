"""Questions about ops and values that several of the TPU's passes ask."""

from mosaic_opt.core.ir import AnyOp, constant_bits, constant_integer, definition
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf, tpu


def trip_count(op: AnyOp) -> int | None:
    """Returns how often an op runs its body at most, or None if that depends on run-time values."""
    loop = op.operation.opview
    if isinstance(loop, scf.WhileOp):
        return None
    if not isinstance(loop, scf.ForOp):
        return 1
    start, end, step = map(constant_integer, (loop.lowerBound, loop.upperBound, loop.step))
    if start is None or end is None or not step:
        return None
    return len(range(start, end, step))


def splat_bits(value: ir.Value) -> int | None:
    """Returns the bits of a constant whose elements are all the same, in whatever layout it is."""
    op = definition(value)
    while isinstance(op, tpu.RelayoutOp):
        op = definition(op.input)
    if not isinstance(op, arith.ConstantOp):
        return None
    words = constant_bits(op.value)
    return words[0] if len(words) == 1 else None


def without_layouts(op: AnyOp) -> dict[str, ir.Attribute]:
    """Returns an op's attributes but for its vector layouts, for a copy of it on other types."""
    return {key: value for key, value in op.attributes.items() if not key.endswith("_layout")}
