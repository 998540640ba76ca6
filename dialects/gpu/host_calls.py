"""The calls with which a kernel's host function makes its TMA descriptors.

    mosaic_gpu_init_tma_desc(descriptor, base, type, rank, sizes, strides, swizzle, box)

Within wire version 1, `type` changed its meaning. It was the element's bytes in JAX 0.5.0, its bits
up to 0.5.3, and has been a code since. The type of the buffer tells them apart. All of this works
on serialized ops too.
"""

from typing import NamedTuple

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir

TILED = "mosaic_gpu_init_tma_desc"
IM2COL = "mosaic_gpu_init_tma_im2col_desc"
_BASE, _TYPE = 1, 2
"""The positions of two of their operands."""


class TmaType(NamedTuple):
    """An element type of a descriptor: its name in PTX, and its bits."""

    name: str
    width: int


TMA_TYPES = tuple(
    TmaType(name, int(name.lstrip("bfsu")))
    for name in ("b4", "u8", "u16", "u32", "u64", "f16", "f32", "bf16", "b2", "s32", "s64")
)
"""The types, by their codes."""


def callee(op: ir.Operation) -> str | None:
    """Returns the name of the function that an op calls."""
    name = op.attributes.get("callee")
    return name.value if isinstance(name, ir.FlatSymbolRefAttr) else None


def type_code(call: ir.Operation, stated: int) -> int:
    """Returns the code of a descriptor's type, given the number that its call passes."""
    width = _element_width(call.operands[_BASE])
    is_code = 0 <= stated < len(TMA_TYPES) and TMA_TYPES[stated].width == width
    if is_code or width not in (stated, 8 * stated):
        return stated
    return next((code for code, type in enumerate(TMA_TYPES) if type.width == width), stated)


def stated_widths(module: ir.Operation) -> list[tuple[ir.Operation, int]]:
    """Returns each call that passes a width, with the code that it means."""
    found = []
    for call in nested_ops(module):
        if call.name.endswith("func.call") and callee(call) == TILED and len(call.operands) > _TYPE:
            source = call.operands[_TYPE]
            stated = (
                source.owner.attributes.get("value") if isinstance(source, ir.OpResult) else None
            )
            if isinstance(stated, ir.IntegerAttr) and type_code(call, stated.value) != stated.value:
                found.append((call, type_code(call, stated.value)))
    return found


def pass_type_codes(module: ir.Operation) -> None:
    """Has every call of a deserialized module pass a code."""
    i64 = ir.IntegerType.get_signless(64)
    for call, code in stated_widths(module):
        attributes = {"value": ir.IntegerAttr.get(i64, code)}
        with ir.InsertionPoint(call), call.location:
            call.operands[_TYPE] = ir.Operation.create(
                "arith.constant", [i64], [], attributes
            ).result


def _element_width(address: ir.Value) -> int | None:
    """Follows an address back to the memref that it came from, along first operands."""
    while not isinstance(address.type, ir.MemRefType):
        if not isinstance(address, ir.OpResult) or not len(address.owner.operands):
            return None
        address = address.owner.operands[0]
    element = address.type.element_type
    return element.width if isinstance(element, ir.IntegerType | ir.FloatType) else None
