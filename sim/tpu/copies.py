"""A DMA, from its start to its end."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from mosaic_opt.sim.concurrency.races import ATOMIC, Access
from mosaic_opt.sim.errors import Moment, Note
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.semaphores import Semaphore
from mosaic_opt.sim.values import Value

End = tuple[Semaphore, int]
"""A semaphore, and what the copy adds to it."""


def _why_it_races(moment: Moment, verb: str, ends: list[End]) -> Iterator[Note]:
    yield moment.note(f"{verb} it")
    for semaphore, _ in ends:
        yield from semaphore.why_unproven()
    yield None, "no wait for that copy is sure to come first"


class Copy:
    """It reads its sources and signals `sent`, and then writes its targets and signals `received`.

    With only one semaphore, that stands for both. `combine` gives what an adding copy stores.
    """

    def __init__(
        self,
        pairs: Sequence[tuple[View, View]],
        sent: End | None,
        received: End | None,
        combine: Callable[[View, Value], Value] | None = None,
    ) -> None:
        self._pairs, self._combine = pairs, combine
        self._sent, self._received = sent if received else None, received or sent
        self._values: list[Value] | None = None

    def start(self, core: Core, offsets: Sequence[View] = (), is_ordered: bool = False) -> None:
        machine, moment = core.machine, core.moment()
        machine.has_choices = True
        ends = [each for each in (self._sent, self._received) if each]
        group: Hashable = core if is_ordered else None
        read = Access(moment, False, [], group, partial(_why_it_races, moment, "reads", ends))
        write = Access(moment, True, [], ATOMIC if self._combine else group)
        write.explain = partial(_why_it_races, moment, "writes", ends[-1:])
        for source, target in self._pairs:
            source.announce(read)
            target.announce(write)
        for each in offsets:
            each.announce(read)
        if self._sent:
            self._sent[0].in_flight.append(self._read)
        if self._received:
            self._received[0].in_flight.append(self.land)
        else:  # Nothing can tell when it ends, so it ends now.
            read.ends = write.ends = [core.now()]
        finished = [[read], [read, write]][-len(ends) :]
        core.signal([(s, amount, done) for (s, amount), done in zip(ends, finished, strict=False)])
        if is_ordered or not ends or machine.chance.random() < 1 / 4:
            with machine.unwatched:
                self.land()
        else:
            machine.in_flight.append(self.land)

    def _read(self) -> None:
        if self._sent:
            self._values = [source.read_all() for source, _ in self._pairs]
            self._sent[0].count += self._sent[1]
            self._sent = None

    def land(self) -> None:
        for number, (source, target) in enumerate(self._pairs):
            if self._values is None and self._combine is None:
                target.copy_from(source)
                continue
            value = source.read_all() if self._values is None else self._values[number]
            target.write_all(self._combine(target, value) if self._combine else value)
        for semaphore, amount in filter(None, (self._sent, self._received)):
            semaphore.count += amount
        self._pairs, self._sent, self._received, self._values = (), None, None, None
