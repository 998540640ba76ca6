"""Making the disagreements between layouts visible."""

from mosaic_opt.core.ir import is_vector, vector_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.rewrite import OpWriter
from mosaic_opt.passes.tpu.layout_table import LayoutTable


def insert_relayouts(function: ir.Operation) -> None:
    """Passes each operand through a `tpu.relayout`, unless its vregs already suit its user."""
    table = LayoutTable()
    for op in vector_ops(function):
        if op.name == "tpu.relayout" or "in_layout" not in op.attributes:
            continue
        operands = zip(list(op.operands), table.needed(op), strict=True)
        for position, (value, needed) in enumerate(operands):
            have = table.of(value)
            if have and needed and is_vector(value) and not have.generalizes(needed):
                relayout = OpWriter(op).create("tpu.relayout", [value.type], [value], {})
                table.attach(relayout, "in_layout", [have])
                table.attach(relayout, "out_layout", [needed])
                op.operands[position] = relayout.result
