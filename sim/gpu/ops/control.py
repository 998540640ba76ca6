"""The `scf` dialect, for lanes that may go different ways.

A branch runs each side with the lanes that take it, one side after the other. So a wait in one side
holds up the lanes of the other, which on a GPU could go on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.mlir.dialects import cf, scf
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu.barriers import Until
from mosaic_opt.sim.gpu.lanes import Aggregate, Lanes, renaming
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, Results, RuleSet
from mosaic_opt.sim.regions import Region
from mosaic_opt.sim.values import Value, choose

RULES = RuleSet()

_choose_registers = renaming(choose)


def _merge(lanes: Lanes, new: Sequence[Any], old: Sequence[Any] | None) -> Sequence[Any]:
    """Returns the new values in some lanes, and the old ones in the others."""
    if old is None:
        return new

    def merge(chosen: Any, other: Any) -> Any:
        if chosen is other or other is None or chosen is None:
            return other if chosen is None else chosen
        if isinstance(chosen, Aggregate):
            return Aggregate(_merge(lanes, chosen.fields, other.fields))
        expect(isinstance(chosen, Value), "gives a memref that differs by lane")
        return _choose_registers(lanes.mask, chosen, other)

    return [merge(chosen, other) for chosen, other in zip(new, old, strict=True)]


def _run_with(
    frame: Frame[Warp], lanes: Lanes, region: Region, arguments: Sequence[Any] = ()
) -> Results:
    warp = frame.agent
    outer, warp.active = warp.active, lanes
    results = yield from region.run(frame, arguments)
    warp.active = outer
    return results


def _run_cases(frame: Frame[Warp], cases: Sequence[tuple[Array, Region]]) -> Results:
    """Runs each region with the active lanes for which its condition holds."""
    active, results = frame.agent.active, None
    for condition, region in cases:
        if region.blocks and (lanes := active.where(condition)):
            results = _merge(lanes, (yield from _run_with(frame, lanes, region)), results)
    return results or ()


@RULES.add("scf.yield", "scf.condition", "gpu.terminator")
def leave(op: Op) -> Compute:
    return lambda frame, *operands: operands


@RULES.add("scf.if")
def branch(op: Op[scf.IfOp]) -> Compute:
    then, otherwise = op.translate(op.view.thenRegion), op.translate(op.view.elseRegion)

    def compute(frame: Frame[Warp], condition: Value) -> Results:
        taken = frame.agent.defined(condition, "a branch's condition").view(np.bool_)
        return _run_cases(frame, [(taken, then), (~taken, otherwise)])

    return compute


@RULES.add("scf.index_switch")
def switch(op: Op[scf.IndexSwitchOp]) -> Compute:
    numbers = list(op.view.cases)
    regions = [op.translate(region) for region in (*op.view.caseRegions, op.view.defaultRegion)]

    def compute(frame: Frame[Warp], index: Value) -> Results:
        chosen = frame.agent.defined(index, "a switch's index").view(np.int64)
        conditions = [*(chosen == number for number in numbers), ~np.isin(chosen, numbers)]
        return _run_cases(frame, list(zip(conditions, regions, strict=True)))

    return compute


@RULES.add("scf.execute_region")
def execute_region(op: Op[scf.ExecuteRegionOp]) -> Compute:
    return op.translate(op.view.region).run


@RULES.add("scf.for")
def for_loop(op: Op[scf.ForOp]) -> Compute:
    body, element = op.translate(op.view.region), op.type(op.view.lowerBound).element
    read = element.reader(signed=not op.view.unsignedCmp)

    def compute(
        frame: Frame[Warp], lower: Value, upper: Value, stride: Value, *initial: Any
    ) -> Results:
        warp, outer = frame.agent, frame.agent.active
        counter, end, step = (
            read(warp.defined(bound, "a loop's bound")).astype(np.int64)
            for bound in (lower, upper, stride)
        )
        smallest = int(step[outer.numbers].min())
        expect(smallest > 0, f"has a step of {smallest}, which must be positive")
        carried: Sequence[Any] = initial
        while lanes := outer.where(counter < end):
            warp.count_loop_step()
            new = yield from _run_with(frame, lanes, body, (Value(element.bits(counter)), *carried))
            carried = (
                new if lanes.numbers.size == outer.numbers.size else _merge(lanes, new, carried)
            )
            counter = counter + step
        return carried

    return compute


@RULES.add("scf.while")
def while_loop(op: Op[scf.WhileOp]) -> Compute:
    before, after = op.translate(op.view.before), op.translate(op.view.after)

    def compute(frame: Frame[Warp], *initial: Any) -> Results:
        warp, lanes = frame.agent, frame.agent.active
        carried: Sequence[Any] = initial
        results = None
        while True:
            effects, changes, warp.poll = warp.effects, warp.machine.change_count, None
            flag, *passed = yield from _run_with(frame, lanes, before, carried)
            goes_on = op.poison.require(lanes.pick(flag), "a loop's condition").view(np.bool_)
            if not goes_on.all():
                results = _merge(lanes, passed, results)
                if not (lanes := lanes.where(flag.bits.view(np.bool_))):
                    return results
            warp.count_loop_step()
            previous, carried = carried, (yield from _run_with(frame, lanes, after, passed))
            if warp.poll:
                is_idle = effects == warp.effects and _are_same(lanes, previous, carried)
                warp.site = op.site
                yield from _pause(warp, changes if is_idle else None)

    return compute


def _are_same(lanes: Lanes, old: Sequence[Any], new: Sequence[Any]) -> bool:
    def are_equal(a: Any, b: Any) -> bool:
        return type(a) is type(b) is Value and (lanes.pick(a).bits == lanes.pick(b).bits).all()

    return all(a is b or are_equal(a, b) for a, b in zip(old, new, strict=True))


def _pause(warp: Warp, changes: int | None) -> Blocking[None]:
    """Lets others run after an iteration that polled in vain.

    With `changes`, the next iteration would be the same again, so this waits until the machine's
    count has moved on from that.
    """
    machine, poll = warp.machine, warp.poll
    assert poll, "the loop has polled"
    if warp.scheduler.is_looking_ahead:
        raise Fault("would spin for ever")
    if poll.is_global:  # What it waits for may come from a block that has not started.
        machine.start_another()
    description = f"spins on {poll.subject}, which no longer changes"
    is_poll = changes is None
    yield Until(machine.changes, lambda: machine.change_count != changes, description, is_poll)


@RULES.add("cf.assert", "llvm.intr.assume")
def check(op: Op[cf.AssertOp]) -> Compute:
    problem = f"fails: {op.view.msg.value}" if op.name == "cf.assert" else "is false"

    def compute(frame: Frame[Warp], condition: Value, *bundles: Any) -> None:
        warp = frame.agent
        if not warp.defined(condition, "a condition")[warp.active.numbers].all():
            warp.machine.report(Fault(problem))

    return compute
