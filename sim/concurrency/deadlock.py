"""Explains a deadlock: who waits for what, and who should have signalled.

The second is not in the state of the run, since that signal was never sent. To learn it we *look
ahead*: the stuck agents are let through their waits, and we see what they go on to signal. That
gives a chain, in which each agent waits for a signal that comes after the next one's wait:

    A waits on s  <-  B would signal s, but waits on t  <-  nobody would signal t

The chain either closes into a cycle, or ends at a wait that is the cause of the others.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.concurrency.agent import Agent, Blocking, Synchronizer, Wait
from mosaic_opt.sim.errors import Fault, Moment, Note, Site

_MAX_SHOWN = 4
"""A message names at most this many agents or ops in one list, or in the chain."""


class Declarations(Protocol):
    """What a backend knows of a kernel's synchronizers, beyond those that are waited on."""

    def synchronizers(self) -> Iterable[Synchronizer]:
        """Returns all that have been used."""

    def signalling_ops(self, key: Hashable) -> Sequence[Site]:
        """Returns the ops that may signal a synchronizer with this key."""


class _Stall(NamedTuple):
    """A wait that never ends, as it stood before looking ahead changed everything."""

    moment: Moment
    synchronizer: Synchronizer
    description: str
    last_signalled: Moment | None
    mistake: Fault | None

    @classmethod
    def of(cls, agent: Agent, wait: Wait) -> "_Stall":
        return cls(
            moment=agent.moment(),
            synchronizer=wait.synchronizer,
            description=wait.describe(),
            last_signalled=wait.synchronizer.last_signalled,
            mistake=wait.find_mistake(agent.moment()),
        )


class Deadlock:
    """A run in which no agent can go on, though some have not ended."""

    def __init__(
        self,
        work: Mapping[Agent, Blocking[None]],
        waits: Mapping[Agent, Wait],
        declarations: Declarations,
    ) -> None:
        self._work = work
        self._declarations = declarations
        self._stalls = {agent: _Stall.of(agent, waits[agent]) for agent in work if agent in waits}
        self._awaited = {stall.synchronizer for stall in self._stalls.values()}
        self._stray_signals = self._find_stray_signals()
        self._coming_signals: dict[Synchronizer, tuple[Agent, Moment]] = {}
        """For each awaited synchronizer, the first signal that looking ahead found."""
        self._looking_ahead_in: Agent | None = None

    def explain(self) -> Fault:
        """Returns the error to report. This spoils the state of the run."""
        self._look_ahead()
        causes = (
            agent
            for agent, stall in self._stalls.items()
            if stall.synchronizer not in self._coming_signals
        )
        if (cause := next(causes, None)) and (mistake := self._stalls[cause].mistake):
            return mistake
        first = cause or next(iter(self._stalls))
        stall = self._stalls[first]
        notes = list(self._describe_chain(first))
        return stall.moment.fault(f"is in a deadlock: it {stall.description}", notes, Kind.DEADLOCK)

    def note_signal(self, synchronizer: Synchronizer) -> None:
        """Hears of a signal that is sent while looking ahead."""
        agent = self._looking_ahead_in
        if agent is not None and synchronizer in self._awaited:
            self._coming_signals.setdefault(synchronizer, (agent, agent.moment()))

    def _find_stray_signals(self) -> dict[Hashable, Note]:
        """Finds signals that may have gone to the wrong agent, or the wrong item of an array."""
        strays = {}
        for synchronizer in self._declarations.synchronizers():
            signalled = synchronizer.last_signalled
            if signalled and synchronizer.has_surplus and synchronizer not in self._awaited:
                text = f"signalled {synchronizer.name}, where nothing waits"
                strays[synchronizer.key] = signalled.note(text)
        return strays

    def _look_ahead(self) -> None:
        """Lets each agent through one wait in turn, until all that is awaited has a signal."""
        alive = list(self._stalls)
        while alive and len(self._coming_signals) < len(self._awaited):
            alive = [agent for agent in alive if self._skip_wait(agent)]

    def _skip_wait(self, agent: Agent) -> bool:
        """Runs an agent up to its next wait, and says whether it got to one."""
        self._looking_ahead_in = agent
        try:
            next(self._work[agent])
        except (StopIteration, Fault):  # The data that it waited for is missing, so it may fail.
            return False
        return True

    def _describe_chain(self, first: Agent) -> Iterator[Note]:
        stall, shown = self._stalls[first], [first]
        if stall.last_signalled:
            yield stall.last_signalled.note("signalled it last")
        while stall.synchronizer in self._coming_signals:
            signaller, moment = self._coming_signals[stall.synchronizer]
            yield moment.note("should signal it, but comes after a wait")
            if signaller in shown or len(shown) == _MAX_SHOWN:
                break
            shown.append(signaller)
            stall = self._stalls[signaller]
            yield stall.moment.note(stall.description)
        if stall.synchronizer not in self._coming_signals:
            yield from self._describe_missing_signal(stall.synchronizer)
        if others := [agent for agent in self._stalls if agent not in shown]:
            yield self._stalls[others[0]].moment.site, f"these wait too: {_format_names(others)}"

    def _describe_missing_signal(self, synchronizer: Synchronizer) -> Iterator[Note]:
        if synchronizer.key in self._stray_signals:
            yield self._stray_signals[synchronizer.key]
        sites = self._declarations.signalling_ops(synchronizer.key)
        noun = next(iter(self._stalls)).noun
        for site in sites[:_MAX_SHOWN]:
            yield site, f"{site} should signal it, but no {noun} will do that"
        if ended := [agent for agent in self._work if agent not in self._stalls]:
            yield None, f"these have ended without signalling enough: {_format_names(ended)}"
        elif not sites:
            yield None, "no op signals it"


def _format_names(agents: Sequence[Agent]) -> str:
    text = ", ".join(agent.name for agent in agents[:_MAX_SHOWN])
    if len(agents) > _MAX_SHOWN:
        text += f" and {len(agents) - _MAX_SHOWN} more"
    return text
