"""Scopes, and the bounds of the grid."""

from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import Site, expect, expect_agreement
from mosaic_opt.sim.interpreter import Compute, Frame, Op, Results, RuleSet
from mosaic_opt.sim.ops.common.elementwise import is_interchangeable
from mosaic_opt.sim.regions import Region
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.values import Value

RULES = RuleSet()


def _translate_body(op: Op[tpu.RegionOp | tpu.TraceOp]) -> Region:
    """Returns the op's region, having checked that it fits the op, which no verifier does."""
    body = op.translate(op.view.region)
    (block,) = op.view.region.blocks
    expect(not block.arguments, "has a body with arguments, which nothing gives")
    yielded, results = list(block.operations[-1].operands), list(op.view.results_)
    expect(len(yielded) == len(results), "must yield one value for each of its results")
    for value, result in zip(yielded, results, strict=True):
        if not is_interchangeable(op, value, result):
            expect_agreement(False, f"it yields {value.type} for a result of {result.type}")
    return body


@RULES.add("tpu.region")
def scope(op: Op[tpu.RegionOp]) -> Compute:
    """What is allocated inside the region lives until its end."""
    body, end = _translate_body(op), Site("the end of a scope", op.source)

    def compute(frame: Frame[Core]) -> Results:
        outer_count = len(frame.agent.scoped)
        results = yield from body.run(frame)
        frame.agent.release(outer_count, end)
        return results

    return compute


@RULES.add("tpu.trace")
def trace(op: Op[tpu.TraceOp]) -> Compute:
    return _translate_body(op).run


@RULES.add("tpu.yield")
def leave(op: Op) -> Compute:
    return lambda frame, *operands: operands


@RULES.add("tpu.iteration_bound")
def iteration_bound(op: Op[tpu.IterationBoundOp]) -> Compute:
    dim = op.view.dim.value

    def compute(frame: Frame[Core]) -> Value:
        grid = frame.agent.grid
        expect(0 <= dim < len(grid), f"asks for dimension {dim} of a grid with {len(grid)}")
        return Value(I32.bits(grid[dim]))

    return compute
