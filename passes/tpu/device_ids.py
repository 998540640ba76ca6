"""Looks up every `device_id` operand in a table that becomes the kernel's last argument."""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout_attribute
from mosaic_opt.dialects.tpu.convention import DEVICE_TABLE
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.rewrite import OpWriter, integer_type

_DEVICE_ID_SEGMENT = {
    "tpu.sem_signal": 2,
    "tpu.enqueue_dma": 4,
    "tpu.wait_dma": 4,
    "tpu.wait_dma2": 3,
}
"""Which segment of each op's operands is `device_id`, which the generated classes cannot set."""


def translate_device_ids(function: ir.Operation, devices: int) -> None:
    """Replaces each logical id by its entry in a new table, which has `devices` entries."""
    uses = [
        (op, position)
        for op in nested_ops(function)
        if (position := _device_id_position(op)) is not None
    ]
    if not uses:
        return
    layout = tiled_layout_attribute(TiledLayout(tiles=((LANES,),), strides=(1,)))
    table_type = ir.MemRefType.get(
        [devices], integer_type(32), layout, MemorySpace("smem").attribute
    )
    table = _append_argument(function, table_type)
    function.attributes[DEVICE_TABLE] = ir.UnitAttr.get()
    for op, position in uses:
        w, logical = OpWriter(op), op.operands[position]
        index = w.resize(logical, ir.IndexType.get())
        op.operands[position] = w.op("memref.load", logical.type, table, index)


def _device_id_position(op: ir.Operation) -> int | None:
    """Returns which of an op's operands is its `device_id`, if it has one."""
    if (segment := _DEVICE_ID_SEGMENT.get(op.name)) is None:
        return None
    sizes = list(ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"]))
    return sum(sizes[:segment]) if sizes[segment] else None


def _append_argument(function: ir.Operation, type: ir.Type) -> ir.Value:
    attributes = function.attributes
    old = ir.FunctionType(ir.TypeAttr(attributes["function_type"]).value)
    new = ir.FunctionType.get([*old.inputs, type], old.results)
    attributes["function_type"] = ir.TypeAttr.get(new)
    if "arg_attrs" in attributes:
        stated = ir.ArrayAttr(attributes["arg_attrs"])
        attributes["arg_attrs"] = ir.ArrayAttr.get([*stated, ir.DictAttr.get({})])
    return function.regions[0].blocks[0].add_argument(type, function.location)
