"""Rules for changes to upstream MLIR, which every backend's kernels have lived through."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import upstream
from mosaic_opt.serde.framework.format import Format
from mosaic_opt.serde.framework.serialized_op import SerializedOp, i32


def register(format: Format) -> None:
    """Has a format read the retired ops, and the properties that MLIR 22 lacks."""
    respell = format.respell
    respell("vector.splat", writing=False)(splat_by_broadcasting)
    respell("vector.extractelement", "vector.insertelement", writing=False)(elements_by_position)
    respell(*upstream.ROUNDING_OPS, having="roundingmode", writing=False)(round_to_nearest_only)
    respell("vector.multi_reduction", "vector.contract", having="fastmath", writing=False)(
        no_fastmath
    )
    respell("scf.parallel", having="unsignedCmp", writing=False)(signed_bounds_only)


def splat_by_broadcasting(op: SerializedOp) -> None:
    op.name = "vector.broadcast"


def elements_by_position(op: SerializedOp) -> None:
    """Turns the ops on single elements into `vector.extract` and `vector.insert`."""
    op.name = op.name.removesuffix("element")
    has_position = len(op.operands) > (1 if op.name == "vector.extract" else 2)
    if has_position and not isinstance(op.operands[-1].type, ir.IndexType):
        op.operands[-1] = op.emit("arith.index_cast", ir.IndexType.get(), op.operands[-1])
    position = [ir.ShapedType.get_dynamic_size()] if has_position else []
    op["static_position"] = ir.DenseI64ArrayAttr.get(position)


def round_to_nearest_only(op: SerializedOp) -> None:
    """Drops the default rounding mode, and refuses any other."""
    if op.attributes.pop("roundingmode") != i32(0):
        what = "a rounding mode other than to_nearest_even"
        raise OpError(op.original, upstream.cannot_express(op.name, what))


def no_fastmath(op: SerializedOp) -> None:
    """Drops an empty set of fast-math flags."""
    if op.attributes["fastmath"] == ir.Attribute.parse("#arith.fastmath<none>"):
        del op.attributes["fastmath"]


def signed_bounds_only(op: SerializedOp) -> None:
    raise OpError(op.original, upstream.cannot_express(op.name, "unsigned bounds"))
