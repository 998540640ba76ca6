"""The `cf` dialect. A branch counts as a loop's iteration does, since it may go backward."""

from collections.abc import Sequence
from typing import Any

from mosaic_opt.mlir.dialects import cf
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Compute, Frame, Jump, Op, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()


def _successors(op: Op) -> list[int]:
    """Returns the number, in the op's region, of each block that it can go to."""
    blocks = list(op.source.block.region.blocks)
    return [blocks.index(successor) for successor in op.source.successors]


@RULES.add("cf.br")
def branch(op: Op[cf.BranchOp]) -> Compute:
    (target,) = _successors(op)

    def compute(frame: Frame, *arguments: Any) -> Jump:
        frame.agent.count_loop_step()
        return Jump(target, arguments)

    return compute


@RULES.add("cf.cond_br")
def conditional_branch(op: Op[cf.CondBranchOp]) -> Compute:
    true_target, false_target = _successors(op)

    def compute(
        frame: Frame, condition: Value, if_true: Sequence[Any], if_false: Sequence[Any]
    ) -> Jump:
        frame.agent.count_loop_step()
        if op.mask(condition, "a branch's condition"):
            return Jump(true_target, if_true)
        return Jump(false_target, if_false)

    return op.bind(compute, op.view.condition, op.view.trueDestOperands, op.view.falseDestOperands)


@RULES.add("cf.assert")
def assertion(op: Op[cf.AssertOp]) -> Compute:
    message = f"fails: {op.view.msg.value}"

    def compute(frame: Frame, condition: Value) -> None:
        if not op.mask(condition, "an assertion's condition"):
            op.interpreter.report(Fault(message))

    return compute
