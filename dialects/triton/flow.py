"""How control and values flow through a function, alike for `scf`'s regions and `cf`'s blocks."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

from mosaic_opt.core.ir import definition, functions, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, cf, scf, tt, ttng


class Graph:
    """A function's ops in order, with those that can run next. A combining region is left out."""

    def __init__(self, function: ir.Operation) -> None:
        self.ops: list[ir.OpView] = []
        self._following: dict[ir.OpView, ir.OpView] = {}
        self._add(function.regions[0])
        self.numbers = {op: number for number, op in enumerate(self.ops)}
        self.successors = [[self.numbers[x] for x in self._next_ops(op)] for op in self.ops]

    def _add(self, region: ir.Region) -> None:
        for block in region.blocks:
            ops = list(block)
            self._following.update(pairwise(ops))
            for op in ops:
                self.ops.append(op)
                for inner in op.regions if op.operation.name.startswith("scf.") else ():
                    self._add(inner)

    def _next_ops(self, op: ir.OpView) -> list[ir.OpView]:
        if len(op.successors):
            return [block.operations[0] for block in op.successors]
        if isinstance(op, scf.YieldOp | scf.ConditionOp):
            parent = op.operation.parent.opview
            exit, starts = self._following[parent], _starts(parent)
            if isinstance(parent, scf.WhileOp):
                return [starts[1], exit] if isinstance(op, scf.ConditionOp) else starts[:1]
            return [*starts, exit] if isinstance(parent, scf.ForOp) else [exit]
        after = [self._following[op]] if op in self._following else []
        if not op.operation.name.startswith("scf."):
            return after
        starts = _starts(op)
        if isinstance(op, scf.WhileOp):
            return starts[:1]
        may_skip = isinstance(op, scf.ForOp) or len(starts) < len(op.regions)
        return starts + after if may_skip else starts

    @cached_property
    def predecessors(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.ops]
        for number, successors in enumerate(self.successors):
            for successor in successors:
                found[successor].append(number)
        return found

    def propagate(
        self, start: frozenset, transfer: Callable[[ir.OpView, frozenset], frozenset]
    ) -> list[frozenset | None]:
        """Returns the union, over all paths, of the facts ahead of each op. None is unreachable."""
        before: list[frozenset | None] = [None] * len(self.ops)
        before[0], pending = start, {0}
        while pending:
            pending.remove(number := min(pending))
            after = transfer(self.ops[number], before[number] or frozenset())
            for successor in self.successors[number]:
                known = before[successor]
                if known is None or not after <= known:
                    before[successor] = after | (known or frozenset())
                    pending.add(successor)
        return before


def _starts(op: ir.OpView) -> list[ir.OpView]:
    return [region.blocks[0].operations[0] for region in op.regions if len(region.blocks)]


class ValueFlow:
    """For each value that only passes others on, such as a block's argument, those others."""

    def __init__(self, module: ir.Operation) -> None:
        self.incoming: dict[ir.Value, list[ir.Value]] = {}
        self._functions = functions(module)
        for op in nested_ops(module):
            for targets, sources in self._edges(op.opview):
                for target, source in zip(targets, sources, strict=True):
                    self.incoming.setdefault(target, []).append(source)

    def _edges(self, op: ir.OpView) -> Iterator[tuple[list[ir.Value], list[ir.Value]]]:
        def arguments(owner: ir.OpView | ir.Operation, region: int = 0) -> list[ir.Value]:
            return list(owner.regions[region].blocks[0].arguments)

        operands, results = list(op.operands), list(op.results)
        if isinstance(op, cf.BranchOp):
            yield list(op.successors[0].arguments), operands
        elif isinstance(op, cf.CondBranchOp):
            yield list(op.successors[0].arguments), list(op.trueDestOperands)
            yield list(op.successors[1].arguments), list(op.falseDestOperands)
        elif isinstance(op, scf.ForOp):
            yield arguments(op)[1:] + results, 2 * list(op.initArgs)
        elif isinstance(op, scf.WhileOp):
            yield arguments(op), operands
        elif isinstance(op, scf.ConditionOp):
            loop = op.operation.parent
            yield arguments(loop, 1) + list(loop.results), 2 * operands[1:]
        elif isinstance(op, scf.YieldOp):
            parent = op.operation.parent.opview
            if isinstance(parent, scf.ForOp):
                yield arguments(parent)[1:], operands
            yield (
                arguments(parent) if isinstance(parent, scf.WhileOp) else list(parent.results),
                operands,
            )
        elif isinstance(op, ttng.WarpGroupDotWaitOp):
            yield results, operands
        elif isinstance(op, tt.CallOp) and (callee := self._functions.get(op.callee.value)):
            yield arguments(callee), operands
            for block in callee.regions[0].blocks:
                if isinstance(end := list(block)[-1], tt.ReturnOp):
                    yield results, list(end.operands)

    def choices(self, value: ir.Value) -> list[ir.Value] | None:
        """Returns the values that this one is one of, or None if its op computes it."""
        if isinstance(op := definition(value), arith.SelectOp):
            return [op.true_value, op.false_value]
        return self.incoming.get(value)
