"""A serialized op, in the form that the rules of a `Format` edit."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeVar

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import SEGMENTS
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework.envelope import Envelope

AttributeT = TypeVar("AttributeT", bound=ir.Attribute)


class Route(NamedTuple):
    """The wire versions that a module comes from and goes to."""

    source: int
    target: int
    released_only: bool = False
    """Whether the reader is a release of JAX, so that forms which only we read are refused."""


def i32(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(32), value)


def i64(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def i32_array(values: Sequence[int]) -> ir.Attribute:
    return ir.DenseI32ArrayAttr.get(values)


def boolean(value: bool) -> ir.Attribute:
    return ir.BoolAttr.get(value)


class SerializedOp:
    """A draft of one op inside an envelope. `Format.edit` makes one.

    Rules change `name`, `operands`, `attributes` and `result_types` freely, and `commit` then puts
    one new op in the place of `original`. Names are given without the envelope's prefix.

    The op has met no verifier, so every accessor checks what it finds, and raises `OpError`.
    """

    def __init__(
        self, op: ir.Operation, route: Route, envelope: Envelope, helper_ops: Collection[str]
    ) -> None:
        self.original = op
        self.route = route
        self._prefix = envelope.prefix
        self._helper_ops = helper_ops
        self._original_name = envelope.plain_name(op)
        self.name = self._original_name
        self.operands = list(op.operands)
        self.attributes: dict[str, ir.Attribute] = dict(op.attributes.items())
        self.result_types = list(op.results.types)
        self.converts_result: str | None = None
        """The name of an op that turns the new result into what the old one's users expect."""
        self.replacement: ir.Value | None = None
        """A value that takes the place of the result, so that no new op is made."""

    def error(self, message: str) -> OpError:
        """Returns an error at this op. The message follows the name that the user knows it by."""
        return OpError(self.original, f"'{self._original_name}' {message}")

    def malformed(self, expected: str) -> OpError:
        """Returns the error for an op that lacks something, such as "one vector result"."""
        return self.error(f"is malformed: at version {self.route.source} it must have {expected}")

    def __contains__(self, key: str) -> bool:
        return key in self.attributes

    def __setitem__(self, key: str, value: ir.Attribute) -> None:
        self.attributes[key] = value

    def pop(self, key: str, kind: type[AttributeT]) -> AttributeT:
        """Removes and returns an attribute, which must be there and be of that class."""
        value = self.attributes.pop(key, None)
        if not isinstance(value, kind):
            raise self.malformed(f"the {kind.__name__} '{key}'")
        return value

    def pop_int(self, key: str) -> int:
        """Removes an `i32` or `si32` attribute, and returns its number."""
        value = self.pop(key, ir.IntegerAttr)
        type = value.type
        if not isinstance(type, ir.IntegerType) or type.width != 32 or type.is_unsigned:
            raise self.malformed(f"a 32-bit '{key}'")
        return value.value

    def pop_flag(self, key: str) -> bool:
        """Removes a flag that is false by default, and returns it."""
        return key in self and self.pop(key, ir.BoolAttr).value

    def vector_operand(self) -> ir.VectorType:
        """Returns the type of the first operand, which must be a vector."""
        if not self.operands or not isinstance(self.operands[0].type, ir.VectorType):
            raise self.malformed("a vector as its first operand")
        return self.operands[0].type

    def vector_result(self) -> ir.VectorType:
        """Returns the type of the only result, which must be a vector."""
        if len(self.result_types) != 1 or not isinstance(self.result_types[0], ir.VectorType):
            raise self.malformed("one vector result")
        return self.result_types[0]

    def producer(self, value: ir.Value, name: str) -> ir.Operation | None:
        """Returns the op that defines `value`, if that is a serialized op of this name."""
        if isinstance(value, ir.OpResult) and value.owner.operation.name == self._prefix + name:
            return value.owner.operation
        return None

    def segment_count(self) -> int:
        """Returns how many groups of operands the op says it has, or 0 if it does not say."""
        sizes = self.attributes.get(SEGMENTS)
        return len(sizes) if isinstance(sizes, ir.DenseI32ArrayAttr) else 0

    def segments(self, count: int) -> list[list[ir.Value]]:
        """Returns the operands, in the `count` groups that the op must have."""
        sizes = self.attributes.get(SEGMENTS)
        if not isinstance(sizes, ir.DenseI32ArrayAttr) or len(sizes) != count:
            raise self.malformed(f"{count} operand segments")
        if min(sizes) < 0 or sum(sizes) != len(self.operands):
            raise self.malformed(f"segments that add up to its {len(self.operands)} operands")
        remaining = iter(self.operands)
        return [[next(remaining) for _ in range(size)] for size in sizes]

    def set_segments(self, *groups: list[ir.Value]) -> None:
        """Makes these groups the operands, and records their sizes."""
        self.operands = [value for group in groups for value in group]
        self[SEGMENTS] = i32_array([len(group) for group in groups])

    def add_segments(self, *choices: Sequence[int]) -> None:
        """Gives the op the first of these lists of segment sizes that adds up to its operands."""
        for sizes in choices:
            if sum(sizes) == len(self.operands):
                self[SEGMENTS] = i32_array(sizes)
                return
        counts = " or ".join(str(sum(sizes)) for sizes in choices)
        raise self.malformed(f"{counts} operands")

    def emit(
        self, name: str, type: ir.Type, *operands: ir.Value, **attributes: ir.Attribute
    ) -> ir.Value:
        """Adds an op before this one, and returns its result. No rule runs on it."""
        return self._create(name, [type], operands, attributes).result

    def constant(self, value: int) -> ir.Value:
        """Adds an `i32` constant before this op."""
        return self.emit("arith.constant", ir.IntegerType.get_signless(32), value=i32(value))

    def commit(self) -> None:
        """Replaces the original op by what the rules have made of it."""
        old = self.original
        if self._differs_only_in_attributes():
            for key in list(old.attributes.keys()):
                if key not in self.attributes:
                    del old.attributes[key]
            for key, attribute in self.attributes.items():
                old.attributes[key] = attribute
            return
        if old.regions or old.successors:
            raise self.malformed("no regions or successors")
        if self.replacement is not None:
            results = [self.replacement]
        else:
            new = self._create(self.name, self.result_types, self.operands, self.attributes)
            results = list(new.results)
        if self.converts_result:
            results = [self.emit(self.converts_result, old.result.type, *results)]
        for before, after in zip(
            old.results, results, strict=False
        ):  # A rule may drop unused ones.
            before.replace_all_uses_with(after)
        dropped = {value for value in old.operands if value not in self.operands}
        old.erase()
        for value in dropped:
            self._erase_unused_helper(value)

    def _differs_only_in_attributes(self) -> bool:
        old = self.original
        is_replaced = self.replacement is not None or self.converts_result is not None
        return (
            not is_replaced
            and self.name == self._original_name
            and self.operands == list(old.operands)
            and self.result_types == list(old.results.types)
        )

    def _erase_unused_helper(self, value: ir.Value) -> None:
        """Erases the op that defines `value`, if it is a helper op that nothing uses any more."""
        for name in self._helper_ops:
            helper = self.producer(value, name)
            if helper is not None and next(iter(value.uses), None) is None:
                helper.erase()
                return

    def _create(
        self,
        name: str,
        types: list[ir.Type],
        operands: Sequence[ir.Value],
        attributes: dict[str, ir.Attribute],
    ) -> ir.Operation:
        return ir.Operation.create(
            self._prefix + name,
            results=types,
            operands=operands,
            attributes=attributes,
            loc=self.original.location,
            ip=ir.InsertionPoint(self.original),
        )
