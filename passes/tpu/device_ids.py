"""Looks up every `device_id` operand in a table that becomes the kernel's last argument."""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.convention import DEVICE_TABLE
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import attribute

_SEGMENT_OF_THE_DEVICE = {
    "tpu.sem_signal": 2,
    "tpu.enqueue_dma": 4,
    "tpu.wait_dma": 4,
    "tpu.wait_dma2": 3,
}


def translate_device_ids(function: ir.Operation, devices: int) -> None:
    uses = []
    for op in nested_ops(function):
        if (segment := _SEGMENT_OF_THE_DEVICE.get(op.name)) is not None:
            sizes = attribute(op, "operandSegmentSizes")
            uses += [(op, sum(sizes[:segment]))] * sizes[segment]
    if not uses:
        return
    type = ir.Type.parse(f"memref<{devices}xi32, #tpu.tiled<(128),[1]>, #tpu.memory_space<smem>>")
    table = _append_argument(function, type)
    for op, position in uses:
        logical = op.operands[position]
        with ir.InsertionPoint(op), op.location:
            index = ir.Operation.create("arith.index_cast", [ir.IndexType.get()], [logical]).result
            physical = ir.Operation.create("memref.load", [logical.type], [table, index]).result
        op.operands[position] = physical


def _append_argument(function: ir.Operation, type: ir.Type) -> ir.Value:
    attributes = function.attributes
    attributes[DEVICE_TABLE] = ir.UnitAttr.get()
    old = ir.FunctionType(ir.TypeAttr(attributes["function_type"]).value)
    attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get([*old.inputs, type], old.results)
    )
    if "arg_attrs" in attributes:
        stated = ir.ArrayAttr(attributes["arg_attrs"])
        attributes["arg_attrs"] = ir.ArrayAttr.get([*stated, ir.DictAttr.get({})])
    return function.regions[0].blocks[0].add_argument(type, function.location)
