"""A memref at run time: a pointer, an offset, sizes and strides, as LLVM has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.gpu.access import Space
from mosaic_opt.sim.gpu.lanes import Aggregate
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value, derive

Number = Any
"""A Python integer, or an `int64` for each lane."""


@dataclass(slots=True)
class MemRef:
    """A view of memory. The offset and the strides count elements. It never changes."""

    pointer: Number
    offset: Number
    sizes: Sequence[Number]
    strides: Sequence[Number]
    extent: tuple[Number, int] | None = None
    """The address and the bytes of the buffer in shared memory that it was cut from."""
    undefined: tuple[Value, ...] = ()
    """The values that it was computed from and that are undefined in some lane."""

    def to_value(self, number: Number) -> Value:
        """Returns one of its numbers as a 64-bit integer."""
        bits = np.broadcast_to(np.int64(number), LANES) if type(number) is int else number
        return derive(bits.view(np.uint64), 64, *self.undefined)

    def to_struct(self) -> Aggregate:
        pointer, lists = self.to_value(self.pointer), (self.sizes, self.strides)
        arrays = [Aggregate([self.to_value(number) for number in numbers]) for numbers in lists]
        return Aggregate([pointer, pointer, self.to_value(self.offset), *arrays])

    def address(self, warp: Warp, indices: Sequence[Value], width: int, size: int) -> Value:
        """Returns the address of an element, at which `size` bytes must be inside the extent."""
        position = self.offset
        for index, stride in zip(indices, self.strides, strict=True):
            position = position + warp.defined(index, "an index").view(np.int64) * stride
        address = self.pointer + position * width // 8
        if self.extent is not None:
            start, limit = self.extent
            offsets = np.broadcast_to(address - start, LANES)[warp.active.numbers]
            if offsets.min() < 0 or offsets.max() + size > limit:
                first = int(offsets.min() if offsets.min() < 0 else offsets.max())
                span = f"bytes {first:,} to {first + size - 1:,} of {limit:,}"
                message = f"is out of bounds of its buffer in shared memory: it uses {span}"
                warp.machine.report(Fault(message, kind=Kind.BOUNDS))
        return self.to_value(address)


def number_of(value: Value) -> Number:
    return value.bits.view(np.int64)


def undefined_among(*values: Value) -> tuple[Value, ...]:
    return tuple(value for value in values if value.shadow is not None)


def space_of(type: ir.MemRefType) -> Space:
    space = type.memory_space
    if space is None:
        return Space.GENERIC
    if isinstance(space, mosaic_gpu.SmemClusterAttr):
        return Space.CLUSTER
    if isinstance(space, ir.IntegerAttr) and space.value in list(Space):
        return Space(space.value)
    if space == ir.Attribute.parse("#gpu.address_space<workgroup>", type.context):
        return Space.SHARED
    raise Fault(f"uses the memory space {space}, which cannot be simulated")
