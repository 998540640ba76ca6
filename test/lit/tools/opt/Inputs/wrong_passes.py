from mosaic_opt import register_pass
from mosaic_opt.mlir import ir


@register_pass("swap-operands", on="func.func")
class SwapOperands:
    """Swap the operands of an op, which is wrong unless it commutes."""

    op: str

    def run(self, function):
        for each in function.regions[0].blocks[0]:
            if each.operation.name == self.op:
                each.operands[0], each.operands[1] = each.operands[1], each.operands[0]


@register_pass("drop-stores", on="func.func")
class DropStores:
    """Erase every store."""

    def run(self, function: ir.Operation):
        for each in list(function.regions[0].blocks[0]):
            if "store" in each.operation.name:
                each.erase()
