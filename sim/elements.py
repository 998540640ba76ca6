"""Types. Every value is held as its raw bits, and is read as a number when an op needs one.

>>> BF16 = float_element(ml_dtypes.bfloat16)
>>> bits = BF16.bits([1.0, -2.5])
>>> [hex(word) for word in bits], BF16.number(bits)
(['0x3f80', '0xc020'], array([ 1. , -2.5], dtype=float32))
>>> I4 = integer_element(4)
>>> I4.bits([-1, 9]), I4.number(I4.bits([-1, 9]))
(array([15,  9], dtype=uint8), array([-1, -7], dtype=int8))
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol

import ml_dtypes
import numpy as np

from mosaic_opt.core.ir import MAX_RANK
from mosaic_opt.mlir import ir
from mosaic_opt.sim.errors import Fault

Array = Any
"""A numpy array, or the scalar that numpy gives in place of one of rank 0."""

MAX_ELEMENTS = 1 << 28
"""The most elements that a vector may have. No chip's fast memory holds more."""

MAX_WIDTH = 64
"""The bits in numpy's widest integers."""


@cache
def storage(width: int) -> np.dtype:
    """Returns the narrowest unsigned type whose low bits can hold an element of this width."""
    bits = 1 << (max(width, 8) - 1).bit_length()
    return np.dtype(f"u{bits // 8}")


@dataclass(frozen=True)
class Element:
    """The type of a scalar, or of the elements of a vector or memref."""

    name: str
    """What MLIR calls it. This is for messages."""
    width: int
    float_type: Any = None
    """The numpy type of a float. An integer has none."""
    is_unsigned: bool = False
    """True of `ui32`, but not of the signless `i32`."""
    is_semaphore: bool = False
    """True of elements that agents signal and wait on, and that hold no data."""

    @cached_property
    def storage(self) -> np.dtype:
        return storage(self.width)

    @cached_property
    def _signed_storage(self) -> np.dtype:
        return np.dtype(f"i{self.storage.itemsize}")

    @cached_property
    def _fills_storage(self) -> bool:
        return self.width == 8 * self.storage.itemsize

    def signed(self, bits: Array) -> Array:
        """Reads bits as two's complement integers."""
        if self._fills_storage:
            return bits.view(self._signed_storage)
        sign = 1 << (self.width - 1)
        return (bits ^ sign).view(self._signed_storage) - sign

    def number(self, bits: Array) -> Array:
        """Reads floats as f32 or f64, and integers as signed unless they are unsigned or `i1`."""
        if self.float_type is None:
            return bits if self.is_unsigned or self.width == 1 else self.signed(bits)
        floats = bits.view(self.float_type)
        return floats if self.width >= 32 else floats.astype(np.float32)

    def reader(self, signed: bool) -> Callable[[Array], Array]:
        """Returns the function that reads bits as numbers, for an op that states the sign."""
        if self.float_type is not None:
            return self.number
        return self.signed if signed else lambda bits: bits

    def bits(self, numbers: Array) -> Array:
        """Returns the bits of numbers. Floats round to nearest even, and integers wrap."""
        if self.float_type is not None:
            return np.asarray(numbers).astype(self.float_type, copy=False).view(self.storage)
        wrapped = np.asarray(numbers).astype(self.storage, copy=False)
        return wrapped if self._fills_storage else wrapped & ((1 << self.width) - 1)


