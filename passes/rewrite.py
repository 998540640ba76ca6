"""Rewriting ops by rules: sets of rules, the driver that applies them, and a writer of new ops.

A rule takes an op, as its generated class, and a writer that puts new ops ahead of it. It returns
what replaces the op's results, or None to leave the op to the next rule:

    RULES = RuleSet[OpWriter]()

    @RULES.add("arith.negf")
    def negate_by_multiplying(op: arith.NegFOp, w: OpWriter) -> Replacement:
        return w.with_constant("arith.mulf", op.operand, -1.0)

    apply_rules(function, RULES, OpWriter)

The ops that a rule writes go through the rules in turn, so a rule may take just one step.

Neither of MLIR's pattern drivers does this job. `walk_and_apply_patterns` does not visit the ops
that a pattern creates. `apply_patterns_and_fold_greedily` does, but even with folding off it also
erases the unused ops that no pattern matched, and translating a kernel must leave those alone.
test/unit/passes/test_rewrite.py shows both, and fails when MLIR changes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from mosaic_opt.core.ir import AnyOp, Shape, element_type, nested_ops, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith

Replacement = ir.Value | Sequence[ir.Value] | None
"""What a rule gives for an op's results. None declines, and `[]` erases an op without results."""


def integer_type(width: int) -> ir.Type:
    """Returns the signless integer type of that width, in the current context."""
    return ir.IntegerType.get_signless(width)


def vector_type(shape: Sequence[int], element: ir.Type) -> ir.Type:
    return ir.VectorType.get(shape, element)


def type_like(value: ir.Value, element: ir.Type) -> ir.Type:
    """Returns the type of a scalar or vector that is shaped like `value`, of other elements."""
    type = value.type
    return ir.VectorType.get(type.shape, element) if isinstance(type, ir.VectorType) else element


def integer_attribute(number: int, width: int = 64) -> ir.Attribute:
    return ir.IntegerAttr.get(integer_type(width), number)


