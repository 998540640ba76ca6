"""A plan: the vreg ops that make one pattern out of its sources."""

from collections.abc import Iterable
from typing import NamedTuple

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

TRANSPOSE = "transpose"
"""A step that takes 16 vregs through the transpose unit, and picks one of the 16 results."""
BLOCK = LANES // SUBLANES
TRANSPOSE_COST = 12
"""For one result vreg. A block costs 32 ops, and usually serves several."""
_SHARED = 0.6
"""The part of a constant's cost that one plan bears, as others are likely to use it too."""


class Replication(NamedTuple):
    """What is known of a source's contents."""

    same_sublanes: bool = False
    same_lanes: bool = False
    same_subelements: int = 0
    """The element width at which each word holds one value repeated, if there is one."""
    is_zero: bool = False


class PlannedOp(NamedTuple):
    name: str
    type: str
    operands: tuple[int, ...]
    attributes: tuple[tuple[str, str], ...]


class Plan:
    """Ops on numbered values. The sources, as vregs of words, come first."""

    def __init__(self, source_count: int, target: Target) -> None:
        self.source_count, self.target, self.result = source_count, target, 0
        self.ops: list[PlannedOp] = []
        self.steps = self.ops  # TRANSITIONAL
        self._numbers: dict[PlannedOp, int] = {}
        self._constants: set[int] = set()

    def op(self, name: str, type: str, *operands: int, **attributes: str) -> int:
        step = PlannedOp(name, type, operands, tuple(attributes.items()))
        if step not in self._numbers:
            self._numbers[step] = self.source_count + len(self.ops)
            self.ops.append(step)
            if self._constants.issuperset(operands):
                self._constants.add(self._numbers[step])
        return self._numbers[step]

    def _needed(self, value: int) -> list[int]:
        seen, pending = set(), [value]
        while pending:
            if (number := pending.pop()) >= self.source_count and number not in seen:
                seen.add(number)
                pending += self.ops[number - self.source_count].operands
        return sorted(seen)

    def cost(self, value: int) -> float:
        total, blocks = 0.0, set()
        for number in self._needed(value):
            name, type, operands, attributes = self.ops[number - self.source_count]
            if name == TRANSPOSE:
                blocks.add(operands)
            else:
                share = _SHARED if number in self._constants else 1
                total += share * self.target.costs.of(name, type, dict(attributes))
        return total + TRANSPOSE_COST * len(blocks)

    def cheapest(self, values: Iterable[int]) -> int:
        return min(values, key=self.cost)

    def giving(self, value: int) -> "Plan":
        """With this result, and without the steps of ways that were not taken."""
        plan, new = Plan(self.source_count, self.target), {n: n for n in range(self.source_count)}
        for number in self._needed(value):
            name, type, operands, attributes = self.ops[number - self.source_count]
            new[number] = plan.op(name, type, *(new[n] for n in operands), **dict(attributes))
        plan.result = new[value]
        return plan


Traits = Replication  # TRANSITIONAL
