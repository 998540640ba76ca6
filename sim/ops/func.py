"""The `func` dialect. A call counts as a loop's iteration does, since it may recurse."""

from typing import Any

from mosaic_opt.mlir.dialects import func
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Compute, Frame, Op, Results, RuleSet

RULES = RuleSet()


@RULES.add("func.call")
def call(op: Op[func.CallOp]) -> Compute:
    name = op.view.callee.value

    def compute(frame: Frame, *arguments: Any) -> Results:
        frame.agent.count_loop_step()
        try:
            # It is translated on its first call, so a function can call itself.
            callee = op.interpreter.function(name)
            return (yield from callee.call(frame.agent, arguments))
        except RecursionError:
            raise Fault("recurses too deeply") from None

    return compute


@RULES.add("func.return")
def leave(op: Op) -> Compute:
    return lambda frame, *operands: operands
