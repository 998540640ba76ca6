"""Unrolling `scf.for`, for the kernels of any backend."""

import operator
from collections.abc import Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer, definition, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf
from mosaic_opt.passes.rewrite import OpWriter

MAX_OPS = 1_000_000
"""The most ops that unrolling may add to a function."""
_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
_MAX_DEPTH = 8


class Unroller:
    """Unrolls the loops of one function, and counts the ops that this adds."""

    def __init__(self, factor: int) -> None:
        self._factor = factor
        self._added_ops = 0

    def unroll_inside(self, parent: ir.Operation) -> None:
        for region in parent.regions:
            for block in region.blocks:
                for op in list(block.operations):
                    self._visit(op)

    def _visit(self, op: ir.OpView) -> None:
        if not isinstance(op, scf.ForOp):
            self.unroll_inside(op.operation)
            return
        trips = _known_trips(op)
        if self._factor == 0 and trips is not None:  # The copies may give inner loops their bounds.
            results, copies = self._write_trips(op, trips, list(op.initArgs))
            _replace(op, results)
            for copy in copies:
                self._visit(copy)
            return
        self.unroll_inside(op.operation)
        if self._factor and trips is not None:
            self._unroll_known(op, trips)
        elif self._factor:
            self._unroll_unknown(op)

    def _unroll_known(self, loop: scf.ForOp, trips: range) -> None:
        whole = len(trips) - len(trips) % self._factor
        values = list(loop.initArgs)
        if whole > self._factor:
            w, type = OpWriter(loop), loop.lowerBound.type
            end = w.constant(type, trips[whole - 1] + 1)
            values = self._write_wide_loop(loop, end, w.constant(type, trips.step * self._factor))
            trips = trips[whole:]
        _replace(loop, self._write_trips(loop, trips, values)[0])

    def _unroll_unknown(self, loop: scf.ForOp) -> None:
        """The wide loop takes the whole groups of iterations, and the old loop takes the rest."""
        w, start, step = OpWriter(loop), loop.lowerBound, loop.step
        end = w.same("arith.maxui" if loop.unsignedCmp else "arith.maxsi", loop.upperBound, start)
        wide_step = w.with_constant("arith.muli", step, self._factor)
        groups = w.same("arith.divui", w.same("arith.subi", end, start), wide_step)
        middle = w.same("arith.addi", start, w.same("arith.muli", groups, wide_step))
        values = self._write_wide_loop(loop, middle, wide_step)
        for number, value in enumerate([middle, loop.upperBound, step, *values]):
            loop.operands[number] = value

    def _write_wide_loop(self, loop: scf.ForOp, end: ir.Value, step: ir.Value) -> list[ir.Value]:
        """Writes a loop with several copies of the body ahead of the old, and gives its results."""
        self._count(loop, self._factor)
        wide = loop.clone(ip=ir.InsertionPoint(loop))
        wide.operands[1], wide.operands[2] = end, step
        index, yielding = wide.induction_variable, wide.body.operations[-1]
        for _ in range(self._factor - 1):
            index = OpWriter(yielding).same("arith.addi", index, loop.step)
            values, _ = _copy_body(loop, index, list(yielding.operands), before=yielding)
            for number, value in enumerate(values):
                yielding.operands[number] = value
        return list(wide.results)

    def _write_trips(
        self, loop: scf.ForOp, trips: range, values: list[ir.Value]
    ) -> tuple[list[ir.Value], list[ir.OpView]]:
        """Writes some iterations ahead of a loop. Returns what the last yields, and their ops."""
        self._count(loop, len(trips))
        written = []
        for trip in trips:
            index = OpWriter(loop).constant(loop.lowerBound.type, trip)
            values, ops = _copy_body(loop, index, values, before=loop)
            written += ops
        return values, written

    def _count(self, loop: scf.ForOp, copies: int) -> None:
        self._added_ops += copies * len(nested_ops(loop))
        if self._added_ops > MAX_OPS:
            raise OpError(loop, f"unrolling would add over {MAX_OPS:,} ops; give a smaller factor")


def _copy_body(
    loop: scf.ForOp, index: ir.Value, carried: Sequence[ir.Value], before: ir.OpView
) -> tuple[list[ir.Value], list[ir.OpView]]:
    """Writes one iteration of a loop. Returns what it yields, and its ops."""
    copy = loop.clone(ip=ir.InsertionPoint(before))
    for argument, value in zip(copy.body.arguments, [index, *carried], strict=True):
        argument.replace_all_uses_with(value)
    *ops, yielding = copy.body.operations
    for op in ops:
        op.move_before(before)
    yielded = list(yielding.operands)
    copy.erase()
    return yielded, ops


def _replace(loop: scf.ForOp, values: Sequence[ir.Value]) -> None:
    for result, value in zip(loop.results, values, strict=True):
        result.replace_all_uses_with(value)
    loop.erase()


def _known_trips(loop: scf.ForOp) -> range | None:
    """Returns the values of the induction variable, if they are known before the kernel runs."""
    start, end, step = map(_evaluate, (loop.lowerBound, loop.upperBound, loop.step))
    if start is None or end is None or step is None or step <= 0:
        return None
    if loop.unsignedCmp and min(start, end) < 0:
        return None
    return range(start, end, step)


def _evaluate(value: ir.Value, depth: int = 0) -> int | None:
    """Returns a constant, or a sum or product of some. Pallas writes `start + count` as an op."""
    op = definition(value)
    if op is None or op.name not in _ARITHMETIC or depth > _MAX_DEPTH:
        return constant_integer(value)
    left, right = (_evaluate(operand, depth + 1) for operand in op.operands)
    if left is None or right is None:
        return None
    number: int = _ARITHMETIC[op.name](left, right)
    width = value.type.width if isinstance(value.type, ir.IntegerType) else 32
    return number if abs(number) < 1 << (width - 1) else None
