"""Loops, branches, calls and scopes. An op with a region can block, so each is a generator."""

from collections.abc import Sequence
from typing import Any

from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import Fault, Site, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Jump, Op, runs
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.ops.integer import reader
from mosaic_opt.sim.tpu.semaphores import Blocking
from mosaic_opt.sim.values import Value

Results = Blocking[Sequence[Any]]


@runs("func.return", "scf.yield", "tpu.yield")
def leave(op: Op) -> Compute:
    return lambda *operands: operands


@runs("scf.condition")
def condition(op: Op) -> Compute:
    return lambda flag, *operands: (bool(op.mask(flag, "a loop's condition")), *operands)


@runs("scf.for")
def counted_loop(op: Op) -> Compute:
    body, element = op.region(0), op.operands[0].element
    read = reader(element, "unsignedCmp" not in op.source.attributes)

    def compute(frame: Frame, *operands: Any) -> Results:
        first, end, step = (
            int(read(op.poison.require(each, "a loop's bound"))) for each in operands[:3]
        )
        expect(step > 0, f"has a step of {step}, which must be positive")
        carried: Sequence[Any] = operands[3:]
        for number in range(first, end, step):
            frame.agent.count_loop_step()
            carried = yield from body.run(frame, (Value(element.bits(number)), *carried))
        return carried

    return compute


@runs("scf.while")
def loop(op: Op) -> Compute:
    before, after = op.region(0), op.region(1)

    def compute(frame: Frame, *operands: Any) -> Results:
        carried: Sequence[Any] = operands
        while True:
            goes_on, *carried = yield from before.run(frame, carried)
            if not goes_on:
                break
            frame.agent.count_loop_step()
            carried = yield from after.run(frame, carried)
        return carried

    return compute


@runs("scf.if")
def branch(op: Op) -> Compute:
    then, otherwise = op.region(0), op.region(1)

    def compute(frame: Frame, flag: Value) -> Results:
        taken = then if op.mask(flag, "a branch's condition") else otherwise
        return (yield from taken.run(frame)) if taken.blocks else ()

    return compute


@runs("scf.index_switch")
def switch(op: Op) -> Compute:
    default = op.region(0)
    cases = {case: op.region(number) for number, case in enumerate(op.attribute("cases"), 1)}

    def compute(frame: Frame, index: Value) -> Results:
        return (yield from cases.get(op.integer(index, "a switch's index"), default).run(frame))

    return compute


@runs("tpu.region", "tpu.trace", "scf.execute_region")
def scope(op: Op) -> Compute:
    body, end = op.region(0), Site("the end of a scope", op.site.location)

    def compute(frame: Frame) -> Results:
        outer = len(frame.agent.scoped)
        results = yield from body.run(frame)
        expect(len(results) == len(op.results), "must yield one value for each of its results")
        if op.name == "tpu.region":
            frame.agent.release(outer, end)
        return results

    return compute


@runs("func.call")
def call(op: Op) -> Compute:
    callee = op.attribute("callee")

    def compute(core: Core, *arguments: Any) -> Results:
        core.count_loop_step()
        try:
            return (yield from op.program.function(callee).call(core, arguments))
        except RecursionError:
            raise Fault("recurses too deeply") from None

    return compute


@runs("cf.br", "cf.cond_br")
def jump(op: Op) -> Compute:
    blocks = list(op.source.block.region.blocks)
    targets = [blocks.index(successor) for successor in op.source.successors]
    split = op.splitter() if op.name == "cf.cond_br" else None

    def compute(core: Core, *operands: Any) -> Jump:
        core.count_loop_step()
        if split is None:
            return Jump(targets[0], operands)
        (flag,), *arguments = split(operands)
        side = 0 if op.mask(flag, "a branch's condition") else 1
        return Jump(targets[side], arguments[side])

    return compute


@runs("cf.assert")
def assertion(op: Op) -> Compute:
    message = op.attribute("msg")
    return lambda flag: expect(op.mask(flag, "an assertion's condition"), f"fails: {message}")


@runs("tpu.iteration_bound")
def iteration_bound(op: Op) -> Compute:
    dim = op.attribute("dim")

    def compute(core: Core) -> Value:
        expect(
            0 <= dim < len(core.grid), f"asks for dimension {dim} of a grid with {len(core.grid)}"
        )
        return Value(I32.bits(core.grid[dim]))

    return compute
