"""Building logical ops in the place of one that is being replaced."""

from collections.abc import Callable, Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    Shape,
    dense_array,
    is_float,
    shape_of,
    width_of,
    without_layouts,
)

Rule = Callable[[ir.Operation, "Rewriter"], Sequence[ir.Value] | ir.Value | None]
"""Returns what replaces the op's results, or None if the op is fine as it is."""
RULES: dict[str, list[Rule]] = {}
PREDICATES = {
    name: number for number, name in enumerate(("eq", "ne", "slt", "sle", "sgt", "sge", "ult"))
}


def legalizes(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for name in names:
            RULES.setdefault(name, []).append(rule)
        return rule

    return register


class OpWriter:
    """Puts ops ahead of an old one, at its location."""

    def __init__(self, op: ir.Operation) -> None:
        self.old = op
        self.created: list[ir.Operation] = []

    def create(
        self,
        name: str,
        kinds: Sequence[Kind | ir.Type],
        operands: Sequence[ir.Value],
        attributes: dict[str, ir.Attribute],
    ) -> ir.Operation:
        types = [ir.Type.parse(str(kind)) for kind in kinds]
        at = ir.InsertionPoint(self.old)
        self.created.append(
            ir.Operation.create(name, types, operands, attributes, loc=self.old.location, ip=at)
        )
        return self.created[-1]

    def op(self, name: str, kind: Kind, /, *operands: ir.Value, **attributes: str) -> ir.Value:
        parsed = {key: ir.Attribute.parse(text) for key, text in attributes.items()}
        return self.create(name, [kind], operands, parsed).result

    def same(self, name: str, *operands: ir.Value) -> ir.Value:
        return self.op(name, Kind.of(operands[-1]), *operands)

    def again(self, kinds: Sequence[Kind], operands: Sequence[ir.Value]) -> list[ir.Value]:
        """The old op, on other types. Its layouts were for the old ones."""
        return list(self.create(self.old.name, kinds, operands, without_layouts(self.old)).results)

    def constant(self, kind: Kind, number: object) -> ir.Value:
        return self.op(
            "arith.constant",
            kind,
            value=f"{number} : {kind}" if kind.shape is None else f"dense<{number}> : {kind}",
        )

    def with_constant(self, name: str, value: ir.Value, number: object) -> ir.Value:
        return self.same(name, value, self.constant(Kind.of(value), number))

    def compare(self, predicate: str, a: ir.Value, b: ir.Value | int) -> ir.Value:
        b = self.constant(Kind.of(a), b) if isinstance(b, int) else b
        return self.op(
            "arith.cmpi", Kind.of(a).like("i1"), a, b, predicate=str(PREDICATES[predicate])
        )

    def bitcast(self, value: ir.Value, element: str) -> ir.Value:
        kind = Kind.of(value)
        return (
            value
            if kind.element == element
            else self.op("arith.bitcast", kind.like(element), value)
        )

    def resize(self, value: ir.Value, element: str, signed: bool = True) -> ir.Value:
        """Converts between two float types or two integer types."""
        kind = Kind.of(value)
        if kind.element == element:
            return value
        widens = kind.element == "i1" or (element != "i1" and kind.width < width_of(element))
        if is_float(element):
            dialect = "tpu" if "!" in element + kind.element else "arith"
            mode = (
                {"rounding_mode": "#tpu.rounding_mode<to_nearest_even>"}
                if dialect == "tpu" and not widens
                else {}
            )
            return self.op(
                f"{dialect}.{'extf' if widens else 'truncf'}", kind.like(element), value, **mode
            )
        name = ("extsi" if signed else "extui") if widens else "trunci"
        return self.op(f"arith.{name}", kind.like(element), value)

    def widen(self, value: ir.Value, signed: bool = True) -> ir.Value:
        return self.resize(value, "f32" if is_float(Kind.of(value).element) else "i32", signed)

    def reshape(self, value: ir.Value, shape: Shape) -> ir.Value:
        kind = Kind.of(value)
        return (
            value
            if kind.shape == shape
            else self.op("vector.shape_cast", Kind(shape, kind.element), value)
        )

    def broadcast(self, value: ir.Value, shape: Shape) -> ir.Value:
        return self.op("vector.broadcast", Kind(shape, Kind.of(value).element), value)

    def transpose(self, value: ir.Value, order: Sequence[int]) -> ir.Value:
        if list(order) == sorted(order):
            return value
        kind = Kind(tuple(shape_of(value)[dim] for dim in order), Kind.of(value).element)
        return self.op("tpu.transpose", kind, value, permutation=dense_array(order, "i64"))

    def slice(self, value: ir.Value, axis: int, start: int, size: int) -> ir.Value:
        shape = shape_of(value)
        if size == shape[axis]:
            return value
        sizes = (*shape[:axis], size, *shape[axis + 1 :])
        offsets = [start * (dim == axis) for dim in range(len(shape))]
        lists = {
            "offsets": str(offsets),
            "sizes": str(list(sizes)),
            "strides": str([1] * len(shape)),
        }
        return self.op(
            "vector.extract_strided_slice", Kind(sizes, Kind.of(value).element), value, **lists
        )

    def concatenate(self, values: Sequence[ir.Value], axis: int) -> ir.Value:
        if len(values) == 1:
            return values[0]
        shape = list(shape_of(values[0]))
        shape[axis] = sum(shape_of(value)[axis] for value in values)
        return self.op(
            "tpu.concatenate",
            Kind(tuple(shape), Kind.of(values[0]).element),
            *values,
            dimension=f"{axis} : i32",
        )

    def iota(self, shape: Shape, axis: int) -> ir.Value:
        return self.op("tpu.iota", Kind(shape, "i32"), dimensions=dense_array([axis]))

    def reduce(self, kind: str, value: ir.Value, axes: Sequence[int]) -> ir.Value:
        shape = tuple(1 if dim in axes else size for dim, size in enumerate(shape_of(value)))
        attributes = {
            "dimensions": dense_array(axes, "i64"),
            "kind": f"#tpu.reduction_kind<{kind}>",
        }
        return self.op("tpu.reduce", Kind(shape, Kind.of(value).element), value, **attributes)


class Rewriter(OpWriter):
    def __init__(self, op: ir.Operation, target: Target, may_widen: bool) -> None:
        super().__init__(op)
        self.target, self._may_widen = target, may_widen

    def allow_widening(self, element: str) -> None:
        if not self._may_widen:
            raise OpError(
                self.old,
                f"generation {self.target.generation} has no '{self.old.name}' of {element}; "
                "cast the operands to f32, or leave compatibility-mode on",
            )
