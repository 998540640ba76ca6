"""Making the disagreements between layouts visible."""

from mosaic_opt.core.ir import vector_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.infer_layout.table import LayoutTable
from mosaic_opt.passes.tpu.ir_views import is_vector


def insert_relayouts(function: ir.Operation) -> None:
    table = LayoutTable()
    for op in vector_ops(function):
        if op.name == "tpu.relayout" or "in_layout" not in op.attributes:
            continue
        for position, (value, needed) in enumerate(
            zip(list(op.operands), table.needed(op), strict=True)
        ):
            have = table.of(value)
            if is_vector(value) and have and needed and not have.generalizes(needed):
                relayout = ir.Operation.create(
                    "tpu.relayout", [value.type], [value], loc=op.location, ip=ir.InsertionPoint(op)
                )
                table.attach(relayout, "in_layout", [have])
                table.attach(relayout, "out_layout", [needed])
                op.operands[position] = relayout.result
