"""What the cores of a call have in common, and the memories that they own or share."""

import random
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mosaic_opt.dialects.tpu.convention import FAR_SPACES
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.sim.concurrency.races import Access, History, State
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.elements import INDEX, Type
from mosaic_opt.sim.errors import Moment, Site
from mosaic_opt.sim.memory.buffer import Addresses, Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.tpu.semaphores import Semaphore, Signal
from mosaic_opt.sim.tpu.topology import CoreId, Step
from mosaic_opt.sim.values import Value

if TYPE_CHECKING:
    from mosaic_opt.sim.tpu.core import Core


@dataclass(frozen=True)
class Settings:
    track_poison: bool = True
    seed: int = 0
    max_steps: int = 10_000
    log: Callable[[str], None] = print
    progress: Callable[[Iterable[Step], int], Iterable[Step]] | None = None
    """Wraps the grid's steps, given how many there are."""
    devices: int | None = None
    """If it is given, the operands have a leading axis."""
    target: Target | None = None
    check_races: bool = True
    entry_barrier: bool | None = None
    """Whether devices meet before the kernel, if that is known."""
    trace: Trace | None = None
    last: CoreId | None = None
    """A core that passes a wait only when no other can go on."""


class Allocation(NamedTuple):
    """What is at one address, on every core that has it."""

    key: Hashable
    name: str
    type: Type
    shape: tuple[int, ...]
    site: Site | None = None
    cause: str = ""
    is_operand: bool = False

    @property
    def space(self) -> str:
        return self.type.space.name if self.type.space else "vmem"

    def holder(self, id: CoreId) -> Hashable:
        """Cores with the same holder share it."""
        if self.is_operand or self.space in FAR_SPACES:
            return id.device
        return (id.device, id.core) if self.space == "vmem_shared" else id

    def fresh(self, poison: Poison) -> Value:
        size, element = View.extent(self.type, self.shape), self.type.element
        if element.is_semaphore:
            return Value(np.zeros(size, np.uint64))
        origin = Origin(self.cause or f"{self.name}, where nothing has been stored", self.site)
        return poison.fill((size,), element.width, origin)


class Resident(NamedTuple):
    allocation: Allocation
    id: CoreId
    """Of a core that has it."""
    semaphores: dict[int, Semaphore]


class _Pause:
    """While it is entered, loads and stores are nobody's."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


class Machine:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.trace, self.log = settings, settings.trace, settings.log
        self.poison = Poison(settings.track_poison, settings.seed)
        self.chance = random.Random(settings.seed)
        self.cores: dict[CoreId, Core] = {}
        self.running: Core | None = None
        self.has_choices = False
        """Whether another schedule could have gone differently."""
        self.unwatched = _Pause()
        self.in_flight: list[Callable[[], None]] = []
        self.on_signal: Callable[[Semaphore, Signal], None] = lambda semaphore, signal: None
        self.residents: dict[Buffer, Resident] = {}
        self.stored_poison: dict[int, Moment] = {}
        """For each origin of undefined data, the store that passed it on last."""
        self._buffers: dict[tuple[Hashable, Hashable], Buffer] = {}
        self._first_state: Callable[[Resident], State] | None = None
        self._has_remote_ops = False

    def buffer(self, allocation: Allocation, id: CoreId, contents: Value | None = None) -> Buffer:
        """The one that a core has. It is made on first use, and anew if given contents."""
        address = allocation.holder(id), allocation.key
        if contents is not None or address not in self._buffers:
            contents = contents or allocation.fresh(self.poison)
            buffer = Buffer(allocation.name, contents, allocation.type.element.width)
            if (old := self._buffers.get(address)) and not allocation.type.element.is_semaphore:
                del self.residents[old]
            self._buffers[address], self.residents[buffer] = buffer, Resident(allocation, id, {})
            self._watch(buffer)
        return self._buffers[address]

    def view(self, allocation: Allocation, id: CoreId) -> View:
        return View.over(self.buffer(allocation, id), allocation.type, allocation.shape)

    def counterpart(self, view: View, id: CoreId) -> View:
        """The same addresses, in another core's memory."""
        if (resident := self.residents.get(view.buffer)) is None:
            return view
        return replace(view, buffer=self.buffer(resident.allocation, id))

    def name_of(self, buffer: Buffer) -> str:
        allocation, id, _ = self.residents[buffer]
        holder = allocation.holder(id)
        if holder == id.device:
            whose = f"device {id.device}" * (self.settings.devices is not None)
        else:
            whose = self.cores[id].name if holder == id else id.sparse_core(self.settings.devices)
        return f"{buffer.name} of {whose}" if whose else buffer.name

    def semaphore(self, view: View) -> Semaphore:
        allocation, _, known = self.residents[view.buffer]
        if (address := view.first_address()) not in known:
            count = view.read((0,) * len(view.shape), (1,) * len(view.shape))
            name = self.name_of(view.buffer)
            name = f"semaphore {address} of {name}" if view.buffer.capacity(64) > 1 else name
            known[address] = Semaphore(name, allocation.key, INDEX.signed(count.bits).item())
        return known[address]

    def watch_for_races(self, first_state: Callable[[Resident], State], is_remote: bool) -> None:
        self._first_state, self._has_remote_ops = first_state, is_remote
        for buffer in self.residents:
            self._watch(buffer)

    def _watch(self, buffer: Buffer) -> None:
        allocation, id, _ = resident = self.residents[buffer]
        if self._first_state is not None and not allocation.type.element.is_semaphore:
            history = History(self.name_of(buffer), self._first_state(resident))
            is_reachable = self._has_remote_ops or allocation.holder(id) != id
            buffer.watcher = partial(self._see, history, is_reachable and len(self.cores) > 1)

    def _see(
        self, history: History, is_shared: bool, where: Addresses, size: int, what: bool | Access
    ) -> None:
        """A core's later copies come after its loads and stores, so only other cores need those."""
        if (core := self.running) is None or self.unwatched.depth:
            return
        if isinstance(what, Access):
            history.add(where, size, what, core.clock)
        elif is_shared or not history.is_empty:
            access = Access(core.moment(), what, [core.now()])
            history.add(where, size, access, core.clock, keep=is_shared)
