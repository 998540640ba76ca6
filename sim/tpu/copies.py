"""A DMA, from its start to its end."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from mosaic_opt.sim.concurrency.races import ATOMIC, Access, announce
from mosaic_opt.sim.errors import Moment, Note
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core, Increment
from mosaic_opt.sim.values import Value, add


class Copy:
    """One DMA. It reads its sources and signals `sent`, then writes and signals `received`.

    If it has only one semaphore, that stands for both. The race detector hears of both accesses at
    the start, and the data moves whenever the scheduler lands the copy. A wait on `sent` alone
    lands just the first half, so the copy holds what it has read until the second.
    """

    def __init__(
        self,
        pairs: Sequence[tuple[View, View]],
        *,
        sent: Increment | None = None,
        received: Increment | None = None,
        adds: bool = False,
    ) -> None:
        """Each pair is a source and its target. With `adds`, a source is added to its target.

        A pair that is the same memory twice changes nothing, and so can race with nothing.
        """
        self._pairs = [pair for pair in pairs if adds or not pair[0].is_same_memory(pair[1])]
        self._adds = adds
        self._sent = sent if received else None
        self._received = received or sent
        self._values_read: list[Value] | None = None

    def start(self, core: Core, *, offsets: Sequence[View] = (), is_ordered: bool = False) -> None:
        """Starts the copy. It also reads `offsets`. A core's ordered copies do not race."""
        scheduler = core.machine.scheduler
        scheduler.note_choice()
        read, write = self._make_accesses(core, is_ordered)
        for source, target in self._pairs:
            announce(source, read)
            announce(target, write, source)
        for view in offsets:
            announce(view, read)

        increments = []
        if self._sent:
            self._sent.semaphore.in_flight.append(self._read_sources)
            increments.append(self._sent._replace(finishes=[read]))
        if self._received:
            self._received.semaphore.in_flight.append(self._land)
            increments.append(self._received._replace(finishes=[read, write]))
        else:  # Nothing can tell when it ends, so it ends now.
            read.ends = write.ends = [core.now()]
        core.signal(increments)
        scheduler.start_transfer(self._land, must_land_now=is_ordered or not increments)

    def _make_accesses(self, core: Core, is_ordered: bool) -> tuple[Access, Access]:
        moment = core.moment()
        group: Hashable = core if is_ordered else None
        explain_read = partial(_explain_race, moment, "reads", [self._sent, self._received])
        explain_write = partial(_explain_race, moment, "writes", [self._received])
        settle = partial(core.machine.scheduler.land, self._land)
        return (
            Access(moment, writes=False, group=group, explain=explain_read),
            Access(
                moment,
                writes=True,
                group=ATOMIC if self._adds else group,
                explain=explain_write,
                settle=settle,
            ),
        )

    def _read_sources(self) -> None:
        """Lands the first half, unless that has been done."""
        if self._sent:
            self._values_read = [source.read_all() for source, _ in self._pairs]
            self._sent.semaphore.count += self._sent.amount
            self._sent = None

    def _land(self) -> None:
        """Lands all that is left of the copy, and lets go of its views."""
        for number, (source, target) in enumerate(self._pairs):
            if self._values_read is None and not self._adds:
                target.copy_from(source)
                continue
            value = source.read_all() if self._values_read is None else self._values_read[number]
            if self._adds:
                value = add(target.element, target.read_all(), value)
            target.write_all(value)
        for increment in self._sent, self._received:
            if increment:
                increment.semaphore.count += increment.amount
        self._pairs, self._values_read = [], None
        self._sent = self._received = None


def _explain_race(moment: Moment, verb: str, signals: Sequence[Increment | None]) -> Iterator[Note]:
    """Yields the notes for a race with a copy's access, which a wait for a signal would end."""
    yield moment.note(f"{verb} it")
    for signal in signals:
        if signal:
            yield from signal.semaphore.explain_unproven_copy()
    yield None, "no wait for that copy is sure to come first"
