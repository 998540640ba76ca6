"""The `tpu` dialect's element types, tilings and memory spaces, in the simulator's form."""

from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import Element, Type, read_builtin_element, read_builtin_type
from mosaic_opt.sim.errors import Fault

SEMAPHORE = Element("!tpu.semaphore", 64, is_semaphore=True)
DMA_SEMAPHORE = Element("!tpu.dma_semaphore", 64, is_semaphore=True)


def read_type(type: ir.Type) -> Type:
    """Returns the simulator's form of any type that a TPU kernel can use."""
    return read_builtin_type(type, read_element, tiled_layout(type), MemorySpace.of(type))


def read_element(type: ir.Type) -> Element:
    if isinstance(type, tpu.SemaphoreType):
        return SEMAPHORE
    if isinstance(type, tpu.DMASemaphoreType):
        return DMA_SEMAPHORE
    if isinstance(type, tpu.Float8EXMYType):  # A float of at most 8 bits, in a byte of its own.
        if type.underlying_type.width > 8:
            raise Fault(f"uses the type {type}, which cannot be simulated")
        underlying = read_builtin_element(type.underlying_type)
        return Element(f"!tpu.float8_exmy<{underlying.name}>", 8, underlying.float_type)
    return read_builtin_element(type)
