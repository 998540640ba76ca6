"""Which cores run a kernel, what messages call them, and which steps of its grid each takes."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mosaic_opt.core.launch import GridIndex
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.dialects.tpu.convention import KernelFunction
from mosaic_opt.layout.tpu.targets import Target, describe_lack_of_sparse_cores
from mosaic_opt.sim.errors import Fault, Site

MAX_CORES = 4096
"""Each core has a clock with an entry for every other, so the time grows with its square."""

MAX_GRID_STEPS = 1 << 26
"""Even an empty kernel would take an hour for that many."""


class CoreId(NamedTuple):
    """One core of one device. Only a SparseCore's vector subcores have a `subcore` above 0."""

    device: int = 0
    type: CoreType = CoreType.TENSOR_CORE
    core: int = 0
    subcore: int = 0

    @property
    def name_on_device(self) -> str:
        if self.type == CoreType.TENSOR_CORE:
            return f"TensorCore {self.core}"
        if self.type == CoreType.SCALAR_SUBCORE:
            return f"the scalar subcore of SparseCore {self.core}"
        return f"vector subcore {self.subcore} of SparseCore {self.core}"


class Topology:
    """The cores that take part in one call. Names say no more than it takes to tell them apart.

    >>> pair = Topology([CoreId(device=0), CoreId(device=1)], devices=2)
    >>> pair.name(CoreId(device=1))
    'device 1'
    >>> Topology([CoreId(core=0), CoreId(core=1)]).name(CoreId(core=1))
    'TensorCore 1'
    """

    def __init__(self, cores: Iterable[CoreId], devices: int | None = None) -> None:
        self.numbers = {id: number for number, id in enumerate(cores)}
        """Each core's number as an agent."""
        self.device_count = devices or 1
        self._names_devices = devices is not None

    def __contains__(self, id: CoreId) -> bool:
        return id in self.numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def name(self, id: CoreId) -> str:
        """Returns the shortest name for a core, which is empty if it is alone."""
        if len(self) > self.device_count:
            return self.on_device(id.name_on_device, id.device)
        return self.device_name(id.device)

    def device_name(self, device: int) -> str:
        return f"device {device}" if self._names_devices else ""

    def on_device(self, name: str, device: int) -> str:
        """Adds the device to the name of a part of it, unless the call has no `--devices`."""
        return f"{name} of device {device}" if self._names_devices else name


class Share(NamedTuple):
    """The box of the grid that one core runs."""

    ranges: Sequence[range]

    @classmethod
    def whole(cls, grid: GridIndex) -> "Share":
        return cls([range(size) for size in grid])

    @property
    def size(self) -> int:
        return math.prod(map(len, self.ranges))

    def steps(self) -> Iterator[GridIndex]:
        """Yields the steps in row-major order. Unlike `itertools.product`, it lists no range."""
        for position in range(self.size):
            step = []
            for indices in reversed(self.ranges):
                position, remainder = divmod(position, len(indices))
                step.append(indices[remainder])
            yield tuple(reversed(step))


class _Spread(NamedTuple):
    """How many cores, or subcores, run a kernel, and the grid dimension that they divide."""

    number: int
    dim: int | None


def share_grid(
    kernel: KernelFunction, grid: GridIndex, device: int, target: Target | None
) -> Iterator[tuple[CoreId, Share]]:
    """Yields each core of a device that runs the kernel, with its part of the grid."""
    check_grid_size(grid)
    core_type = stated_core_type(kernel.function) or CoreType.TENSOR_CORE
    cores = _spread_along(kernel, grid, "core_parallel")
    subcores = _spread_along(kernel, grid, "subcore_parallel")
    if target is not None:
        cores, subcores = _fit_chip(kernel, core_type, cores, subcores, target)
        if core_type == CoreType.TENSOR_CORE and target.is_megacore and cores.dim is None:
            cores = _spread_over_megacore(kernel, grid)
    for core in range(cores.number):
        for subcore in range(subcores.number):
            ranges = [range(size) for size in grid]
            for spread, index in (cores, core), (subcores, subcore):
                if spread.dim is not None:
                    length = -(-grid[spread.dim] // spread.number)
                    ranges[spread.dim] = ranges[spread.dim][index * length : (index + 1) * length]
            yield CoreId(device, core_type, core, subcore), Share(ranges)


def check_grid_size(grid: GridIndex) -> GridIndex:
    """Returns a grid, unless it has too many steps."""
    if (count := math.prod(grid)) > MAX_GRID_STEPS:
        raise Fault(f"the grid has {count:,} steps, and the limit is {MAX_GRID_STEPS:,}")
    return grid


def limit_cores(jobs: Iterable[tuple[CoreId, Share]]) -> dict[CoreId, Share]:
    """Collects cores and their shares, and stops as soon as there are too many."""
    shares = dict(itertools.islice(jobs, MAX_CORES + 1))
    if len(shares) > MAX_CORES:
        raise Fault(f"the call needs more than {MAX_CORES} cores, which is the limit")
    return shares


def _spread_along(kernel: KernelFunction, grid: GridIndex, semantics: str) -> _Spread:
    if semantics not in kernel.semantics:
        return _Spread(1, None)
    dim = kernel.semantics.index(semantics)
    return _Spread(grid[dim], dim)


def _spread_over_megacore(kernel: KernelFunction, grid: GridIndex) -> _Spread:
    """The two TensorCores halve the first `parallel` dimension that has more than one step."""
    for dim, size in enumerate(grid):
        if size > 1 and kernel.semantics[dim] == "parallel":
            return _Spread(2, dim)
    return _Spread(1, None)


def _fit_chip(
    kernel: KernelFunction, core_type: CoreType, cores: _Spread, subcores: _Spread, target: Target
) -> tuple[_Spread, _Spread]:
    """Returns the cores and subcores that run on this chip, or fails if it has too few."""
    if core_type == CoreType.TENSOR_CORE:
        noun, core_limit, subcore_limit = "TensorCores", target.tensor_cores, 1
    else:
        if target.sparse_cores is None:
            raise Fault(describe_lack_of_sparse_cores(target), site=Site.of(kernel.function))
        noun, core_limit = "SparseCores", target.sparse_cores.cores
        subcore_limit = target.sparse_cores.subcores if core_type == CoreType.VECTOR_SUBCORE else 1
        if "dimension_semantics" not in kernel.function.attributes:
            # Such a kernel runs everywhere, and asks for its ids.
            cores, subcores = _Spread(core_limit, None), _Spread(subcore_limit, None)
    for spread, limit, what in (cores, core_limit, noun), (subcores, subcore_limit, "subcores"):
        if spread.number > limit:
            raise Fault(
                f"the kernel needs {spread.number} of the chip's {what}, but {target.name} has "
                f"{limit}; choose another --target",
                site=Site.of(kernel.function),
            )
    return cores, subcores
