"""TRANSITIONAL: use passes/rewrite.py, and legalize.driver.RULES."""

from collections.abc import Sequence

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, without_layouts

RULES: set[str] = set()
PREDICATES = {
    name: number for number, name in enumerate(("eq", "ne", "slt", "sle", "sgt", "sge", "ult"))
}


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
