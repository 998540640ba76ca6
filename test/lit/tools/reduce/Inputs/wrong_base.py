from mosaic_opt import register_pass
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import math


@register_pass("wrong-base", on="func.func")
class WrongBase:
    """Take `exp2` for `exp`."""

    def run(self, function):
        for op in nested_ops(function):
            if op.name == "math.exp":
                op.result.replace_all_uses_with(math.exp2(op.operands[0], ip=ir.InsertionPoint(op)))
                op.erase()
