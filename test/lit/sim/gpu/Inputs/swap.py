from mosaic_opt import register_pass
from mosaic_opt.mlir import ir


@register_pass("swap-subtractions", on="builtin.module")
class SwapSubtractions:
    """Swap the operands of each subtraction, which is wrong."""

    def run(self, module):
        def visit(op):
            if op.name == "arith.subi":
                op.operands[0], op.operands[1] = op.operands[1], op.operands[0]
            return ir.WalkResult.ADVANCE

        module.operation.walk(visit)
