"""Which cores run a kernel, and which steps of its grid each takes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mosaic_opt.dialects.tpu.attributes import CoreType
from mosaic_opt.dialects.tpu.convention import KernelFunction
from mosaic_opt.layout.tpu.targets import SUBCORES, Target
from mosaic_opt.sim.errors import Fault, Site

Step = tuple[int, ...]
MAX_CORES = 4096
_SPREAD = ("core_parallel", "subcore_parallel")


class CoreId(NamedTuple):
    device: int = 0
    type: CoreType = CoreType.TENSOR_CORE
    core: int = 0
    subcore: int = 0

    def sparse_core(self, devices: int | None = None) -> str:
        return f"SparseCore {self.core}" + f" of device {self.device}" * (devices is not None)

    def spell(self, devices: int | None = None) -> str:
        if self.type == CoreType.TENSOR_CORE:
            return f"TensorCore {self.core}" + f" of device {self.device}" * (devices is not None)
        is_scalar = self.type == CoreType.SCALAR_SUBCORE
        part = "the scalar subcore" if is_scalar else f"vector subcore {self.subcore}"
        return f"{part} of {self.sparse_core(devices)}"


class Share(NamedTuple):
    """A box of the grid."""

    ranges: Sequence[range]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.ranges))

    def steps(self) -> Iterator[Step]:
        for count in range(self.size):
            step = []
            for each in reversed(self.ranges):
                count, index = divmod(count, len(each))
                step.append(each[index])
            yield tuple(reversed(step))


def _available(type: CoreType, target: Target) -> tuple[int, int]:
    if type == CoreType.TENSOR_CORE:
        return target.tensor_cores, 1
    return target.sparse_cores, SUBCORES if type == CoreType.VECTOR_SUBCORE else 1


def shares(
    signature: KernelFunction, grid: Step, device: int, target: Target | None
) -> Iterator[tuple[CoreId, Share]]:
    function, semantics = signature.function, signature.semantics
    type = CoreType.of(function.attributes.get("tpu.core_type")) or CoreType.TENSOR_CORE
    dims = [semantics.index(k) if k in semantics else None for k in _SPREAD]
    counts = [1 if dim is None else grid[dim] for dim in dims]
    if target is not None:
        most = _available(type, target)
        if type != CoreType.TENSOR_CORE and "dimension_semantics" not in function.attributes:
            counts = [max(each, 1) for each in most]  # It asks for its ids.
        kind = "TensorCores" if type == CoreType.TENSOR_CORE else "SparseCores"
        for count, limit, what in zip(counts, most, (kind, "subcores"), strict=True):
            if count > limit:
                message = f"the kernel needs {count} of the chip's {what}, but {target.name} has"
                raise Fault(f"{message} {limit}; choose another --target", site=Site.of(function))
        halved = (dim for dim, n in enumerate(grid) if n > 1 and semantics[dim] == "parallel")
        if type == CoreType.TENSOR_CORE and target.is_megacore and dims[0] is None:
            dims[0] = next(halved, None)
            counts[0] = 1 if dims[0] is None else 2
    for core in range(counts[0]):
        for subcore in range(counts[1]):
            ranges = [range(size) for size in grid]
            for dim, index, count in zip(dims, (core, subcore), counts, strict=True):
                if dim is not None:
                    part = -(-grid[dim] // count)
                    ranges[dim] = ranges[dim][index * part : (index + 1) * part]
            yield CoreId(device, type, core, subcore), Share(ranges)
