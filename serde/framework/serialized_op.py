"""A serialized op, in the form that the rules of serde edit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework.envelope import PREFIX

SEGMENTS = "operandSegmentSizes"
A = TypeVar("A", bound=ir.Attribute)


@dataclass(frozen=True)
class Route:
    """Where a module comes from and goes to."""

    source: int
    target: int
    released_only: bool = False


def i32(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(32), value)


def i64(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def i32_array(values: Sequence[int]) -> ir.Attribute:
    return ir.DenseI32ArrayAttr.get(values)


def boolean(value: bool) -> ir.Attribute:
    return ir.BoolAttr.get(value)


def producer(value: ir.Value, name: str) -> ir.Operation | None:
    """The op that defines `value`, if it is a serialized `name`."""
    if isinstance(value, ir.OpResult) and value.owner.operation.name == PREFIX + name:
        return value.owner.operation
    return None


class SerializedOp:
    """Rules change these fields freely; `commit` then puts one new op in the old one's place.

    The op has met no verifier, so every accessor checks what it finds.
    """

    def __init__(self, op: ir.Operation, route: Route) -> None:
        self.original, self.route = op, route
        self.name = self._first_name = op.name.removeprefix(PREFIX)
        self.operands = list(op.operands)
        self.attributes: dict[str, ir.Attribute] = dict(op.attributes.items())
        self.result_types = list(op.results.types)
        self.converts_result: str | None = None
        """An op that turns the new result into what the old one's users expect."""
        self.replacement: ir.Value | None = None
        """A value that makes the op unnecessary."""

    def error(self, message: str) -> OpError:
        return OpError(self.original, f"'{self._first_name}' {message}")

    def malformed(self, expected: str) -> OpError:
        return self.error(f"is malformed: at version {self.route.source} it must have {expected}")

    def __contains__(self, key: str) -> bool:
        return key in self.attributes

    def __setitem__(self, key: str, value: ir.Attribute) -> None:
        self.attributes[key] = value

    def pop(self, key: str, kind: type[A]) -> A:
        value = self.attributes.pop(key, None)
        if not isinstance(value, kind):
            raise self.malformed(f"the {kind.__name__} '{key}'")
        return value

    def pop_int(self, key: str) -> int:
        value = self.pop(key, ir.IntegerAttr)
        if str(value.type) not in ("i32", "si32"):
            raise self.malformed(f"a 32-bit '{key}'")
        return value.value

    def pop_flag(self, key: str) -> bool:
        """Removes a flag that is false by default."""
        return key in self and self.pop(key, ir.BoolAttr).value

    def vector_operand(self) -> ir.VectorType:
        if not self.operands or not isinstance(self.operands[0].type, ir.VectorType):
            raise self.malformed("a vector as its first operand")
        return self.operands[0].type

    def vector_result(self) -> ir.VectorType:
        if len(self.result_types) != 1 or not isinstance(self.result_types[0], ir.VectorType):
            raise self.malformed("one vector result")
        return self.result_types[0]

    def segment_count(self) -> int:
        sizes = self.attributes.get(SEGMENTS)
        return len(sizes) if isinstance(sizes, ir.DenseI32ArrayAttr) else 0

    def segments(self, count: int) -> list[list[ir.Value]]:
        """The operands, in the `count` groups that the op must have."""
        sizes = self.attributes.get(SEGMENTS)
        if not isinstance(sizes, ir.DenseI32ArrayAttr) or len(sizes) != count:
            raise self.malformed(f"{count} operand segments")
        if min(sizes) < 0 or sum(sizes) != len(self.operands):
            raise self.malformed(f"segments that add up to its {len(self.operands)} operands")
        remaining = iter(self.operands)
        return [[next(remaining) for _ in range(size)] for size in sizes]

    def set_segments(self, *groups: list[ir.Value]) -> None:
        self.operands = [value for group in groups for value in group]
        self[SEGMENTS] = i32_array([len(group) for group in groups])

    def add_segments(self, *by_operand_count: Sequence[int]) -> None:
        """Gives the op whichever of these segment sizes fits its operands."""
        for sizes in by_operand_count:
            if sum(sizes) == len(self.operands):
                self[SEGMENTS] = i32_array(sizes)
                return
        counts = " or ".join(str(sum(sizes)) for sizes in by_operand_count)
        raise self.malformed(f"{counts} operands")

    def emit(
        self, name: str, type: ir.Type, *operands: ir.Value, **attributes: ir.Attribute
    ) -> ir.Value:
        """Adds an op before this one. No rule runs on it."""
        return self._create(name, [type], operands, attributes).result

    def constant(self, value: int) -> ir.Value:
        return self.emit("arith.constant", ir.IntegerType.get_signless(32), value=i32(value))

    def commit(self) -> None:
        old = self.original
        if old.regions or old.successors:
            raise self.malformed("no regions or successors")
        if self.replacement is not None:
            results = [self.replacement]
        else:
            new = self._create(self.name, self.result_types, self.operands, self.attributes)
            results = list(new.results)
        if self.converts_result:
            results = [self.emit(self.converts_result, old.result.type, *results)]
        for before, after in zip(old.results, results, strict=True):
            before.replace_all_uses_with(after)
        dropped = {value for value in old.operands if value not in self.operands}
        old.erase()
        for value in dropped:
            _discard_helper(value)

    def _create(
        self,
        name: str,
        types: list[ir.Type],
        operands: Sequence[ir.Value],
        attributes: dict[str, ir.Attribute],
    ) -> ir.Operation:
        at = ir.InsertionPoint(self.original)
        location = self.original.location
        return ir.Operation.create(PREFIX + name, types, operands, attributes, loc=location, ip=at)


def _discard_helper(value: ir.Value) -> None:
    """Erases an op that served only to spell a signal's target, once nothing uses it."""
    helper = producer(value, "memref.memory_space_cast") or producer(value, "tpu.core_id")
    if helper is not None and next(iter(value.uses), None) is None:
        helper.erase()
