"""Explaining a deadlock: who waits for what, and who should have signalled.

To learn the last, the waiting cores are let through their waits, and we see whom they signal.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from mosaic_opt.sim.errors import Fault, Moment, Note, Site
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.semaphores import Blocking, Semaphore, Signal, Wait

_MOST_SHOWN = 4
Signallers = Callable[[Hashable], list[Site]]
"""The ops that name the semaphores with this key."""


class _Stuck(NamedTuple):
    moment: Moment
    semaphore: Semaphore
    need: str
    wrong_size: Fault | None
    history: list[Note]


def _stuck(machine: Machine, core: Core, wait: Wait) -> _Stuck:
    (semaphore, amount), moment = wait, core.moment()
    if machine.trace:
        machine.trace.wait(core.id, moment, semaphore, None)
    need = f"waits for {amount} on {semaphore.name}, which has {semaphore.promised}"
    last = [semaphore.last_signal.moment.note("signalled it last")] if semaphore.last_signal else []
    return _Stuck(moment, semaphore, need, semaphore.wrong_size(moment, amount or 0), last)


def _surplus(machine: Machine, awaited: set[Semaphore]) -> dict[Hashable, Note]:
    """Signals that may have gone to the wrong core, or the wrong semaphore of an array."""
    return {
        each.key: each.last_signal.moment.note(f"signalled {each.name}, where nothing waits")
        for resident in machine.residents.values()
        for each in resident.semaphores.values()
        if each.promised and each.last_signal and each not in awaited
    }


def _next_signals(
    machine: Machine, work: dict[Core, Blocking[None]], awaited: set[Semaphore]
) -> dict[Semaphore, tuple[Core, Moment]]:
    found: dict[Semaphore, tuple[Core, Moment]] = {}

    def note(semaphore: Semaphore, signal: Signal) -> None:
        if semaphore in awaited:
            found.setdefault(semaphore, (core, core.moment()))

    machine.on_signal, machine.trace, machine.log = note, None, lambda text: None
    while work and len(found) < len(awaited):
        for core in list(work):
            try:
                next(work[core])
            except (StopIteration, Fault):
                del work[core]
    return found


def _listed(cores: list[Core]) -> str:
    more = len(cores) - _MOST_SHOWN
    return ", ".join(each.name for each in cores[:_MOST_SHOWN]) + f" and {more} more" * (more > 0)


def deadlock(
    machine: Machine,
    waits: dict[Core, Wait],
    work: dict[Core, Blocking[None]],
    signallers: Signallers,
) -> Fault:
    stuck = {core: _stuck(machine, core, waits[core]) for core in work if core in waits}
    awaited = {each.semaphore for each in stuck.values()}
    surplus = _surplus(machine, awaited)
    coming = _next_signals(machine, {core: work[core] for core in stuck}, awaited)
    # A wait that no core would end is the cause of the others. If there is none, there is a cycle.
    first = min(stuck, key=lambda core: stuck[core].semaphore in coming)
    head, shown = stuck[first], [first]
    if head.wrong_size and head.semaphore not in coming:
        return head.wrong_size

    def notes() -> Iterator[Note]:
        yield from head.history
        while (semaphore := stuck[shown[-1]].semaphore) in coming:
            core, moment = coming[semaphore]
            yield moment.note("should signal it, but comes after a wait")
            if core in shown or len(shown) == _MOST_SHOWN:
                break
            shown.append(core)
            yield stuck[core].moment.note(stuck[core].need)
        else:
            if semaphore.key in surplus:
                yield surplus[semaphore.key]
            for site in signallers(semaphore.key)[:_MOST_SHOWN]:
                yield site, f"{site} should signal it, but no core will do that"
            if ended := [each for each in work if each not in stuck]:
                yield None, f"these have ended without signalling enough: {_listed(ended)}"
            elif not signallers(semaphore.key):
                yield None, "no op signals it"
        if others := [each for each in stuck if each not in shown]:
            yield stuck[others[0]].moment.site, f"these wait too: {_listed(others)}"

    return head.moment.fault(f"is in a deadlock: it {head.need}", list(notes()))
