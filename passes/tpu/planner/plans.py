"""A plan: the vreg ops that make one pattern out of its sources."""

from collections.abc import Iterable
from typing import NamedTuple

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.planner.vreg_ops import Attributes

VREGS_PER_SQUARE = LANES // SUBLANES
"""The transpose unit takes a square of 128x128 words, which is 16 vregs on top of each other."""
TRANSPOSE = "transpose"
"""The one op of a plan that is no op of the IR.

It transposes the square that its 16 operands make, and gives the result vreg whose number is its
one attribute, `pick`.
"""
TRANSPOSE_COST = 12
"""What one plan pays for a square. That is 32 ops, but it usually serves several result vregs."""
_CONSTANT_SHARE = 0.6
"""The part of a constant's cost that one plan pays, as other plans are likely to use it too."""


class Replication(NamedTuple):
    """The ways in which a source vreg is known to repeat itself.

    Where it does, the planner takes the copy that is nearest, which often saves the move.
    """

    same_sublanes: bool = False
    """Whether all its sublanes are equal."""
    same_lanes: bool = False
    """Whether all its lanes are equal."""
    same_subelements: int = 0
    """The element width at which each word is one value repeated, or 0 if there is none."""
    is_zero: bool = False
    """Whether all its bits are 0."""


class PlannedOp(NamedTuple):
    """One op of a plan. Its operands are the numbers of earlier values of that plan."""

    name: str
    type: str
    operands: tuple[int, ...]
    attributes: Attributes


class Plan:
    """A straight-line program of pure vreg ops on numbered values.

    The first `source_count` values are the sources, as vregs of words. Value `source_count + i` is
    the result of `ops[i]`. Equal ops are there once.

    While it is being made, a plan holds all the alternatives that were tried. `cheapest` chooses
    between them, and `extract` leaves only the chosen one, as a plan that no longer changes.
    """

    def __init__(self, source_count: int, target: Target) -> None:
        self.source_count = source_count
        self.target = target
        self.ops: list[PlannedOp] = []
        self.result = 0
        """The value that is the pattern's vreg."""
        self._values: dict[PlannedOp, int] = {}
        self._constants: set[int] = set()
        """The values that depend on no source."""

    def op(self, name: str, type: str, *operands: int, **attributes: str) -> int:
        """Adds an op, unless an equal one is there, and returns the number of its result."""
        op = PlannedOp(name, type, operands, tuple(attributes.items()))
        value = self._values.get(op)
        if value is None:
            value = self._values[op] = self.source_count + len(self.ops)
            self.ops.append(op)
            if self._constants.issuperset(operands):
                self._constants.add(value)
        return value

    def cost(self, value: int) -> float:
        """Returns the cost of all the ops that a value needs."""
        total = 0.0
        squares = set()
        for needed in self._needed_by(value):
            op = self.ops[needed - self.source_count]
            if op.name == TRANSPOSE:
                squares.add(op.operands)
            else:
                share = _CONSTANT_SHARE if needed in self._constants else 1
                total += share * self.target.costs.of(op.name, op.type, dict(op.attributes))
        return total + TRANSPOSE_COST * len(squares)

    def cheapest(self, values: Iterable[int]) -> int:
        """Returns the first of the values that cost least."""
        return min(values, key=self.cost)

    def extract(self, result: int) -> "Plan":
        """Returns a new plan that has this result, and only the ops that it needs."""
        plan = Plan(self.source_count, self.target)
        renumbered = {source: source for source in range(self.source_count)}
        for value in self._needed_by(result):
            op = self.ops[value - self.source_count]
            operands = [renumbered[operand] for operand in op.operands]
            renumbered[value] = plan.op(op.name, op.type, *operands, **dict(op.attributes))
        plan.result = renumbered[result]
        return plan

    def __str__(self) -> str:
        lines = []
        for value, op in enumerate(self.ops, self.source_count):
            operands = ", ".join(f"%{operand}" for operand in op.operands)
            attributes = ", ".join(f"{name} = {text}" for name, text in op.attributes)
            lines.append(f"%{value} = {op.name}({operands}) {attributes}".rstrip())
        return "\n".join([*lines, f"return %{self.result}"])

    def _needed_by(self, result: int) -> list[int]:
        """Returns the values of the ops that `result` depends on, its own included, in order."""
        needed, pending = set(), [result]
        while pending:
            value = pending.pop()
            if value >= self.source_count and value not in needed:
                needed.add(value)
                pending += self.ops[value - self.source_count].operands
        return sorted(needed)
