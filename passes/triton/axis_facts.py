"""What is known of integers and pointers along each dimension. All three facts are powers of two.

Cut a dimension into aligned runs. With a *contiguity* of c, each run of c counts up by one. With a
*constancy* of k, each run of k has one value. The *divisibility* divides the first value of each
run of c. For pointers, contiguity counts elements, and divisibility bytes.

    r        0 1 2 3 4 5 6 7      contiguity 8    divisibility 2^30    constancy 1
    r + 4    4 5 6 7 8 9 10 11               8                 4                 1
    r % 4    0 1 2 3 0 1 2 3                 4                 4                 1
    r / 4    0 0 0 0 1 1 1 1                 1                 1                 4

Arithmetic of 32 bits or more is taken not to overflow, as holds for any index that is in bounds.
A value that a loop carries starts with the facts of its first value, and loses some in each round,
until none changes.
"""

from collections.abc import Callable
from math import gcd
from typing import NamedTuple

from mosaic_opt.core.ir import (
    constant_bits,
    definition,
    element_type,
    entries_of,
    nested_ops,
    shape_of,
)
from mosaic_opt.dialects.triton.encodings import element_bytes
from mosaic_opt.dialects.triton.flow import ValueFlow
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf, tt

ZERO = 1 << 30
"""The divisibility of 0, and the most that is ever claimed."""


class Axis(NamedTuple):
    """The facts along one dimension."""

    contiguity: int = 1
    divisibility: int = 1
    constancy: int = 1


class Facts(NamedTuple):
    """The facts of a tensor. A scalar has one axis, of size 1."""

    axes: tuple[Axis, ...]
    step: int = 1
    """What counting up by one adds: the bytes of a pointer's element."""
    is_natural: bool = False
    """Whether no element is negative."""
    constant: int | None = None
    """The number that every element is, if that is known."""

    def divisor(self, dim: int, run: int = 1) -> int:
        """Returns what divides the first value of each run of some length."""
        axis = self.axes[dim]
        return (
            axis.divisibility if run >= axis.contiguity else gcd(axis.divisibility, run * self.step)
        )

    @property
    def common_divisor(self) -> int:
        return max(map(self.divisor, range(len(self.axes))))

    def aligned_run(self, dim: int) -> int:
        """Returns a length whose runs count up from a multiple of it."""
        return gcd(self.axes[dim].contiguity, self.axes[dim].divisibility)


def meet(*all_facts: Facts) -> Facts:
    """Returns what holds for a value that may be any of these."""
    axes = []
    for dim, own in enumerate(zip(*(facts.axes for facts in all_facts), strict=True)):
        run = gcd(*(axis.contiguity for axis in own))
        divisibility = gcd(*(facts.divisor(dim, run) for facts in all_facts))
        axes.append(Axis(run, divisibility, gcd(*(axis.constancy for axis in own))))
    first, constants = all_facts[0], {facts.constant for facts in all_facts}
    is_natural = all(facts.is_natural for facts in all_facts)
    return Facts(
        tuple(axes), first.step, is_natural, first.constant if len(constants) == 1 else None
    )


def _shape(value: ir.Value) -> tuple[int, ...]:
    return shape_of(value) or (1,)


def _step(value: ir.Value) -> int:
    element = element_type(value)
    return element_bytes(element.pointee) if isinstance(element, tt.PointerType) else 1


def _unknown(value: ir.Value, divisibility: int = 1) -> Facts:
    return Facts((Axis(1, gcd(divisibility, ZERO), 1),) * len(_shape(value)), _step(value))


def _uniform(value: ir.Value, scalar: Facts) -> Facts:
    return scalar._replace(
        axes=tuple(Axis(1, scalar.common_divisor, size) for size in _shape(value))
    )


Rule = Callable[..., Facts]
"""Takes an op and the facts of its operands."""
_RULES: dict[str, Rule] = {}


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _each_axis(
    op: ir.OpView,
    operands: tuple[Facts, ...],
    find: Callable[[int], Axis],
    is_natural: bool = False,
) -> Facts:
    """An elementwise op is constant wherever all its operands are, besides what `find` says."""
    axes, shape = [], _shape(op.results[0])
    for dim, size in enumerate(shape):
        own = find(dim)
        tensors = (x for x, value in zip(operands, op.operands, strict=False) if shape_of(value))
        constancy = max(own.constancy, gcd(size, *(facts.axes[dim].constancy for facts in tensors)))
        axes.append(Axis(own.contiguity, gcd(own.divisibility, ZERO), constancy))
    return Facts(tuple(axes), _step(op.results[0]), is_natural)


