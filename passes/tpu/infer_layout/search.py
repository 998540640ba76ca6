"""Choosing layouts by what they cost.

Arithmetic that feeds arithmetic, also around a loop or out of a branch, forms a *group* with one
layout. For each layout that a group might have, the lowering rules are run without emitting
anything, on the group and on the moves, loads and stores around it. The cheapest layout is taken.

    %a = vector.load %x[3, 0]        natural at row offset 3
    %b = vector.load %y[0, 0]        natural at row offset 0
    %sum = arith.addf %a, %b
    %exp = math.exp %sum
    vector.store %exp, %z[0, 0]      natural at row offset 0

Here `%sum` and `%exp` are a group, and its candidates have the row offsets 3 and 0. Offset 0 wins:
only `%a` has to move, and 8 rows take one vreg instead of two.

Groups are decided one at a time, in program order, so the result need not be the best of all.
"""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import definition, is_vector, shape_of, vector_ops
from mosaic_opt.dialects.tpu.types import WORD_BITS
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES, Store
from mosaic_opt.passes.tpu.carried import aliases, carried_into, layout_owner
from mosaic_opt.passes.tpu.infer_layout.rules import OpLayouts, derive
from mosaic_opt.passes.tpu.layout_table import LayoutTable, default_layout
from mosaic_opt.passes.tpu.limits import check_elements, check_size
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, FOLLOWERS, REDUCTIONS
from mosaic_opt.passes.tpu.queries import splat_bits

_MAX_TRIALS = 12
"""The most layouts that are priced for one group. It bounds the time that the search takes."""
_MAX_WASTE, _SPARE_VREGS = 3, 2
"""A layout that no operand has is tried only up to 3 times the fewest vregs, and 2 more."""
_MAX_PRICED_PARTS = 8
"""Pricing one part of a concatenation lowers all of it, so pricing each takes quadratic time. With
more parts than this, those that have the same shape and candidates follow the first of them."""
_ACCESSES = frozenset((*LOADS, *STORES))

Group = list[ir.Value]
"""Values that are to share a layout: results of arithmetic, and what loops and branches carry."""


def infer_layouts(function: ir.Operation, target: Target, scratch_sublanes: int) -> None:
    """Attaches `in_layout` and `out_layout` to each op that takes or gives a vector."""
    ops = _checked_vector_ops(function)
    search = Search(ops, target, scratch_sublanes)
    search.derive(ops)
    for group in search.groups():
        search.choose(group)
    if search.chosen:
        search.derive(ops)
    table = search.table
    for op in ops:
        table.attach(op, "in_layout", table.needed(op))
        table.attach(op, "out_layout", [table.of(result) for result in op.results])


def _checked_vector_ops(function: ir.Operation) -> list[ir.Operation]:
    """Returns the ops that take or give a vector. Raises `OpError` for one that no chip has."""
    ops = []
    checked: set[ir.Type] = set()
    for op in vector_ops(function):
        types = [value.type for value in (*op.operands, *op.results)]
        vectors = [type for type in types if isinstance(type, ir.VectorType)]
        if vectors:
            ops.append(op)
        for type in vectors:
            if type not in checked:
                check_elements(op, type)
                check_size(op, type)
                checked.add(type)
    return ops


def _is_stack(op: ir.Operation) -> bool:
    """Says whether an op joins many vectors, as one does that stacks the rows of a result."""
    return op.name == "tpu.concatenate" and len(op.operands) > _MAX_PRICED_PARTS


class Inflow(NamedTuple):
    """An operand of `op` that has to be in the layout of the value that it flows into."""

    op: ir.Operation
    operand: ir.Value


