"""The state of a simulated core, its copies in flight, and the loop that runs it."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from mosaic_opt.sim.elements import INDEX, Type
from mosaic_opt.sim.errors import Fault, Note, Site, spell_index
from mosaic_opt.sim.memory import Buffer
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.values import Value
from mosaic_opt.sim.views import View

T = TypeVar("T")


class Semaphore(NamedTuple):
    """One counter. Those of copies count bytes."""

    buffer: Buffer
    address: int

    @classmethod
    def of(cls, view: View) -> "Semaphore":
        origin = (0,) * len(view.shape)
        view.read(origin, (1,) * len(origin))  # For the bounds.
        return cls(view.buffer, int(view.placement.locate(origin)[0]))

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(INDEX.signed(self.buffer.read(np.array([self.address]), INDEX.width).bits))

    def add(self, amount: int) -> None:
        count = Value(INDEX.bits(self.count + amount))
        self.buffer.write(np.array([self.address]), INDEX.width, count)

    def __str__(self) -> str:
        many = self.buffer.capacity(INDEX.width) > 1
        return f"semaphore {self.address} of {self.buffer.name}" if many else self.buffer.name


class Wait(NamedTuple):
    """What a blocked op yields."""

    semaphore: Semaphore
    amount: int
    site: Site


Blocking = Generator[Wait, None, T]


@dataclass
class Copy:
    """A DMA between its start and its end."""

    transfer: Callable[[], None]
    signals: list[Semaphore]
    byte_count: int
    site: Site


@dataclass
class MatrixUnit:
    staged: dict[int, tuple[Value, Type]] = field(default_factory=dict)
    current: tuple[Value, Type] | None = None
    accumulators: dict[int, Value] = field(default_factory=dict)
    queue: deque[Value] = field(default_factory=deque)


class Core:
    def __init__(
        self, poison: Poison, seed: int, max_steps: int, log: Callable[[str], None]
    ) -> None:
        self.poison, self.max_steps, self.log = poison, max_steps, log
        self.grid: tuple[int, ...] = ()
        self.step: tuple[int, ...] = ()
        self.device_id = self.core_id = self.subcore_id = 0
        self.subcore_count = 1
        self.loop_steps = 0
        self.random = np.random.default_rng(seed)
        self.matrix_units: dict[int, MatrixUnit] = defaultdict(MatrixUnit)
        self.singletons: dict[str, Buffer] = {}
        """The internal scratch and the barrier semaphore, once an op has asked for them."""
        self.semaphores: list[Buffer] = []
        self.copies: list[Copy] = []
        self.last_signal: dict[Semaphore, Note] = {}
        self.stored_poison: dict[int, tuple[Site, tuple[int, ...]]] = {}
        """For each origin of undefined data: the op and the step that stored it last."""

    def allocate(
        self, name: str, type: Type, shape: tuple[int, ...], site: Site | None, cause: str = ""
    ) -> View:
        size, width = View.extent(type, shape), type.element.width
        if type.element.is_semaphore:
            self.semaphores.append(buffer := Buffer(name, Value(np.zeros(size, np.uint64)), width))
        else:
            origin = Origin(cause or f"{name}, where nothing has been stored", site)
            buffer = Buffer(name, self.poison.fill((size,), width, origin), width)
        return View.over(buffer, type, shape)

    def note_store(self, value: Value, site: Site) -> None:
        if value.shadow is not None and value.shadow.size:
            for shadow in (
                value.shadow.max(),
                value.shadow[value.shadow != 0].min(initial=1 << 63),
            ):
                self.stored_poison[int(shadow) >> 32] = site, self.step

    def count_loop_step(self) -> None:
        self.loop_steps += 1
        if self.loop_steps > self.max_steps:
            raise Fault(
                f"is still looping after {self.max_steps:,} iterations; if it does end, raise "
                "--max-steps"
            )

    def signal(self, semaphore: Semaphore, amount: int, site: Site) -> None:
        semaphore.add(amount)
        step = f" at grid step {spell_index(self.step)}" if self.step else ""
        self.last_signal[semaphore] = site, f"'{site.name}' signalled it last{step}"

    def finish_copy(self, semaphore: Semaphore | None = None) -> bool:
        """Ends the oldest copy, or the oldest that signals `semaphore`, if there is one."""
        for position, copy in enumerate(self.copies):
            if semaphore is None or semaphore in copy.signals:
                del self.copies[position]
                copy.transfer()
                for each in copy.signals:
                    self.signal(each, copy.byte_count, copy.site)
                return True
        return False

    def release_semaphores(self, first: int, site: Site) -> None:
        """Ends the life of the semaphores from `first` on, which must all be zero."""
        for buffer in self.semaphores[first:]:
            for address in range(buffer.capacity(INDEX.width)):
                semaphore = Semaphore(buffer, address)
                while self.finish_copy(semaphore):
                    pass
                note = self.last_signal.pop(semaphore, None)
                if note and semaphore.count:
                    message = f"leaves {semaphore} at {semaphore.count}, not 0; a wait is missing"
                    raise Fault(message, site=note[0], notes=[(site, "its scope ends here")])
        del self.semaphores[first:]

    def run(self, work: Blocking[T]) -> T:
        """Runs until the work ends. A copy ends as late as it can: when something waits for it."""
        try:
            while True:
                semaphore, amount, site = next(work)
                while semaphore.count < amount:
                    if not self.finish_copy(semaphore):
                        raise Fault(
                            f"waits for ever: it needs {amount} on {semaphore}, which has "
                            f"{semaphore.count}, and no copy in flight will signal it",
                            site=site,
                        )
                semaphore.add(-amount)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
