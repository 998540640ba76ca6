"""Choosing layouts by what they cost.

Arithmetic that feeds arithmetic, also around a loop or out of a branch, forms a group with one
layout. For each layout that a group might have, the lowering rules are run without emitting
anything, on the group and on the moves, loads and stores around it. The cheapest layout is taken.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import vector_ops
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.infer_layout.rules import carried_into, derive
from mosaic_opt.passes.tpu.infer_layout.table import LayoutTable, check_size, default_layout
from mosaic_opt.passes.tpu.ir_views import Kind, definition, is_vector, splat_bits
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, FOLLOWERS, REDUCTIONS

_MOST_TRIALS = 12
_MOST_WASTE = 3
"""A layout that no operand has is not tried if it takes this many times the vregs of another."""


def infer_layouts(function: ir.Operation, target: Target, scratch_sublanes: int) -> None:
    ops = [op for op in vector_ops(function) if _has_vectors(op)]
    search = Search(ops, target, scratch_sublanes)
    search.derive(ops)
    for group in search.groups():
        search.choose(group)
    if search.chosen:
        search.derive(ops)
    for op in ops:
        search.table.attach(op, "in_layout", search.table.needed(op))
        search.table.attach(op, "out_layout", [search.table.of(each) for each in op.results])


def _has_vectors(op: ir.Operation) -> bool:
    """Refuses those that no chip has."""
    kinds = [kind for kind in map(Kind.of, (*op.operands, *op.results)) if kind.shape is not None]
    for kind in kinds:
        if kind.width not in (2, 4, 8, 16, 32) or kind.element == "index":
            remedy = "use a type of at most 32 bits"
            raise OpError(op, f"no TPU has vectors of {kind.element}; {remedy}")
        check_size(op, kind)
    return bool(kinds)


def _home(value: ir.Value) -> ir.Value:
    """The result whose layout a loop's argument has, or else the value itself."""
    if isinstance(value, ir.OpResult):
        return value
    argument: ir.BlockArgument = ir.BlockArgument(value)
    loop = argument.owner.owner.operation
    if loop.name == "scf.for":
        return loop.results[argument.arg_number - 1]
    is_after = loop.name == "scf.while" and argument.owner == loop.regions[1].blocks[0]
    return loop.results[argument.arg_number] if is_after else value


