"""How wide the TPU holds each element type, and which types are semaphores."""

from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu

WORD_BITS = 32


def is_semaphore(element: ir.Type) -> bool:
    return isinstance(element, tpu.SemaphoreType | tpu.DMASemaphoreType)


def bitwidth(element: ir.Type) -> int:
    """Returns the bits that one element takes in a vreg or in memory.

    An index, a semaphore and a mask's flag each take a word, unless the mask's layout says
    otherwise. A 6-bit number, and a `!tpu.float8_exmy` of any width, take a byte.
    """
    if isinstance(element, tpu.Float8EXMYType):
        return 8
    if not isinstance(element, ir.IntegerType | ir.FloatType) or element.width == 1:
        return WORD_BITS
    return 8 if element.width == 6 else element.width
