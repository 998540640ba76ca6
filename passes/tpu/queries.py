"""Questions about ops and values that several of the TPU's passes ask."""

from mosaic_opt.core.ir import (
    AnyOp,
    constant_bits,
    constant_integer,
    definition,
    element_type,
    is_integer,
    shape_of,
)
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf, tpu
from mosaic_opt.passes.divisibility import Divisibility, Promise


def element_bitwidth(value: ir.Value) -> int:
    """Returns the bits that one element of a value takes in a vreg. A mask's flag takes 32."""
    return bitwidth(element_type(value))


def is_float(value: ir.Value) -> bool:
    """Says whether a value is a float, or a vector of floats."""
    return isinstance(element_type(value), ir.FloatType)


def is_mask(value: ir.Value) -> bool:
    """Says whether a value is an `i1`, or a vector of them."""
    return is_integer(element_type(value), 1)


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
    words = constant_bits(op.attributes["value"])
    return words[0] if len(words) == 1 else None


def proven_divisor(value: ir.Value) -> int:
    """Returns a number that is known to divide an integer. A value that is always 0 gives 0."""
    return Divisibility(_read_promise).divisor(value)


def _read_promise(op: ir.OpView) -> Promise | None:
    return Promise(op.value, op.multiple.value) if isinstance(op, tpu.AssumeMultipleOp) else None


def iota_dimensions(op: tpu.IotaOp) -> list[int]:
    """Returns the dimensions along which an iota counts. By default that is all of them."""
    if op.dimensions is None:
        return list(range(len(shape_of(op.output))))
    return list(op.dimensions)


def rounding_mode(op: AnyOp) -> str | None:
    """Returns how a conversion of the `tpu` dialect rounds. One of `arith` does not say."""
    mode = op.attributes.get("rounding_mode")
    return mode.value if isinstance(mode, tpu.RoundingModeAttr) else None


def without_layouts(op: AnyOp) -> dict[str, ir.Attribute]:
    """Returns an op's attributes but for its vector layouts, for a copy of it on other types."""
    return {key: value for key, value in op.attributes.items() if not key.endswith("_layout")}