class Search:
    def __init__(self, ops: list[ir.Operation], target: Target, scratch_sublanes: int) -> None:
        self.target, self.scratch_sublanes, self.table = target, scratch_sublanes, LayoutTable()
        self.position = {op: position for position, op in enumerate(ops)}
        keys = "in_layout", "out_layout"
        self.stated = {op: [self.table.stated(op, key) for key in keys] for op in ops}
        self.chosen: dict[ir.Value, VectorLayout] = {}
        self.inflows: dict[ir.Value, list[tuple[ir.Operation, ir.Value]]] = {}
        """For each value whose layout is free: the operands that have to be in that layout."""
        for op in ops:
            is_arithmetic = op.name in ELEMENTWISE
            targets = (
                [op.results[0]] * len(op.operands) if is_arithmetic else carried_into(op) or ()
            )
            for operand, value in zip(op.operands, targets, strict=False):
                if value is None or not is_vector(operand):
                    continue
                owner = definition(value) or ir.BlockArgument(value).owner.owner.operation
                if owner in self.stated and not any(self.stated[owner]):
                    self.inflows.setdefault(value, []).append((op, operand))

    def derive(self, ops: list[ir.Operation]) -> None:
        for op in ops:
            derive(op, self.table, self.chosen, self.stated[op])

    def _width(self, value: ir.Value) -> int:
        return (self.table.of(value) or VectorLayout.native(32)).bitwidth

    def groups(self) -> list[list[ir.Value]]:
        group = {value: [value] for value in self.inflows}
        for value, inflows in self.inflows.items():
            for source in (_home(operand) for _, operand in inflows):
                own, other = group[value], group.get(source)
                if other and other is not own and self._width(source) == self._width(value):
                    small, large = sorted((own, other), key=len)
                    large += small
                    group.update(dict.fromkeys(small, large))
        return list({id(each): each for each in group.values()}.values())

    def _around(self, group: list[ir.Value]) -> list[ir.Operation]:
        """The ops whose cost depends on the group's layout, in their order."""
        ops = {op for value in group for op, _ in self.inflows[value]}
        pending = [operand for value in group for _, operand in self.inflows[value]]
        while pending:
            if (op := definition(pending.pop())) and op not in ops and op.name in FOLLOWERS:
                ops.add(op)
                pending += filter(is_vector, op.operands)
        pending = [each for value in group for each in _aliases(value)]
        seen: set[ir.Operation] = set()
        while pending:
            for op in {use.owner.operation for use in pending.pop().uses} - seen:
                seen.add(op)
                if op.name in FOLLOWERS or op.name in REDUCTIONS:
                    pending += filter(is_vector, op.results)
        return sorted(ops | seen, key=self.position.__getitem__)

    def _candidates(self, group: list[ir.Value], around: list[ir.Operation]) -> list[VectorLayout]:
        """Those in which some operand already is, or in which some memory nearby is tiled."""
        shape, width = Kind.of(group[0]).shape or (), self._width(group[0])
        native, packing = VectorLayout.native(width, len(shape)), 32 // width
        operands = (
            each for value in group for _, each in self.inflows[value] if splat_bits(each) is None
        )
        known = {*filter(None, map(self.table.of, (*group, *operands)))}
        layouts = {each.concrete() for each in known if each.bitwidth == width}
        offsets, tilings = {(0, 0), *(each.offsets for each in layouts)}, {native.tiling}
        for op in around:
            if op.name in (*LOADS, *STORES) and (tiled := (access := self.table.access(op)).layout):
                rows = tiled.first_tile[-2] if len(tiled.strides) > 1 else 1
                tilings.add((1, LANES * packing) if rows == 1 else (max(rows, packing), LANES))
                natural = op.name in STORES and access.natural_layout(
                    default_layout(op.operands[0])
                )
                offsets |= {natural.offsets} if natural else set()
        others = set()
        for tiling in tilings:
            if tiling[0] <= SUBLANES * packing and tiling[0].bit_count() == 1:
                tall, wide = (layout := replace(native, tiling=tiling)).window
                others |= {
                    replace(layout, offsets=((r or 0) % tall, (c or 0) % wide)) for r, c in offsets
                }
        fewest = min(each.vreg_count(shape) for each in layouts | others)
        layouts |= {each for each in others if each.vreg_count(shape) <= _MOST_WASTE * fewest + 2}
        return sorted(layouts, key=lambda each: (each.vreg_count(shape), each != native, str(each)))

    def choose(self, group: list[ir.Value]) -> None:
        around = self._around(group)
        candidates = self._candidates(group, around)
        have = {layout.concrete() for layout in map(self.table.of, group) if layout}
        if len(candidates) == 1 and have == {*candidates}:
            return
        from mosaic_opt.passes.tpu.infer_layout.trial import cost_of

        members = {op for value in group for op, _ in self.inflows[value]}
        owners = {definition(each) for each in group}
        affected = [op for op in around if op in members or op.name not in ELEMENTWISE]
        affected = sorted({*affected, *filter(None, owners)}, key=self.position.__getitem__)

        def take(layout: VectorLayout | None) -> None:
            for value in group:
                self.chosen.pop(value, None)
            self.chosen.update(dict.fromkeys(group, layout) if layout else {})
            self.derive(affected)

        def cost(layout: VectorLayout | None) -> float:
            take(layout)
            try:
                return cost_of(around, members, self.table, self.target, self.scratch_sublanes)
            except OpError:  # Applying the layouts will say why.
                return math.inf

        take(min([*[None] * (len(have) > 1), *candidates][:_MOST_TRIALS], key=cost))


def _aliases(value: ir.Value) -> Iterator[ir.Value]:
    """The value, and the argument of a loop that stands for it."""
    yield value
    if (loop := definition(value)) and loop.name in ("scf.for", "scf.while"):
        position = ir.OpResult(value).result_number + (loop.name == "scf.for")
        yield loop.regions[len(loop.regions) - 1].blocks[0].arguments[position]
