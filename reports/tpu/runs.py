"""How often each block of a kernel runs: in one grid step by its text, or in a whole call."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.ir import constant_integer, definition, is_vector, nested_ops, shape_of
from mosaic_opt.core.signature import Role
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import memref, scf, tpu
from mosaic_opt.passes.tpu.queries import trip_count
from mosaic_opt.reports.tpu.subject import Subject
from mosaic_opt.sim import ops
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.interpreter import Interpreter
from mosaic_opt.sim.observers.profile import Profile
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.values import Value

_SAMPLES = 2048
_MAX_DEPTH = 100
_PRODUCTS_PER_ELEMENT = 64
"""A matrix unit makes about this many products in the time of one element of a vector op."""
_Side = tuple[ir.Block, np.ndarray, float]
"""One side of a branch: its block, the samples that take it, and its cost."""


class _Scalars:
    """A function's integers at many samples at once: steps of the grid, with guesses for the rest.

    Each value has its numbers, and its *leaves*: the grid indices and the unknowns that it needs.
    """

    def __init__(
        self,
        function: ir.Operation,
        subject: Subject,
        bounds: tuple[int, ...] | None,
        given: Mapping[str, ArrayLike],
    ) -> None:
        self._interpreter = Interpreter(function, ops.RULES, Poison(tracks=False, seed=0))
        self._rng = np.random.default_rng(0)
        self._known: dict[ir.Value, tuple[Value, frozenset[ir.Value]]] = {}
        arguments = function.regions[0].blocks[0].arguments
        constants = {constant_integer(x) or 0 for op in nested_ops(function) for x in op.results}
        self._guesses = sorted(
            {n + step for n in constants | {1} for step in (-1, 0, 1) if abs(n) < 1 << 30}
        )
        self._count, self.indices = _SAMPLES, set[ir.Value]()
        if bounds and math.prod(bounds):
            steps = self._sample_steps(bounds)
            self._count, self.indices = len(steps), set(list(arguments)[: len(bounds)])
            for index, numbers in zip(arguments, steps.T, strict=False):
                self._known[index] = self._as_value(index, numbers), frozenset([index])
        self._arrays = {
            arguments[ir.BlockArgument(own.value).arg_number]: np.atleast_1d(
                given[own.operand.name]
            )
            for own in subject.operands
            if own.operand.name in given and own.space == "smem" and own.role != Role.OUTPUT
            if not own.moves and not any(use.writes for use in own.uses)
        }

    def _sample_steps(self, bounds: tuple[int, ...]) -> np.ndarray:
        """Returns (samples, dimensions).

        A short grid is repeated, and a long one has its corners.
        """
        if (size := math.prod(bounds)) <= _SAMPLES:
            return np.tile(np.indices(bounds).reshape(len(bounds), -1).T, (_SAMPLES // size, 1))
        corners = itertools.islice(itertools.product(*({0, n - 1} for n in bounds)), 64)
        return np.vstack([list(corners), self._rng.integers(bounds, size=(_SAMPLES, len(bounds)))])

    def _as_value(self, value: ir.Value, numbers: np.ndarray) -> Value:
        return Value(self._interpreter.type(value.type).element.bits(numbers))

    def evaluate(self, value: ir.Value) -> tuple[np.ndarray, frozenset[ir.Value]]:
        own, leaves = self._find(value, 0)
        numbers = self._interpreter.type(value.type).element.number(own.bits)
        return np.broadcast_to(numbers.astype(np.int64), self._count), leaves

    def _find(self, value: ir.Value, depth: int) -> tuple[Value, frozenset[ir.Value]]:
        if value not in self._known:
            found = self._compute(value, depth) if depth < _MAX_DEPTH else None
            guess = self._rng.choice(self._guesses, self._count)
            self._known[value] = found or (self._as_value(value, guess), frozenset([value]))
        return self._known[value]

    def _compute(self, value: ir.Value, depth: int) -> tuple[Value, frozenset[ir.Value]] | None:
        if (op := definition(value)) is None:
            return None
        is_load = isinstance(op, memref.LoadOp)
        operands = list(op.operands)[is_load:]
        if not all(isinstance(x.type, ir.IntegerType | ir.IndexType) for x in operands):
            return None
        found = [self._find(operand, depth + 1) for operand in operands]
        values = [own for own, _ in found]
        leaves = frozenset[ir.Value]().union(*(x for _, x in found))
        if is_load:
            source = op.operands[0]
            while isinstance(view := definition(source), tpu.EraseLayoutOp):
                source = view.operands[0]
            if (array := self._arrays.get(source)) is None or array.ndim != len(values):
                return None
            indices = (np.minimum(x.bits, n - 1) for x, n in zip(values, array.shape, strict=True))
            return (self._as_value(value, array[tuple(indices)]), leaves) if array.size else None
        if op.operation.name not in ops.RULES or not op.operation.name.startswith("arith."):
            return None
        values = [own.broadcast((self._count,)) for own in values]
        try:
            with np.errstate(all="ignore"):
                next(self._interpreter.excerpt([op], operands, [value]).call(Agent(), values))
        except StopIteration as end:
            return end.value[0], leaves
        return None


class StepRuns:
    """Counts for one grid step.

    A loop has its mean length over the grid, if the grid and the given arrays settle that. Branches
    whose conditions have a leaf in common are judged together, at the sample where they cost the
    most. So of `when(i == 0)` and `when(i > 0)` only one counts.
    """

    def __init__(
        self,
        function: ir.Operation,
        subject: Subject,
        bounds: tuple[int, ...] | None,
        given: Mapping[str, ArrayLike],
    ) -> None:
        self._trips: dict[ir.Block, int | None] = {}
        self._skipped: set[ir.Block] = set()
        if any(len(op.regions) for op in nested_ops(function)):
            self._scalars = _Scalars(function, subject, bounds, given)
            self._weigh(function.regions[0].blocks[0])

    def _blocks_around(self, block: ir.Block) -> list[ir.Block]:
        blocks = []
        while (owner := block.owner.operation).name != "func.func":
            blocks.append(block)
            block = owner.block
        return blocks

    def of(self, block: ir.Block) -> int:
        """A loop of unknown length counts as one trip, and each side of a branch as taken."""
        trips = (self._trips.get(own, 1) for own in self._blocks_around(block))
        return math.prod(count for count in trips if count is not None)

    def is_in_unknown_loop(self, block: ir.Block) -> bool:
        return any(self._trips.get(own, 1) is None for own in self._blocks_around(block))

    def in_worst_step(self, block: ir.Block) -> int:
        """Is `of`, but 0 for a side of a branch that a more expensive one excludes."""
        return self.of(block) if self._skipped.isdisjoint(self._blocks_around(block)) else 0

    def _count_trips(self, op: ir.OpView) -> int | None:
        if (count := trip_count(op)) is not None or not isinstance(op, scf.ForOp):
            return count
        (start, stop, step), leaves = zip(
            *map(self._scalars.evaluate, list(op.operands)[:3]), strict=True
        )
        if not all(own <= self._scalars.indices for own in leaves) or (step <= 0).any():
            return None
        return int(np.ceil(np.maximum(-((start - stop) // step), 0).mean()))

    def _weigh(self, block: ir.Block) -> float:
        """Returns a rough cost of one run of a block, and settles the loops and branches in it."""
        cost = 0.0
        groups: list[tuple[frozenset[ir.Value], list[_Side]]] = []
        for op in block:
            cost += _weigh_op(op)
            bodies = [body for region in op.regions for body in region.blocks]
            if not isinstance(op, scf.IfOp):
                for body in bodies:
                    self._trips[body] = trips = self._count_trips(op)
                    cost += self._weigh(body) * (1 if trips is None else trips)
                continue
            flags, leaves = self._scalars.evaluate(op.condition)
            taken = [flags != 0, flags == 0]
            if not leaves <= self._scalars.indices and (flags == flags[0]).all():
                # No guess has turned the condition, so each side gets half of the samples.
                taken = [np.arange(flags.size) % 2 == side for side in (0, 1)]
            sides = [
                (body, own, self._weigh(body)) for body, own in zip(bodies, taken, strict=False)
            ]
            for group in [group for group in groups if group[0] & leaves]:
                groups = [other for other in groups if other is not group]
                leaves, sides = leaves | group[0], sides + group[1]
            groups.append((leaves, sides))
        for _, sides in groups:
            costs = np.sum([is_taken * own for _, is_taken, own in sides], axis=0)
            self._skipped.update(
                body for body, is_taken, _ in sides if not is_taken[costs.argmax()]
            )
            cost += costs.max()
        return cost


def _weigh_op(op: ir.OpView) -> float:
    size = max(
        (math.prod(shape_of(x)) for x in (*op.operands, *op.results) if is_vector(x)), default=1
    )
    if isinstance(op, tpu.MatmulOp):
        return size + math.prod(shape_of(op.result)) * shape_of(op.lhs)[-1] / _PRODUCTS_PER_ELEMENT
    return math.prod(map(abs, shape_of(op.source))) if isinstance(op, tpu.EnqueueDMAOp) else size


class CallRuns:
    """Counts for a whole call, which also hold after passes have rewritten the kernel.

    Each op with regions gets a name in its location before the run, since passes keep those.
    """

    def __init__(self, module: ir.Operation) -> None:
        self._blocks: dict[tuple[str, int], ir.Block] = {}
        self.profile = Profile()
        for number, op in enumerate(nested_ops(module)):
            if len(op.regions):
                name = f"{op.name} {number}"
                op.location = ir.Location.name(name, op.location, context=op.context)
                for place, region in enumerate(op.regions):
                    if len(region.blocks):
                        self._blocks[name, place] = region.blocks[0]

    def of(self, block: ir.Block) -> int:
        owner = block.owner.operation
        name = owner.location.name_str if owner.location.is_a_name() else ""
        place = list(owner.regions).index(block.region)
        if name.startswith(f"{owner.name} ") and (name, place) in self._blocks:
            return self.profile.runs_of(self._blocks[name, place])
        trips = trip_count(owner)  # A pass has made it.
        return self.of(owner.block) * (1 if trips is None else trips)