class OpWriter:
    """Writes ops of the upstream dialects ahead of an old op, at its location.

    The methods work on scalars and vectors alike. One that would change nothing, such as a reshape
    to the shape that a value has, writes no op and returns the value.
    """

    def __init__(self, old: AnyOp) -> None:
        self.old = old.operation
        self.created: list[ir.Operation] = []
        """The ops written so far, in their order."""

    def create(
        self,
        name: str,
        types: Sequence[ir.Type],
        operands: Sequence[ir.Value],
        attributes: Mapping[str, ir.Attribute],
    ) -> ir.Operation:
        """Writes an op with any number of results."""
        op = ir.Operation.create(
            name,
            types,
            operands,
            dict(attributes),
            loc=self.old.location,
            ip=ir.InsertionPoint(self.old),
        )
        self.created.append(op)
        return op

    def op(
        self, name: str, type: ir.Type, /, *operands: ir.Value, **attributes: ir.Attribute
    ) -> ir.Value:
        """Writes an op with one result, and returns that."""
        return self.create(name, [type], operands, attributes).result

    def same(self, name: str, *operands: ir.Value) -> ir.Value:
        """Writes an op whose result has the same type as its last operand."""
        return self.op(name, operands[-1].type, *operands)

    def constant(self, type: ir.Type, number: float) -> ir.Value:
        """Writes a scalar constant, or a vector that has the number everywhere."""
        element = type.element_type if isinstance(type, ir.VectorType) else type
        value: ir.Attribute
        if isinstance(element, ir.FloatType):
            value = ir.FloatAttr.get(element, float(number))
        else:
            value = ir.IntegerAttr.get(element, int(number))
        if isinstance(type, ir.VectorType):
            value = ir.DenseElementsAttr.get_splat(type, value)
        return self.op("arith.constant", type, value=value)

    def with_constant(self, name: str, value: ir.Value, number: float) -> ir.Value:
        """Writes a binary op whose right operand is a constant."""
        return self.same(name, value, self.constant(value.type, number))

    def select(self, condition: ir.Value, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
        return self.same("arith.select", condition, if_true, if_false)

    def compare(self, predicate: str, lhs: ir.Value, rhs: ir.Value | int) -> ir.Value:
        """Compares integers, by a predicate of `arith.cmpi` such as `slt`."""
        if isinstance(rhs, int):
            rhs = self.constant(lhs.type, rhs)
        return self._comparison("arith.cmpi", arith.CmpIPredicate[predicate], lhs, rhs)

    def compare_floats(self, predicate: str, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        """Compares floats, by a predicate of `arith.cmpf` such as `olt`."""
        return self._comparison("arith.cmpf", arith.CmpFPredicate[predicate.upper()], lhs, rhs)

    def _comparison(self, name: str, predicate: int, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        flags = type_like(lhs, integer_type(1))
        return self.op(name, flags, lhs, rhs, predicate=integer_attribute(predicate))

    def is_nan(self, value: ir.Value) -> ir.Value:
        return self.compare_floats("une", value, value)

    def convert(
        self, name: str, value: ir.Value, element: ir.Type, /, **attributes: ir.Attribute
    ) -> ir.Value:
        """Writes an op that changes the type of a value's elements, and keeps its shape."""
        return self.op(name, type_like(value, element), value, **attributes)

    def bitcast(self, value: ir.Value, element: ir.Type) -> ir.Value:
        """Reads the bits of each element as another type of the same width."""
        if element_type(value) == element:
            return value
        return self.convert("arith.bitcast", value, element)

    def resize(self, value: ir.Value, element: ir.Type, *, signed: bool = True) -> ir.Value:
        """Converts between two float types, or between two integer types."""
        source = element_type(value)
        if source == element:
            return value
        sized = ir.IntegerType, ir.FloatType
        if not isinstance(source, sized) or not isinstance(element, sized):
            return self.convert("arith.index_cast", value, element)
        widens = source.width < element.width
        if isinstance(element, ir.FloatType):
            name = "arith.extf" if widens else "arith.truncf"
        elif widens:
            name = "arith.extsi" if signed else "arith.extui"
        else:
            name = "arith.trunci"
        return self.convert(name, value, element)

    def reshape(self, value: ir.Value, shape: Shape) -> ir.Value:
        if shape_of(value) == shape:
            return value
        return self.op("vector.shape_cast", vector_type(shape, element_type(value)), value)

    def broadcast(self, value: ir.Value, shape: Shape) -> ir.Value:
        return self.op("vector.broadcast", vector_type(shape, element_type(value)), value)

    def slice(self, value: ir.Value, axis: int, start: int, size: int) -> ir.Value:
        """Takes `size` positions from `start` along one axis, and the whole of the others."""
        shape = shape_of(value)
        if size == shape[axis]:
            return value
        offsets, sizes = [0] * len(shape), list(shape)
        offsets[axis], sizes[axis] = start, size
        return self.op(
            "vector.extract_strided_slice",
            vector_type(sizes, element_type(value)),
            value,
            offsets=_integer_list(offsets),
            sizes=_integer_list(sizes),
            strides=_integer_list([1] * len(shape)),
        )

    def extract(self, vector: ir.Value, position: Sequence[int]) -> ir.Value:
        """Takes one element of a vector, as a scalar."""
        static = ir.DenseI64ArrayAttr.get(position)
        return self.op("vector.extract", element_type(vector), vector, static_position=static)


def _integer_list(numbers: Sequence[int]) -> ir.Attribute:
    return ir.ArrayAttr.get([integer_attribute(number) for number in numbers])


Writer = TypeVar("Writer", bound=OpWriter, contravariant=True)
Rule = Callable[[Any, Writer], Replacement]
"""A rule's first parameter is the generated class of the ops that it is added for."""
AnyRule = TypeVar("AnyRule", bound=Callable[..., Replacement])


class RuleSet(Generic[Writer]):
    """The rules for each op name. An op's rules are tried in the order in which they were added.

    `RuleSet(first, second)` has the rules of both sets, those of `first` first. Iterating over a
    set gives the names of the ops that have a rule.
    """

    def __init__(self, *parts: "RuleSet[Writer]") -> None:
        self._rules: dict[str, list[Rule[Writer]]] = {}
        for part in parts:
            for name in part:
                for rule in part._rules[name]:
                    self.add(name)(rule)

    def add(self, *names: str) -> Callable[[AnyRule], AnyRule]:
        """Returns a decorator that adds a rule for these ops. Adding it twice is a `ValueError`."""

        def register(rule: AnyRule) -> AnyRule:
            for name in names:
                rules = self._rules.setdefault(name, [])
                if rule in rules:
                    raise ValueError(f"'{name}' has the rule {rule!r} already")
                rules.append(rule)
            return rule

        return register

    def __contains__(self, name: str) -> bool:
        return name in self._rules

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def replacement(self, op: ir.Operation, writer: Writer) -> Sequence[ir.Value] | None:
        """Returns what the first rule that accepts the op gives for its results."""
        view = op.opview
        for rule in self._rules[op.name]:
            if (new := rule(view, writer)) is not None:
                return [new] if isinstance(new, ir.Value) else new
        return None


def apply_rules(
    root: ir.Operation,
    rules: RuleSet[Writer],
    make_writer: Callable[[ir.Operation], Writer | None],
) -> None:
    """Rewrites the ops inside `root`, in program order, until no rule accepts any of them.

    `make_writer` is called for each op that has rules, and exempts the op by returning None.
    A rule must write nothing before it declines, and must not replace an op that has regions.
    """
    pending = nested_ops(root)[::-1]
    while pending:
        op = pending.pop()
        if op.name not in rules or (writer := make_writer(op)) is None:
            continue
        if (values := rules.replacement(op, writer)) is None:
            continue
        for result, value in zip(op.results, values, strict=True):
            result.replace_all_uses_with(value)
        op.erase()
        pending += reversed(writer.created)
