"""The memories of a call's devices and cores, and the semaphores in them.

Every core runs the same program, so an allocation is at the same address on each of them. That is
how one core names another's memory: by a view of its own, and the other's id.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mosaic_opt.dialects.tpu.convention import FAR_SPACES
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.concurrency.races import History, RaceWatcher, State
from mosaic_opt.sim.elements import INDEX, Type
from mosaic_opt.sim.errors import Report, Site
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.tpu.semaphores import Semaphore
from mosaic_opt.sim.tpu.topology import CoreId, Topology
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value


class Allocation(NamedTuple):
    """What is at one address, on every core that has it."""

    key: Hashable
    """Stands for the address."""
    name: str
    type: Type
    shape: tuple[int, ...]
    site: Site | None = None
    """The op that allocates it, if one does."""
    origin: str = ""
    """What its first, undefined contents are called, if not "where nothing has been stored"."""
    is_operand: bool = False

    @property
    def space(self) -> str:
        return self.type.space.name if self.type.space else "vmem"

    def holder(self, id: CoreId) -> Hashable:
        """Returns the device, SparseCore or core whose memory it is in, as a core sees it."""
        if self.is_operand or self.space in FAR_SPACES:
            return id.device
        if self.space == "vmem_shared":
            return id.device, id.core
        return id

    def fresh_contents(self, poison: Poison) -> Value:
        """Returns undefined data, or zeros for semaphores."""
        size, element = TpuView.extent(self.type, self.shape), self.type.element
        if element.is_semaphore:
            return Value(np.zeros(size, element.storage))
        origin = Origin(self.origin or f"{self.name}, where nothing has been stored", self.site)
        return poison.fill((size,), element.width, origin)


class Resident(NamedTuple):
    """What one buffer is an instance of."""

    allocation: Allocation
    id: CoreId
    """One of the cores that have it."""
    semaphores: dict[int, Semaphore]
    """Those of its semaphores that have been used, by address."""


@dataclass(frozen=True, kw_only=True)
class RaceCheck:
    """How to watch buffers for races."""

    running_agent: Callable[[], Agent | None]
    report: Report
    first_state: Callable[[Resident], State]
    """Gives the accesses that a new buffer counts as having had."""
    has_remote_ops: bool
    """Whether a core can reach the private memory of another."""


class Memories:
    """All the buffers of one run. Each is made when it is first named."""

    def __init__(self, topology: Topology, poison: Poison, race_check: RaceCheck | None) -> None:
        self._topology = topology
        self._poison = poison
        self._race_check = race_check
        self._buffers: dict[tuple[Hashable, Hashable], Buffer] = {}
        """Each buffer, by its holder and its allocation's key."""
        self._residents: dict[Buffer, Resident] = {}

    def buffer(self, allocation: Allocation, id: CoreId) -> Buffer:
        """Returns the buffer that a core has for an allocation."""
        buffer = self._buffers.get((allocation.holder(id), allocation.key))
        return buffer or self.renew(allocation, id, allocation.fresh_contents(self._poison))

    def renew(self, allocation: Allocation, id: CoreId, contents: Value) -> Buffer:
        """Gives a core a new buffer for an allocation, in place of any that it had."""
        address, element = (allocation.holder(id), allocation.key), allocation.type.element
        old = self._buffers.get(address)
        if old and not element.is_semaphore:  # Old semaphores must still end at 0.
            del self._residents[old]
        buffer = self._buffers[address] = Buffer(allocation.name, contents, element.width)
        self._residents[buffer] = Resident(allocation, id, {})
        if self._race_check and not element.is_semaphore:
            self._watch(buffer, self._race_check)
        return buffer

    def view(self, allocation: Allocation, id: CoreId) -> TpuView:
        """Returns a view of the whole of a core's buffer."""
        return TpuView.over(self.buffer(allocation, id), allocation.type, allocation.shape)

    def counterpart(self, view: TpuView, id: CoreId) -> TpuView:
        """Returns a view of the same addresses in another core's memory."""
        resident = self._residents.get(view.buffer)
        if resident is None:
            return view
        return replace(view, buffer=self.buffer(resident.allocation, id))

    def is_operand(self, buffer: Buffer) -> bool:
        return buffer in self._residents and self._residents[buffer].allocation.is_operand

    def shape_of(self, buffer: Buffer) -> tuple[int, ...]:
        """Returns the shape that a buffer was allocated with, or nothing if its life has ended."""
        resident = self._residents.get(buffer)
        return resident.allocation.shape if resident else ()

    def name_of(self, buffer: Buffer) -> str:
        """Returns a buffer's name, with its holder's if there are several."""
        allocation, id, _ = self._residents[buffer]
        holder = allocation.holder(id)
        if holder == id.device:
            owner = self._topology.device_name(id.device)
        elif holder == id:
            owner = self._topology.name(id)
        else:
            owner = self._topology.on_device(f"SparseCore {id.core}", id.device)
        return f"{buffer.name} of {owner}" if owner else buffer.name

    def semaphore(self, view: TpuView) -> Semaphore:
        """Returns the semaphore that is the view's first element."""
        allocation, _, semaphores = self._residents[view.buffer]
        address = view.first_address()
        if address not in semaphores:
            rank = len(view.shape)
            count = INDEX.signed(view.read((0,) * rank, (1,) * rank).bits).item()
            name = self.name_of(view.buffer)
            if view.buffer.capacity(view.element.width) > 1:
                name = f"semaphore {address} of {name}"
            semaphores[address] = Semaphore(name, allocation.key, count)
        return semaphores[address]

    def semaphores_in(self, buffer: Buffer) -> dict[int, Semaphore]:
        """Returns those of a buffer's semaphores that have been used, by address."""
        return self._residents[buffer].semaphores

    def semaphores(self, *, with_operands: bool = True) -> Iterator[Semaphore]:
        """Yields every semaphore that has been used."""
        for resident in self._residents.values():
            if with_operands or not resident.allocation.is_operand:
                yield from resident.semaphores.values()

    def discard(self) -> None:
        """Frees all memory now. A run has reference cycles, so it would wait for the collector."""
        for buffer in self._residents:
            buffer.discard()

    def _watch(self, buffer: Buffer, check: RaceCheck) -> None:
        resident = self._residents[buffer]
        is_private = resident.allocation.holder(resident.id) == resident.id
        is_shared = len(self._topology) > 1 and (check.has_remote_ops or not is_private)
        history = History(self.name_of(buffer), check.first_state(resident), check.report)
        buffer.watch(RaceWatcher(history, check.running_agent, is_shared))