class Search:
    """The state of the search over one function.

    A value is *free* if it is the result of arithmetic, or is carried by a loop or branch, and its
    op states no layouts. Only free values are in groups. The table has a layout for every value
    all along, and `chosen` overrides the rules for the groups that have been decided.
    """

    def __init__(self, ops: list[ir.Operation], target: Target, scratch_sublanes: int) -> None:
        self.table = table = LayoutTable()
        self.chosen: dict[ir.Value, VectorLayout] = {}
        self._target, self._scratch_sublanes = target, scratch_sublanes
        self._position = {op: position for position, op in enumerate(ops)}
        self._stated = {
            op: OpLayouts(table.stated(op, "in_layout"), table.stated(op, "out_layout"))
            for op in ops
        }
        self._chosen_in_stacks: dict[Hashable, VectorLayout | None] = {}
        """The layout that was taken for the first of some like parts of a stack."""
        self._inflows: dict[ir.Value, list[Inflow]] = {}
        """The inflows of each free value."""
        for op in ops:
            if op.name in ELEMENTWISE:
                targets: Sequence[ir.Value | None] = [op.results[0]] * len(op.operands)
            else:
                targets = carried_into(op) or ()
            for operand, value in zip(op.operands, targets, strict=False):
                if value is not None and is_vector(operand) and self._is_free(value):
                    self._inflows.setdefault(value, []).append(Inflow(op, operand))

    def _is_free(self, value: ir.Value) -> bool:
        owner = definition(value) or ir.BlockArgument(value).owner.owner
        stated = self._stated.get(owner.operation)
        return stated is not None and not stated.needed and not stated.given

    def derive(self, ops: list[ir.Operation]) -> None:
        """Brings the layouts of some ops, given in program order, up to date with `chosen`."""
        for op in ops:
            derive(op, self.table, self.chosen, self._stated[op])

    def groups(self) -> list[Group]:
        """Joins each free value with those of the same bitwidth that flow into it."""
        group_of = {value: [value] for value in self._inflows}
        for value, inflows in self._inflows.items():
            for inflow in inflows:
                source = layout_owner(inflow.operand)
                own, other = group_of[value], group_of.get(source)
                if other and other is not own and self._bitwidth(source) == self._bitwidth(value):
                    small, large = sorted((own, other), key=len)
                    large += small
                    group_of.update(dict.fromkeys(small, large))
        return list({id(group): group for group in group_of.values()}.values())

    def choose(self, group: Group) -> None:
        """Prices a group's candidates, and leaves the cheapest in `chosen` and in the table."""
        inflows = [inflow for value in group for inflow in self._inflows[value]]
        around = self._ops_around(group, inflows)
        candidates: list[VectorLayout | None] = [*self._candidates(group, inflows, around)]
        have = {layout.concrete() for layout in map(self.table.of, group) if layout}
        if len(candidates) == 1 and have == {*candidates}:
            return
        if len(have) > 1:
            candidates.insert(0, None)  # The members keep the several layouts that they have.
        # Only a kernel that has a choice pays for importing the lowering here.
        from mosaic_opt.passes.tpu.infer_layout.trial import cost_of

        members = {inflow.op for inflow in inflows}
        owners = {op.operation for op in map(definition, group) if op is not None}
        followers = {op for op in around if op.name not in ELEMENTWISE}
        affected = self._in_program_order(members | owners | followers)

        def assign(layout: VectorLayout | None) -> None:
            for value in group:
                if layout is None:
                    self.chosen.pop(value, None)
                else:
                    self.chosen[value] = layout
            self.derive(affected)

        price = partial(cost_of, around, members, self.table, self._target, self._scratch_sublanes)

        def find_cheapest() -> VectorLayout | None:
            best, best_cost = candidates[0], math.inf
            for layout in candidates[:_MAX_TRIALS]:
                assign(layout)
                with suppress(OpError):  # If no candidate is better, applying them will say why.
                    if (cost := price(to_beat=best_cost)) < best_cost:
                        best, best_cost = layout, cost
            return best

        stacks = tuple(op for op in around if _is_stack(op))
        if not stacks:
            assign(find_cheapest())
            return
        likeness = (stacks, shape_of(group[0]), tuple(candidates))
        if likeness not in self._chosen_in_stacks:
            self._chosen_in_stacks[likeness] = find_cheapest()
        assign(self._chosen_in_stacks[likeness])

    def _bitwidth(self, value: ir.Value) -> int:
        layout = self.table.of(value)
        return WORD_BITS if layout is None else layout.bitwidth

    def _in_program_order(self, ops: set[ir.Operation]) -> list[ir.Operation]:
        return sorted(ops, key=self._position.__getitem__)

    def _ops_around(self, group: Group, inflows: list[Inflow]) -> list[ir.Operation]:
        """Returns the ops whose cost depends on a group's layout, in program order.

        Those are its own, the chains of moves and loads that feed it, and its users, through any
        chains of moves and reductions.
        """
        upstream = {inflow.op for inflow in inflows}
        pending = [inflow.operand for inflow in inflows]
        while pending:
            source = definition(pending.pop())
            if source is not None and source.name in FOLLOWERS and source.operation not in upstream:
                upstream.add(source.operation)
                pending += filter(is_vector, source.operands)

        downstream: set[ir.Operation] = set()
        pending = [alias for value in group for alias in aliases(value)]
        while pending:
            for user in {use.owner.operation for use in pending.pop().uses} - downstream:
                downstream.add(user)
                if user.name in FOLLOWERS or user.name in REDUCTIONS:
                    pending += filter(is_vector, user.results)
        return self._in_program_order(upstream | downstream)

    def _candidates(
        self, group: Group, inflows: list[Inflow], around: list[ir.Operation]
    ) -> list[VectorLayout]:
        """Returns the layouts to try for a group, those with the fewest vregs first.

        They are the layouts that its values and operands are in, and those of the memory around it.
        """
        shape, width = shape_of(group[0]), self._bitwidth(group[0])
        native = VectorLayout.native(width, len(shape))
        operands = [inflow.operand for inflow in inflows if splat_bits(inflow.operand) is None]
        known = set(map(self.table.of, (*group, *operands)))
        layouts = {layout.concrete() for layout in known if layout and layout.bitwidth == width}
        others = self._layouts_of_memory(native, layouts, around)
        fewest = min(layout.vreg_count(shape) for layout in layouts | others)
        most = _MAX_WASTE * fewest + _SPARE_VREGS
        layouts |= {layout for layout in others if layout.vreg_count(shape) <= most}
        return sorted(
            layouts, key=lambda layout: (layout.vreg_count(shape), layout != native, str(layout))
        )

    def _layouts_of_memory(
        self, native: VectorLayout, known: set[VectorLayout], around: list[ir.Operation]
    ) -> set[VectorLayout]:
        """Combines each tiling of nearby memory with each offset of a store or a `known` layout.

        The native tiling and the offset 0 are always among them.
        """
        packing = native.packing
        tilings, offsets = {native.tiling}, {(0, 0), *(layout.offsets for layout in known)}
        for op in around:
            if op.name not in _ACCESSES:
                continue
            access = self.table.access(op)
            if (memory := access.layout) is None:
                continue
            rows = memory.first_tile[-2] if len(memory.strides) > 1 else 1
            tilings.add((1, LANES * packing) if rows == 1 else (max(rows, packing), LANES))
            if isinstance(store := op.opview, Store):
                natural = access.natural_layout(default_layout(store.valueToStore))
                if natural is not None:
                    offsets.add(natural.offsets)
        layouts = set()
        for tiling in tilings:
            divides_a_vreg = SUBLANES * packing % tiling[0] == 0
            if divides_a_vreg:
                tiled = replace(native, tiling=tiling)
                height, width = tiled.vreg_slice
                for row, lane in offsets:
                    layouts.add(replace(tiled, offsets=((row or 0) % height, (lane or 0) % width)))
        return layouts
