"""Element types. Every value is held as its raw bits, and read as a number when an op needs one."""

import math
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import ml_dtypes
import numpy as np

from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.sim.errors import Fault

Array = Any
"""A numpy array, or the scalar that numpy gives in place of one of rank 0."""

MAX_ELEMENTS = 1 << 28
"""In a vector. No chip's VMEM holds more."""

_FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


@cache
def storage(width: int) -> np.dtype:
    """The unsigned type whose low bits hold an element of this width."""
    return np.dtype(f"u{1 << (max(width, 8) - 1).bit_length() - 3}")


@dataclass(frozen=True)
class Element:
    name: str
    width: int
    float_type: Any = None

    @cached_property
    def storage(self) -> np.dtype:
        return storage(self.width)

    @cached_property
    def _signed(self) -> np.dtype:
        return np.dtype(f"i{self.storage.itemsize}")

    @property
    def is_semaphore(self) -> bool:
        return self.name.endswith("semaphore")

    def signed(self, bits: Array) -> Array:
        if self.width == 8 * self.storage.itemsize:
            return bits.view(self._signed)
        sign = 1 << self.width - 1
        return (bits ^ sign).view(self._signed) - sign

    def number(self, bits: Array) -> Array:
        """Floats as f32 or f64, and integers as signed unless the type says otherwise."""
        if self.float_type is None:
            return bits if self.name.startswith("u") or self.width == 1 else self.signed(bits)
        floats = bits.view(self.float_type)
        return floats if self.width >= 32 else floats.astype(np.float32)

    def bits(self, numbers: Array) -> Array:
        """Floats round to nearest even, and integers wrap."""
        if self.float_type is not None:
            return np.asarray(numbers).astype(self.float_type, copy=False).view(self.storage)
        wrapped = np.asarray(numbers).astype(self.storage, copy=False)
        return (
            wrapped if self.width == 8 * self.storage.itemsize else wrapped & (1 << self.width) - 1
        )


@cache
def element(name: str) -> Element:
    """The element type that MLIR prints as `name`."""
    if name in _FLOATS:
        return Element(name, ml_dtypes.finfo(_FLOATS[name]).bits, _FLOATS[name])
    if (match := re.fullmatch(r"!tpu\.float8_exmy<(f[468]E\w+)>", name)) and match[1] in _FLOATS:
        return Element(name, 8, _FLOATS[match[1]])
    if (match := re.fullmatch(r"[su]?i(\d+)", name)) and 0 < int(match[1]) <= 64:
        return Element(name, int(match[1]))
    if name in ("index", "!tpu.semaphore", "!tpu.dma_semaphore"):
        return Element(name, 64)
    raise Fault(f"uses the type {name}, which cannot be simulated")


I1, I32, INDEX, F32 = map(element, ("i1", "i32", "index", "f32"))


@dataclass(frozen=True)
class Type:
    """A scalar, vector or memref type."""

    element: Element
    shape: tuple[Any, ...] = ()
    """A memref's dynamic sizes are None."""
    layout: TiledLayout | None = None
    space: MemorySpace | None = None

    @classmethod
    def of(cls, type: ir.Type) -> "Type":
        if isinstance(type, ir.VectorType) and not type.scalable:
            if math.prod(type.shape) > MAX_ELEMENTS:
                raise Fault(f"uses {type}, which has more than {MAX_ELEMENTS:,} elements")
            return cls(element(str(type.element_type)), tuple(type.shape))
        if not isinstance(type, ir.MemRefType):
            return cls(element(str(type)))
        layout = tiled_layout(type)
        identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(type.rank, type.context))
        # JAX 0.7 and 0.8 give a slice the strides that it has anyway.
        is_plain = type.layout == identity or isinstance(type.layout, ir.StridedLayoutAttr)
        if layout is None and not is_plain:
            raise Fault(f"uses the layout {type.layout}, which cannot be simulated")
        shape = tuple(None if size < 0 else size for size in type.shape)
        return cls(element(str(type.element_type)), shape, layout, MemorySpace.of(type))

    @property
    def size(self) -> int:
        return math.prod(self.shape)