def _elementwise(op: ir.OpView, *operands: Facts) -> Facts:
    return _each_axis(op, operands, lambda dim: Axis())


@_rule("arith.constant")
def _constant(op: arith.ConstantOp) -> Facts:
    words, element = constant_bits(op.attributes["value"]), element_type(op.result)
    if len(words) != 1:
        return _unknown(op.result)
    if not isinstance(element, ir.IntegerType):
        return _uniform(op.result, Facts((Axis(),)))
    is_natural = not words[0] >> element.width - 1
    scalar = Facts((Axis(1, gcd(words[0], ZERO)),), 1, is_natural, words[0] if is_natural else None)
    return _uniform(op.result, scalar)


@_rule("tt.make_range")
def _range(op: tt.MakeRangeOp) -> Facts:
    start = op.start.value
    return Facts((Axis(op.end.value - start, gcd(start, ZERO)),), is_natural=start >= 0)


@_rule("tt.get_program_id", "tt.get_num_programs")
def _of_grid(op: ir.OpView) -> Facts:
    return Facts((Axis(),), is_natural=True)


@_rule("tt.splat", "tt.unsplat")
def _splat(op: ir.OpView, source: Facts) -> Facts:
    return _uniform(op.result, source)


@_rule("tt.expand_dims")
def _expand(op: tt.ExpandDimsOp, source: Facts) -> Facts:
    at = op.axis.value
    axes = (*source.axes[:at], Axis(1, source.common_divisor), *source.axes[at:])
    return source._replace(axes=axes[: len(_shape(op.result))])


@_rule("tt.broadcast")
def _broadcast(op: tt.BroadcastOp, source: Facts) -> Facts:
    sizes = zip(source.axes, _shape(op.src), _shape(op.result), strict=True)
    return source._replace(
        axes=tuple(x if old == new else x._replace(constancy=new) for x, old, new in sizes)
    )


@_rule("tt.trans")
def _transpose(op: tt.TransOp, source: Facts) -> Facts:
    return source._replace(axes=tuple(source.axes[dim] for dim in op.order) or source.axes)


@_rule("tt.reshape")
def _reshape(op: tt.ReshapeOp, source: Facts) -> Facts:
    """Runs along the last dimension that has several elements stay runs along the new one."""
    shape, axes = _shape(op.result), list(_unknown(op.result, source.common_divisor).axes)
    old, new = (
        max((n for n, size in enumerate(x) if size > 1), default=0) for x in (_shape(op.src), shape)
    )
    if not op.allow_reorder:
        run = min(source.axes[old].contiguity, shape[new])
        axes[new] = Axis(run, source.divisor(old, run), min(source.axes[old].constancy, shape[new]))
    return source._replace(axes=tuple(axes))


@_rule("ttg.convert_layout")
def _same(op: ir.OpView, source: Facts) -> Facts:
    return source


def _runs_of(source: Facts, runs: list[int]) -> Facts:
    """Returns the same facts, with shorter contiguous runs."""
    pairs = enumerate(zip(source.axes, runs, strict=True))
    return source._replace(
        axes=tuple(Axis(run, source.divisor(dim, run), x.constancy) for dim, (x, run) in pairs)
    )


def _without_wrapping(source: Facts, limit: int = ZERO) -> Facts:
    """A run that starts at a multiple of its length crosses no larger power of two."""
    return _runs_of(
        source, [gcd(source.aligned_run(dim), limit) for dim in range(len(source.axes))]
    )


@_rule("arith.extsi", "arith.extui")
def _extend(op: ir.OpView, source: Facts) -> Facts:
    if source.is_natural or isinstance(op, arith.ExtSIOp):
        return source
    return _without_wrapping(source)._replace(is_natural=True)


@_rule("arith.trunci")
def _truncate(op: ir.OpView, source: Facts) -> Facts:
    return source._replace(is_natural=False, constant=None)


@_rule("tt.bitcast", "tt.int_to_ptr", "tt.ptr_to_int")
def _cast(op: ir.OpView, source: Facts) -> Facts:
    step = _step(op.result)
    if not isinstance(element_type(op.operands[0]), ir.IntegerType | tt.PointerType):
        return _elementwise(op, source)
    same = source if step == source.step else _runs_of(source, [1] * len(source.axes))
    return Facts(same.axes, step)


