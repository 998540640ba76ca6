"""The writers that the TPU's rules build their replacements with."""

from collections.abc import Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, Shape, element_type, shape_of
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute, integer_type, vector_type
from mosaic_opt.passes.tpu.queries import without_layouts


def word_type(element: ir.Type) -> ir.Type:
    """Returns the 32-bit type that an element widens to: `f32` for a float, and else `i32`."""
    return ir.F32Type.get() if isinstance(element, ir.FloatType) else integer_type(WORD_BITS)


def _changes_exmy(value: ir.Value, element: ir.Type) -> bool:
    """Says whether giving a value that type of element is a change to or from `float8_exmy`."""
    source = element_type(value)
    is_exmy = isinstance(source, tpu.Float8EXMYType) or isinstance(element, tpu.Float8EXMYType)
    return is_exmy and source != element


class TpuWriter(OpWriter):
    """A writer of `tpu` ops too, for the rules that are the same on every chip."""

    def recreate(self, type: ir.Type, *operands: ir.Value) -> ir.Value:
        """Writes the old op again on other types, without the layouts that it had for its own."""
        return self.create(self.old.name, [type], operands, without_layouts(self.old)).result

    def resize(self, value: ir.Value, element: ir.Type, *, signed: bool = True) -> ir.Value:
        """Also converts to and from `!tpu.float8_exmy`, which `arith` takes for a narrower type."""
        if not _changes_exmy(value, element):
            return super().resize(value, element, signed=signed)
        if bitwidth(element_type(value)) < bitwidth(element):
            return self.convert("tpu.extf", value, element)
        nearest = tpu.RoundingModeAttr.get("to_nearest_even")
        return self.convert("tpu.truncf", value, element, rounding_mode=nearest)

    def bitcast(self, value: ir.Value, element: ir.Type) -> ir.Value:
        """Also reads a vector of `!tpu.float8_exmy` as bytes, and bytes as such a vector."""
        if _changes_exmy(value, element):
            return self.convert("tpu.bitcast", value, element)
        return super().bitcast(value, element)

    def widen(self, value: ir.Value, *, signed: bool = True) -> ir.Value:
        """Converts to `f32` or `i32`."""
        return self.resize(value, word_type(element_type(value)), signed=signed)

    def transpose(self, value: ir.Value, order: Sequence[int]) -> ir.Value:
        if list(order) == sorted(order):
            return value
        shape = shape_of(value)
        type = vector_type([shape[dim] for dim in order], element_type(value))
        return self.op("tpu.transpose", type, value, permutation=ir.DenseI64ArrayAttr.get(order))

    def concatenate(self, values: Sequence[ir.Value], axis: int) -> ir.Value:
        if len(values) == 1:
            return values[0]
        shape = list(shape_of(values[0]))
        shape[axis] = sum(shape_of(value)[axis] for value in values)
        type = vector_type(shape, element_type(values[0]))
        return self.op("tpu.concatenate", type, *values, dimension=integer_attribute(axis, 32))

    def iota(self, shape: Shape, axis: int) -> ir.Value:
        """Writes an `i32` vector in which each element is its own index along one axis."""
        type = vector_type(shape, integer_type(32))
        return self.op("tpu.iota", type, dimensions=ir.DenseI32ArrayAttr.get([axis]))

    def reduce(self, kind: str, value: ir.Value, axis: int) -> ir.Value:
        """Reduces one axis to size 1, by a kind of `tpu.reduce` such as `maxf`."""
        shape = list(shape_of(value))
        shape[axis] = 1
        return self.op(
            "tpu.reduce",
            vector_type(shape, element_type(value)),
            value,
            dimensions=ir.DenseI64ArrayAttr.get([axis]),
            kind=tpu.ReductionKindAttr.get(kind),
        )


class ChipWriter(TpuWriter):
    """A writer that knows the chip, for the rules that ask what it can compute."""

    def __init__(self, old: AnyOp, target: Target, *, may_widen: bool) -> None:
        super().__init__(old)
        self.target = target
        self._may_widen = may_widen

    def check_may_widen(self, *elements: ir.Type) -> None:
        """Raises `OpError` if the user has asked not to emulate the old op in wider types."""
        if not self._may_widen:
            listed = " and ".join(sorted({str(element) for element in elements}))
            raise OpError(
                self.old,
                f"generation {self.target.generation} has no '{self.old.name}' of {listed}; "
                "cast the operands to f32, or leave compatibility-mode on",
            )
