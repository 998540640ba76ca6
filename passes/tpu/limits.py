"""Refuses the vectors that no chip could hold, before a pass spends time and memory on them."""

import math

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import MAX_RANK, AnyOp, is_integer
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir

MAX_BYTES = 128 << 20
"""The most VMEM that any chip has."""
MAX_VREGS = 1 << 18
"""Eight times `MAX_BYTES` in vregs, as padding can be in vregs that are never all live."""
_VECTOR_BITWIDTHS = (2, 4, 8, 16, 32)


def check_rank(op: AnyOp, type: ir.ShapedType) -> None:
    """Raises `OpError` at `op` if a vector or memref has too many dimensions."""
    if type.rank > MAX_RANK:
        raise OpError(op, f"'{op.name}' uses a rank of {type.rank}, and the limit is {MAX_RANK}")


def check_size(op: AnyOp, type: ir.VectorType, layout: VectorLayout | None = None) -> None:
    """Raises `OpError` at `op` if the vector is too large, by itself or padded to the layout."""
    check_rank(op, type)
    if type.scalable:
        raise OpError(op, f"no TPU has scalable vectors, such as {type}; state the size")
    shape, element = type.shape, type.element_type
    bits = math.prod(shape) * (1 if is_integer(element, 1) else bitwidth(element))
    if bits > MAX_BYTES * 8 or (layout and layout.vreg_count(shape) > MAX_VREGS):
        raise OpError(op, f"{type} is larger than any chip's VMEM; use smaller blocks")


def check_elements(op: AnyOp, type: ir.VectorType) -> None:
    """Raises `OpError` at `op` if no vreg holds the vector's type of element."""
    element = type.element_type
    if bitwidth(element) not in _VECTOR_BITWIDTHS or isinstance(element, ir.IndexType):
        raise OpError(op, f"no TPU has vectors of {element}; use a type of at most 32 bits")
