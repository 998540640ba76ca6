"""What a host function sets up, and the rules that the driver has for it.

The driver answers any fault with `INVALID_VALUE` or `INVALID_CLUSTER_SIZE`. Each rule here names
itself and the value. They are those of `cuTensorMapEncodeTiled` and `cuLaunchKernelEx`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mosaic_opt.layout.gpu.targets import MAX_SHARED_BYTES, MAX_THREADS, SHARED_BYTES_PER_SM

Triple = tuple[int, int, int]
"""Three sizes or coordinates: x, y and z."""

CHUNK = 16
"""TMA and the tensor cores move shared memory in pieces of this many bytes."""
PORTABLE_CLUSTER = 8
"""A cluster of more blocks needs `CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED`."""
SWIZZLES = (16, 32, 64, 128)
"""The first means none."""
BUFFER_ALIGNMENT = 256
"""XLA starts each buffer at a multiple of this many bytes, and a kernel may count on it."""
DESCRIPTOR_SIZE = 128
DESCRIPTOR_ALIGNMENT = 64

_MAX_CLUSTER = 16
_MAX_GRID = ((1 << 31) - 1, 65_535, 65_535)
_MAX_BLOCK = (1024, 1024, 64)
MAX_RANK = 5
MAX_BOX = 256
_MAX_PIXELS = 1024
_MAX_STEP = 8


class Windows(NamedTuple):
    """What an im2col descriptor has for each spatial dimension, major first."""

    lower: tuple[int, ...]
    upper: tuple[int, ...]
    """Windows start at the positions from `lower` up to, but not at, the size plus this."""
    steps: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    """A TMA descriptor. Dimensions are major first, and count elements of at least a byte."""

    position: int
    """Its own byte offset among the kernel's descriptors."""
    buffer: int
    start: int
    """The byte of the buffer at which the tensor starts."""
    type: str
    """PTX's name for the elements, which matters only to reductions."""
    element_bytes: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    """The shape of one copy. For im2col, it is the pixels and the channels."""
    swizzle: int
    windows: Windows | None = None

    @property
    def row_bytes(self) -> int:
        return self.box[-1] * self.element_bytes

    @property
    def box_bytes(self) -> int:
        return math.prod(self.box) * self.element_bytes

    def broken_rules(self) -> Iterator[str]:
        """Yields what the driver would refuse, as phrases that follow "it has"."""
        if not 1 <= len(self.sizes) <= MAX_RANK:
            yield f"a rank of {len(self.sizes)}, which must be from 1 to {MAX_RANK}"
            return
        yield from self._broken_rules_of_tensor()
        yield from self._broken_rules_of_box()
        if self.windows:
            if len(self.sizes) < 3:
                yield f"a rank of {len(self.sizes)}, which must be at least 3 for im2col"
            for dim, step in enumerate(self.windows.steps, 1):
                if not 1 <= step <= _MAX_STEP:
                    yield f"a step of {step} in dimension {dim}, which must be 1 to {_MAX_STEP}"
        if self.position % DESCRIPTOR_ALIGNMENT:
            multiple = f"which must be a multiple of {DESCRIPTOR_ALIGNMENT}"
            yield f"its own address at byte {self.position}, {multiple}"

    def _broken_rules_of_tensor(self) -> Iterator[str]:
        for dim, size in enumerate(self.sizes):
            if not 1 <= size <= 1 << 32:
                yield f"a size of {size} in dimension {dim}, which must be from 1 to 2^32"
        *major, minor = self.strides
        if minor != 1:
            yield f"a stride of {minor} in dimension {len(major)}, which is the last and must be 1"
        for dim, stride in enumerate(major):
            size = stride * self.element_bytes
            if size % CHUNK or not 0 <= size < 1 << 40:
                rule = f"which must be a multiple of {CHUNK} bytes below 2^40"
                yield f"a stride of {stride} ({size} bytes) in dimension {dim}, {rule}"
        if self.start % CHUNK:
            yield f"its base at byte {self.start}, which must be a multiple of {CHUNK}"

    def _broken_rules_of_box(self) -> Iterator[str]:
        limits = (_MAX_PIXELS, MAX_BOX) if self.windows else (MAX_BOX,) * len(self.box)
        for dim, (size, limit) in enumerate(zip(self.box, limits, strict=True)):
            if not 1 <= size <= limit:
                yield f"a box of {size} in dimension {dim}, which must be from 1 to {limit}"
        row = f"a box of {self.box[-1]} ({self.row_bytes} bytes) in dimension {len(self.box) - 1}"
        if self.swizzle not in SWIZZLES:
            yield f"a swizzle of {self.swizzle}, which must be 16, 32, 64 or 128"
        elif self.row_bytes % CHUNK:
            yield f"{row}, which is the last and must be a multiple of {CHUNK} bytes"
        elif CHUNK < self.swizzle < self.row_bytes:
            yield f"{row}, which is the last and must be at most its swizzle of {self.swizzle}"
        if self.box_bytes > SHARED_BYTES_PER_SM:
            rule = f"which must be at most {SHARED_BYTES_PER_SM:,}"
            yield f"a box of {self.box_bytes:,} bytes, {rule}"


@dataclass(frozen=True, kw_only=True)
class LaunchPlan:
    """All that the host function gives the driver. The grid counts blocks, and not clusters."""

    grid: Triple
    cluster: Triple
    block: Triple
    shared_bytes: int
    descriptors: tuple[Descriptor, ...]

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def cluster_size(self) -> int:
        return math.prod(self.cluster)

    def broken_rules(self) -> Iterator[str]:
        """Yields what the driver would refuse of the grid, as phrases that follow "it has".

        >>> plan = LaunchPlan(
        ...     grid=(3, 1, 1), cluster=(2, 1, 1), block=(128, 1, 1), shared_bytes=0, descriptors=()
        ... )
        >>> list(plan.broken_rules())
        ["a cluster of 2 along x, which must divide the grid's 3"]
        """
        for dim, axis in enumerate("xyz"):
            grid, cluster, block = self.grid[dim], self.cluster[dim], self.block[dim]
            if not 1 <= grid <= _MAX_GRID[dim]:
                yield f"a grid of {grid} along {axis}, which must be from 1 to {_MAX_GRID[dim]:,}"
            if cluster < 1 or grid % cluster:
                yield f"a cluster of {cluster} along {axis}, which must divide the grid's {grid}"
            if not 1 <= block <= _MAX_BLOCK[dim]:
                yield f"{block} threads along {axis}, which must be from 1 to {_MAX_BLOCK[dim]}"
        if self.cluster_size > _MAX_CLUSTER:
            yield f"a cluster of {self.cluster_size} blocks, which must be at most {_MAX_CLUSTER}"
        if self.threads > MAX_THREADS >= max(self.block):
            yield f"a block of {self.threads} threads, which must be at most {MAX_THREADS}"

    def broken_rule_of_memory(self) -> str | None:
        if 0 <= self.shared_bytes <= MAX_SHARED_BYTES:
            return None
        limit = f"which must be at most {MAX_SHARED_BYTES:,}"
        return f"{self.shared_bytes:,} bytes of shared memory, {limit}"
