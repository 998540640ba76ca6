"""The `scf` dialect. An op inside a region can block, so each compute here is a generator."""

from collections.abc import Sequence
from typing import Any

from mosaic_opt.mlir.dialects import scf
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, Results, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()


@RULES.add("scf.yield")
def leave(op: Op) -> Compute:
    return lambda frame, *operands: operands


@RULES.add("scf.for")
def for_loop(op: Op[scf.ForOp]) -> Compute:
    body = op.translate(op.view.region)
    element = op.type(op.view.lowerBound).element
    read = element.reader(signed=not op.view.unsignedCmp)

    def read_bound(bound: Value) -> int:
        return int(read(op.poison.require(bound, "a loop's bound")))

    def compute(frame: Frame, lower: Value, upper: Value, stride: Value, *initial: Any) -> Results:
        first, end, step = read_bound(lower), read_bound(upper), read_bound(stride)
        expect(step > 0, f"has a step of {step}, which must be positive")
        carried: Sequence[Any] = initial
        for number in range(first, end, step):
            frame.agent.count_loop_step()
            carried = yield from body.run(frame, (Value(element.bits(number)), *carried))
        return carried

    return compute


@RULES.add("scf.while")
def while_loop(op: Op[scf.WhileOp]) -> Compute:
    before, after = op.translate(op.view.before), op.translate(op.view.after)

    def compute(frame: Frame, *initial: Any) -> Results:
        carried: Sequence[Any] = initial
        while True:
            goes_on, *carried = yield from before.run(frame, carried)
            if not goes_on:
                return carried
            frame.agent.count_loop_step()
            carried = yield from after.run(frame, carried)

    return compute


@RULES.add("scf.condition")
def condition(op: Op) -> Compute:
    """The enclosing `scf.while` gets a Python bool, and then the values to carry."""
    return lambda frame, flag, *carried: (bool(op.mask(flag, "a loop's condition")), *carried)


@RULES.add("scf.if")
def branch(op: Op[scf.IfOp]) -> Compute:
    then, otherwise = op.translate(op.view.thenRegion), op.translate(op.view.elseRegion)

    def compute(frame: Frame, condition: Value) -> Results:
        taken = then if op.mask(condition, "a branch's condition") else otherwise
        if not taken.blocks:
            return ()
        return (yield from taken.run(frame))

    return compute


@RULES.add("scf.index_switch")
def switch(op: Op[scf.IndexSwitchOp]) -> Compute:
    default = op.translate(op.view.defaultRegion)
    cases = {
        case: op.translate(region)
        for case, region in zip(op.view.cases, op.view.caseRegions, strict=True)
    }

    def compute(frame: Frame, index: Value) -> Results:
        return cases.get(op.integer(index, "a switch's index"), default).run(frame)

    return compute


@RULES.add("scf.execute_region")
def execute_region(op: Op[scf.ExecuteRegionOp]) -> Compute:
    return op.translate(op.view.region).run