_FLOATS: list[tuple[type[ir.Type], str, Any]] = [
    (ir.F32Type, "f32", np.float32),
    (ir.BF16Type, "bf16", ml_dtypes.bfloat16),
    (ir.F16Type, "f16", np.float16),
    (ir.F64Type, "f64", np.float64),
    (ir.Float8E5M2Type, "f8E5M2", ml_dtypes.float8_e5m2),
    (ir.Float8E4M3Type, "f8E4M3", ml_dtypes.float8_e4m3),
    (ir.Float8E3M4Type, "f8E3M4", ml_dtypes.float8_e3m4),
    (ir.Float8E4M3FNType, "f8E4M3FN", ml_dtypes.float8_e4m3fn),
    (ir.Float8E4M3FNUZType, "f8E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
    (ir.Float8E5M2FNUZType, "f8E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
    (ir.Float8E4M3B11FNUZType, "f8E4M3B11FNUZ", ml_dtypes.float8_e4m3b11fnuz),
    (ir.Float8E8M0FNUType, "f8E8M0FNU", ml_dtypes.float8_e8m0fnu),
    (ir.Float6E2M3FNType, "f6E2M3FN", ml_dtypes.float6_e2m3fn),
    (ir.Float6E3M2FNType, "f6E3M2FN", ml_dtypes.float6_e3m2fn),
    (ir.Float4E2M1FNType, "f4E2M1FN", ml_dtypes.float4_e2m1fn),
]
"""Each float type's class in MLIR, its name, and its type in numpy."""


@cache
def float_element(float_type: Any) -> Element:
    """Returns the element type for a float type of numpy or ml_dtypes."""
    (name,) = (name for _, name, known in _FLOATS if known == float_type)
    return Element(name, ml_dtypes.finfo(float_type).bits, float_type)


@cache
def integer_element(width: int, prefix: str = "i") -> Element:
    """Returns an integer type. The prefix is MLIR's: `i` (signless), `si` or `ui`."""
    return Element(f"{prefix}{width}", width, is_unsigned=prefix == "ui")


I1 = integer_element(1)
I32 = integer_element(32)
INDEX = Element("index", 64)
F32 = float_element(np.float32)


def read_builtin_element(type: ir.Type) -> Element:
    """Returns the element type for one of MLIR's integer, index or float types."""
    if isinstance(type, ir.IntegerType) and 0 < type.width <= MAX_WIDTH:
        if type.is_signless:
            return integer_element(type.width)
        return integer_element(type.width, "ui" if type.is_unsigned else "si")
    if isinstance(type, ir.IndexType):
        return INDEX
    for mlir_class, _, float_type in _FLOATS:
        if isinstance(type, mlir_class):
            return float_element(float_type)
    raise Fault(f"uses the type {type}, which cannot be simulated")


class Layout(Protocol):
    """A backend's arrangement of a memref's elements in tiles. Addresses count elements."""

    @property
    def strides(self) -> tuple[int | None, ...]:
        """The stride of each dimension, in tiles. None stands for one given at run time."""

    @property
    def first_tile(self) -> tuple[int, ...]:
        """The size of the outermost tile in each dimension."""

    def padded(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Returns a shape, rounded up to whole tiles."""

    def address(self, index: Sequence[Array]) -> Array:
        """Returns the address of an index, which has an integer or array for each dimension."""

    def extent(self, shape: Sequence[int]) -> int:
        """Returns the number of elements that a buffer needs for this shape."""


@dataclass(frozen=True)
class Type:
    """A scalar, vector or memref type."""

    element: Element
    shape: tuple[Any, ...] = ()
    """A memref's dynamic sizes are None."""
    layout: Layout | None = None
    """A memref with no layout is row-major."""
    space: Any = None
    """A memref's memory space, as a value that only its backend reads."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def read_builtin_type(
    type: ir.Type,
    read_element: Callable[[ir.Type], Element] = read_builtin_element,
    layout: Layout | None = None,
    space: Any = None,
) -> Type:
    """Returns the simulator's form of a scalar, vector or memref type.

    A backend passes what only it can read: its element types, and a memref's layout and space.
    """
    if isinstance(type, ir.VectorType | ir.MemRefType) and type.rank > MAX_RANK:
        raise Fault(f"uses a rank of {type.rank}, and the limit is {MAX_RANK}")
    if isinstance(type, ir.VectorType) and not type.scalable:
        if math.prod(type.shape) > MAX_ELEMENTS:
            raise Fault(f"uses {type}, which has more than {MAX_ELEMENTS:,} elements")
        return Type(read_element(type.element_type), tuple(type.shape))
    if not isinstance(type, ir.MemRefType):
        return Type(read_element(type))
    if layout is None and not _has_plain_layout(type):
        raise Fault(f"uses the layout {type.layout}, which cannot be simulated")
    shape = tuple(None if size < 0 else size for size in type.shape)
    return Type(read_element(type.element_type), shape, layout, space)


def _has_plain_layout(type: ir.MemRefType) -> bool:
    """Says whether a memref's layout can be ignored.

    A view carries its own strides at run time, so a type that states them adds nothing. JAX 0.7 and
    0.8 state them for every slice.
    """
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(type.rank, type.context))
    return type.layout == identity or isinstance(type.layout, ir.StridedLayoutAttr)
