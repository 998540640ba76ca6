"""Reads Triton's types and encodings."""

import math
from typing import Any

import numpy as np

from mosaic_opt.core.ir import element_type, entries_of
from mosaic_opt.layout.triton import encodings
from mosaic_opt.layout.triton.distributed import (
    Blocked,
    DotOperand,
    Encoding,
    Linear,
    Mma,
    Slice,
    lay_out,
)
from mosaic_opt.layout.triton.linear import LinearLayout, Shape
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg


class EncodingError(ValueError):
    """An encoding parses, but we do not know where it puts the elements."""


def _plain(attribute: ir.Attribute) -> Any:
    if isinstance(attribute, ir.ArrayAttr):
        return list(map(_plain, attribute))
    return attribute.value if isinstance(attribute, ir.IntegerAttr | ir.BoolAttr) else attribute


def fields_of(encoding: ir.Attribute | None) -> dict[str, Any]:
    """Returns an encoding's numbers and lists as Python's. A parent stays an attribute."""
    if not isinstance(encoding, ttg.Encoding):
        raise EncodingError(
            f"uses {str(encoding).partition('<')[0]}, which is only read and written"
        )
    fields = {name: _plain(field) for name, field in entries_of(encoding.fields).items()}
    if (
        fields.get("block")
        or fields.get("CGALayout")
        or math.prod(fields.get("CTAsPerCGA", ())) > 1
    ):
        raise EncodingError("uses an encoding for several blocks, which is only read and written")
    return fields


def read_encoding(encoding: ir.Attribute | None) -> Encoding:
    """Returns a distributed encoding as a value."""
    fields = fields_of(encoding)
    if isinstance(encoding, ttg.SliceAttr):
        return Slice(fields["dim"], read_encoding(fields["parent"]))
    if isinstance(encoding, ttg.LinearAttr):
        return Linear(*(tuple(map(tuple, fields[key])) for key in ("register", "lane", "warp")))
    if isinstance(encoding, ttg.BlockedAttr):
        keys = "sizePerThread", "threadsPerWarp", "warpsPerCTA", "order"
        return Blocked(*(tuple(fields[key]) for key in keys))
    if isinstance(encoding, ttg.NvidiaMmaAttr):
        warps, instruction = tuple(fields["warpsPerCTA"]), tuple(fields["instrShape"])
        return Mma(fields["versionMajor"], fields["versionMinor"], warps, instruction)
    if isinstance(encoding, ttg.DotOperandAttr):
        return DotOperand(fields["opIdx"], read_encoding(fields["parent"]), fields.get("kWidth", 0))
    raise EncodingError("needs a distributed encoding")


def read_layout(encoding: ir.Attribute, shape: Shape) -> LinearLayout:
    """Returns what a distributed encoding means for a shape of its rank."""
    return lay_out(read_encoding(encoding), shape)


def encoding_of(tensor: ir.Value) -> Encoding:
    return read_encoding(ir.RankedTensorType(tensor.type).encoding)


def encoded_type(tensor: ir.Value, encoding: Encoding) -> ir.RankedTensorType:
    """Returns a tensor's type with another encoding."""
    type = ir.RankedTensorType(tensor.type)
    return ir.RankedTensorType.get(type.shape, type.element_type, ir.Attribute.parse(str(encoding)))


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def layout_of(type: ir.Type) -> LinearLayout | None:
    """Returns None for a scalar, and for a tensor of TTIR."""
    if not isinstance(type, ir.RankedTensorType) or type.encoding is None:
        return None
    return read_layout(type.encoding, tuple(type.shape))


def read_offsets(encoding: ir.Attribute | None, shape: Shape) -> np.ndarray:
    """Returns the offset of each element of a new buffer. A first dimension may count buffers."""
    fields = fields_of(encoding)
    rank = len(fields["order"]) if "order" in fields else fields.get("rank", 2)
    if len(shape) > rank:
        one = read_offsets(encoding, shape[1:])
        return np.stack([one + number * one.size for number in range(shape[0])])
    if isinstance(encoding, ttg.NvmmaSharedAttr) and not fields.get("fp4Padded"):
        return encodings.nvmma_offsets(
            shape,
            swizzle=fields["swizzlingByteWidth"],
            bits=fields["elementBitWidth"],
            is_transposed=fields["transposed"],
        )
    if not isinstance(encoding, ttg.SwizzledSharedAttr):
        raise EncodingError("needs a swizzled_shared or an nvmma_shared encoding with no padding")
    is_whole = shape[fields["order"][0]].bit_count() == 1
    return encodings.swizzled_offsets(
        shape,
        vec=fields["vec"],
        per_phase=fields["perPhase"],
        max_phase=fields["maxPhase"] if is_whole else 1,
        order=fields["order"],
    )


def tensor_of(value: ir.Value) -> ir.RankedTensorType:
    """Returns a tensor's type, or that of a tensor with a buffer's shape, elements and encoding."""
    type = value.type
    return type.view if isinstance(type, ttg.MemDescType) else ir.RankedTensorType(type)


def element_bytes(type: ir.Type) -> int:
    """Returns the room that a scalar, or an element of a tensor, takes in memory."""
    element = type.element_type if isinstance(type, ir.RankedTensorType) else type
    if isinstance(element, tt.PointerType):
        return 8
    return -(-element.width // 8) if isinstance(element, ir.IntegerType | ir.FloatType) else 8


def pointee_bytes(pointers: ir.Value) -> int:
    return element_bytes(tt.PointerType(element_type(pointers)).pointee)


def byte_offsets(buffer: ir.Value) -> np.ndarray:
    """Returns the first byte of each element of a buffer that starts at 0."""
    type = tensor_of(buffer)
    return np.asarray(read_offsets(type.encoding, tuple(type.shape)) * element_bytes(type))


def buffer_bytes(buffer: ir.Value) -> int:
    type = tensor_of(buffer)
    return math.prod(type.shape) * element_bytes(type)
