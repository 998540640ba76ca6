"""The simulator's forms of Triton's types. A pointer is its address."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mosaic_opt.dialects.triton.encodings import EncodingError
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg
from mosaic_opt.sim.elements import Array, Element, Type, read_builtin_element
from mosaic_opt.sim.errors import Fault

POINTER = Element("pointer", 64, is_unsigned=True)
_OPAQUE = Element("opaque", 64)
"""Buffers, descriptors and tokens are Python objects, which ops only pass on."""


def read_element(type: ir.Type) -> Element:
    if isinstance(type, ttg.MemDescType | ttg.AsyncTokenType | tt.DescriptorType):
        return _OPAQUE
    return POINTER if isinstance(type, tt.PointerType) else read_builtin_element(type)


def read_type(type: ir.Type) -> Type:
    if isinstance(type, ir.RankedTensorType):
        return Type(read_element(type.element_type), tuple(type.shape))
    return Type(read_element(type))


@contextmanager
def reading_encodings() -> Iterator[None]:
    try:
        yield
    except EncodingError as error:
        raise Fault(f"{error}, and cannot be simulated") from None


class Descriptor(NamedTuple):
    """An array in global memory. Dimensions are major first, and strides count bytes."""

    base: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    pads_with_nan: bool = False

    def addresses(self, indices: list[Array]) -> tuple[Array, Array]:
        """Returns the address of each element of a block, and whether it is inside the array."""
        addresses, inside = np.array(self.base, np.int64), np.array(True)
        for index, size, stride in zip(np.ix_(*indices), self.sizes, self.strides, strict=True):
            addresses, inside = addresses + index * stride, inside & (index >= 0) & (index < size)
        return addresses.view(np.uint64), inside