@_rule("arith.addi", "arith.subi", "tt.addptr")
def _add(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    adds = not isinstance(op, arith.SubIOp)

    def find(dim: int) -> Axis:
        a, b = lhs.axes[dim], rhs.axes[dim]
        run = max(gcd(a.contiguity, b.constancy), gcd(a.constancy, b.contiguity) if adds else 1)
        return Axis(run, gcd(lhs.divisor(dim, run), rhs.divisor(dim, run) * lhs.step))

    return _each_axis(op, (lhs, rhs), find, adds and lhs.is_natural and rhs.is_natural)


@_rule("arith.muli", "arith.shli")
def _multiply(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    if isinstance(op, arith.ShLIOp):
        factor = 1 << min(rhs.constant or 0, 30)
        return _each_axis(
            op, (lhs, rhs), lambda dim: Axis(1, lhs.divisor(dim) * factor), lhs.is_natural
        )
    if 1 in (lhs.constant, rhs.constant):
        return lhs if rhs.constant == 1 else rhs
    is_natural = lhs.is_natural and rhs.is_natural
    return _each_axis(
        op, (lhs, rhs), lambda dim: Axis(1, lhs.divisor(dim) * rhs.divisor(dim)), is_natural
    )


def _run_within_multiples(lhs: Facts, rhs: Facts, dim: int) -> int:
    """Returns a length whose runs of `lhs` lie between two multiples of one value of `rhs`."""
    return gcd(lhs.aligned_run(dim), rhs.axes[dim].constancy, rhs.divisor(dim))


@_rule("arith.divsi", "arith.divui")
def _divide(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    """A signed division rounds a negative number up, so that its runs start one later."""
    rounds_down = lhs.is_natural or isinstance(op, arith.DivUIOp)

    def find(dim: int) -> Axis:
        is_exact = rhs.constant and lhs.divisor(dim) % rhs.constant == 0
        divisibility = lhs.divisor(dim) // (rhs.constant or 1) if is_exact else 1
        return Axis(1, divisibility, _run_within_multiples(lhs, rhs, dim) if rounds_down else 1)

    return (
        lhs
        if rhs.constant == 1
        else _each_axis(op, (lhs, rhs), find, lhs.is_natural and rhs.is_natural)
    )


@_rule("arith.remsi", "arith.remui")
def _remainder(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    rounds_down = lhs.is_natural or isinstance(op, arith.RemUIOp)

    def find(dim: int) -> Axis:
        run = _run_within_multiples(lhs, rhs, dim) if rounds_down else 1
        return Axis(run, gcd(lhs.divisor(dim, run), rhs.divisor(dim)))

    return _each_axis(op, (lhs, rhs), find, lhs.is_natural)


@_rule("arith.shrsi", "arith.shrui")
def _shift_right(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    if rhs.constant is None:
        return _elementwise(op, lhs, rhs)
    factor = 1 << min(rhs.constant, 30)

    def find(dim: int) -> Axis:
        return Axis(1, max(lhs.divisor(dim) // factor, 1), gcd(lhs.aligned_run(dim), factor))

    return _each_axis(op, (lhs, rhs), find, lhs.is_natural)


@_rule("arith.andi")
def _mask(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    """A constant's low ones keep a run as it is, and its low zeros make one constant."""
    value, mask = (rhs, lhs.constant) if rhs.constant is None else (lhs, rhs.constant)

    def find(dim: int) -> Axis:
        if mask is None:
            return Axis(1, max(lhs.divisor(dim), rhs.divisor(dim)))
        run, zeros = gcd(value.aligned_run(dim), mask + 1), gcd(mask, ZERO)
        return Axis(run, max(value.divisor(dim, run), zeros), gcd(value.aligned_run(dim), zeros))

    return _each_axis(op, (lhs, rhs), find, lhs.is_natural or rhs.is_natural)


@_rule("arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui")
def _extreme(op: ir.OpView, lhs: Facts, rhs: Facts) -> Facts:
    """Two runs that both count up never cross."""
    both = meet(lhs, rhs)
    if isinstance(op, arith.MaxSIOp):
        return both._replace(is_natural=lhs.is_natural or rhs.is_natural)
    return both if both.is_natural or isinstance(op, arith.MinSIOp) else _without_wrapping(both)


@_rule("arith.cmpi")
def _compare(op: arith.CmpIOp, lhs: Facts, rhs: Facts) -> Facts:
    """`r < n` changes at n, which starts a run. `r <= n` changes one later, inside it."""
    relation = arith.CmpIPredicate(op.predicate.value).name[1:]
    sides = {"lt": (lhs, rhs), "ge": (lhs, rhs), "gt": (rhs, lhs), "le": (rhs, lhs)}.get(relation)
    return _each_axis(
        op, (lhs, rhs), lambda dim: Axis(1, 1, _run_within_multiples(*sides, dim) if sides else 1)
    )


@_rule("arith.select")
def _select(op: arith.SelectOp, condition: Facts, chosen: Facts, other: Facts) -> Facts:
    both = meet(chosen, other)
    if not shape_of(op.condition):
        return both
    spans = [axis.constancy for axis in condition.axes]
    both = _runs_of(
        both, [gcd(x.contiguity, span) for x, span in zip(both.axes, spans, strict=True)]
    )
    axes = (
        x._replace(constancy=gcd(x.constancy, span))
        for x, span in zip(both.axes, spans, strict=True)
    )
    return both._replace(axes=tuple(axes))


def _hint(attribute: ir.Attribute | None, rank: int) -> list[int] | None:
    numbers = [gcd(n, ZERO) for n in constant_bits(attribute)] if attribute is not None else []
    numbers = numbers * rank if len(numbers) == 1 else numbers
    return numbers if len(numbers) == rank else None


def _with_hints(
    facts: Facts, value: ir.Value, hints: Callable[[str], ir.Attribute | None]
) -> Facts:
    """Takes in the user's promises. A divisibility is of runs, so it needs those to be known."""
    shape = _shape(value)
    runs, divisors, spans = (_hint(hints(f"tt.{name}"), len(shape)) for name in Axis._fields)
    axes = []
    for dim, axis in enumerate(facts.axes):
        if runs:
            run = min(runs[dim], shape[dim])
            axis = Axis(run, facts.divisor(dim, run), axis.constancy)
        if divisors and (
            runs or axis.contiguity * facts.step >= divisors[dim] or axis.constancy == shape[dim]
        ):
            axis = axis._replace(divisibility=max(axis.divisibility, divisors[dim]))
        if spans:
            axis = axis._replace(constancy=max(axis.constancy, min(spans[dim], shape[dim])))
        axes.append(axis)
    return facts._replace(axes=tuple(axes))


class AxisAnalysis:
    """The facts of every value of a module."""

    def __init__(self, module: ir.Operation) -> None:
        self._flow = ValueFlow(module)
        self._facts: dict[ir.Value, Facts] = {}
        values = []
        for op in nested_ops(module):
            blocks = (block for region in op.regions for block in region.blocks)
            values += [*(x for block in blocks for x in block.arguments), *op.results]
        is_changing = True
        while is_changing:
            is_changing = False
            for value in values:
                if (facts := self._derive(value)) is not None:
                    old = self._facts.get(value)
                    self._facts[value] = (
                        facts if old in (None, facts) else meet(old or facts, facts)
                    )
                    is_changing |= self._facts[value] != old

    def of(self, value: ir.Value) -> Facts:
        return self._facts.get(value) or _unknown(value)

    def _derive(self, value: ir.Value) -> Facts | None:
        """Returns None while nothing is known of what the value comes from."""
        if value in self._flow.incoming:
            known = [self._facts[x] for x in self._flow.incoming[value] if x in self._facts]
            return meet(*known) if known else None
        op = definition(value)
        if op is None:
            return self._of_argument(ir.BlockArgument(value))
        name = op.operation.name
        is_elementwise = name.startswith(("arith.", "math.")) or (
            isinstance(op, tt.LoadOp) and not op.isVolatile.value
        )
        rule = _RULES.get(name, _elementwise if is_elementwise else None)
        if rule is None:
            return _with_hints(_unknown(value), value, op.attributes.get)
        if not all(operand in self._facts for operand in op.operands):
            return None
        facts = rule(op, *(self._facts[operand] for operand in op.operands))
        element = element_type(value)
        if isinstance(element, ir.IntegerType) and element.width < 32 and name != "arith.constant":
            facts = _without_wrapping(facts, 1 << element.width - 1)._replace(is_natural=False)
        return _with_hints(facts, value, op.attributes.get)

    def _of_argument(self, argument: ir.BlockArgument) -> Facts | None:
        owner = argument.owner.owner
        if isinstance(owner, scf.ForOp):
            start, step = self._facts.get(owner.lowerBound), self._facts.get(owner.step)
            return (
                meet(start, step._replace(constant=-1, is_natural=True)) if start and step else None
            )
        lists = owner.attributes.get("arg_attrs")
        if not isinstance(lists, ir.ArrayAttr):
            return _unknown(argument)
        hints = entries_of(lists[argument.arg_number])
        return _with_hints(_unknown(argument), argument, hints.get)
