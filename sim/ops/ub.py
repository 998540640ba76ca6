"""The `ub` dialect."""

from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Op, RuleSet
from mosaic_opt.sim.ops.common.elementwise import is_memref

RULES = RuleSet()


@RULES.add("ub.poison")
def poison(op: Op) -> Compute:
    expect(not is_memref(op.view.result), "of a memref cannot be simulated")
    result, origin = op.result, op.origin("the result")
    return lambda frame: op.poison.fill(result.shape, result.element.width, origin)
