import signal

from mosaic_opt import register_pass
from mosaic_opt.mlir import ir


@register_pass("swap-operands", on="func.func")
class SwapOperands:
    """Swap the operands of an op, which is wrong unless it commutes."""

    op: str

    def run(self, function):
        for op in function.regions[0].blocks[0]:
            if op.operation.name == self.op:
                op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


@register_pass("drop-stores", on="func.func")
class DropStores:
    """Erase every store."""

    def run(self, function: ir.Operation):
        for op in list(function.regions[0].blocks[0]):
            if "store" in op.operation.name:
                op.erase()


@register_pass("drop-precision", on="func.func")
class DropPrecision:
    """Remove the precision of every op."""

    def run(self, function):
        for op in function.regions[0].blocks[0]:
            if "precision" in op.attributes:
                del op.attributes["precision"]


@register_pass("interrupt")
class Interrupt:
    """Press Ctrl-C."""

    def run(self, module):
        signal.raise_signal(signal.SIGINT)
