"""Agents, and how one of them waits. This is all that an op's rule needs of the scheduler.

An *agent* runs ops one after another, while other agents do the same: a TPU's core, or a GPU's
warp. Its work is a generator, which yields a `Wait` whenever an op cannot go on by itself.

Agents put their work in order through *synchronizers*: one signals, and another waits. The
scheduler does not know when a synchronizer lets a wait through, nor what that proves. So a counting
semaphore, a barrier and the phase of an mbarrier all fit.
"""

from collections.abc import Generator, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from mosaic_opt.core.launch import MAX_STEPS, GridIndex
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment, Site
from mosaic_opt.sim.values import Value

Clock = Array
"""A vector clock, of shape (agents,): the latest time of each agent that its owner has heard of."""

Epoch = tuple[int, int]
"""An agent's number, and a time on that agent's own entry of its clock."""

FIRST_TIME = 1
"""An agent's own time until it first signals."""


class Track(NamedTuple):
    """Where a trace shows an agent: as a thread of a process."""

    process: int
    process_name: str
    thread_name: str


class Agent:
    """Something that runs ops in order. It knows where it is, and what came before in the others.

    A backend adds the state of its hardware in a subclass.

    An agent's own time starts at 1 and advances each time it signals. Another agent's entry for it
    starts at 0, and reaches a time only by waiting for a signal that was sent at that time or
    later, directly or through others.

    >>> sender, receiver = Agent(number=0, agent_count=2), Agent(number=1, agent_count=2)
    >>> receiver.learn(sender.publish())
    >>> sender.clock.tolist(), receiver.clock.tolist()
    ([2, 0], [1, 1])
    """

    noun: ClassVar[str] = "agent"
    """What messages call any one of its kind."""

    def __init__(
        self,
        *,
        number: int = 0,
        agent_count: int = 1,
        name: str = "",
        max_loop_steps: int = MAX_STEPS,
    ) -> None:
        self.number = number
        """Its entry in every clock."""
        self.name = name
        """What messages call it. An agent that is alone has no name."""
        self.site: Site | None = None
        """The op that it is at."""
        self.step: GridIndex = ()
        """The step of the grid that it is at."""
        self._agent_count = agent_count
        self._max_loop_steps = max_loop_steps
        self._loop_steps = 0

    def begin_step(self, step: GridIndex) -> None:
        """Moves to a step of the grid, which has its own allowance of loop iterations."""
        self.step = step
        self._loop_steps = 0

    def count_loop_step(self) -> None:
        """Counts an iteration, a branch or a call, and fails if the step seems never to end."""
        self._loop_steps += 1
        if self._loop_steps > self._max_loop_steps:
            raise Fault(
                f"is still looping after {self._max_loop_steps:,} iterations; "
                "if it does end, raise --max-steps"
            )

    def note_store(self, value: Value) -> None:
        """Hears of each value that an op stores. A subclass may follow undefined data with it."""

    def place_in_grid(self) -> GridIndex:
        """Returns its step, or on a GPU its block."""
        return self.step

    def lanes_in_use(self) -> Array:
        """Returns flags that broadcast to any of its values. They are off for idle lanes."""
        return np.True_

    def moment(self) -> Moment:
        """Returns where the agent is, for a message."""
        return Moment(self.site, self.name, self.step)

    @contextmanager
    def locating_faults(self) -> Iterator[None]:
        """Adds the agent's name and step to a `Fault` that leaves the block without any."""
        try:
            yield
        except Fault as fault:
            fault.moment = fault.moment or self.moment()
            raise

    def track(self) -> Track:
        return Track(process=0, process_name="device 0", thread_name=self.name)

    @cached_property
    def clock(self) -> Clock:
        clock = np.zeros(self._agent_count, np.int32)
        clock[self.number] = FIRST_TIME
        return clock

    def now(self) -> Epoch:
        return self.number, int(self.clock[self.number])

    def publish(self) -> Clock:
        """Returns the clock to send with a signal. What the agent does next comes after it."""
        sent = self.clock.copy()
        self.clock[self.number] += 1
        return sent

    def learn(self, clock: Clock) -> None:
        """Puts what the agent does next after all that came before a signal with this clock."""
        np.maximum(self.clock, clock, out=self.clock)


class Synchronizer(Protocol):
    """What agents signal and wait on, such as a semaphore or a barrier. It hashes by identity."""

    @property
    def kind(self) -> str:
        """A noun such as "semaphore", under which a trace lists its name."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def key(self) -> Hashable:
        """Its declaration in the kernel, which all agents' instances and a whole array share."""

    @property
    def last_signalled(self) -> Moment | None:
        """Where it was signalled last, if it ever was."""

    @property
    def has_surplus(self) -> bool:
        """Whether it holds a signal that no wait has used up."""


class Wait(Protocol):
    """What an op yields when it cannot go on. The op resumes after `complete`.

    The scheduler asks `is_ready` again only after a signal on `synchronizer`.
    """

    @property
    def synchronizer(self) -> Synchronizer: ...

    @property
    def is_poll(self) -> bool:
        """Whether it only looks. A poll is always ready, and lets all other agents go first."""
        return False

    def is_ready(self) -> bool:
        """Says whether the signals that have been sent let it through. This changes nothing."""

    def complete(self, agent: Agent) -> None:
        """Uses up the signals, and advances the agent's clock by what they prove."""

    def describe(self) -> str:
        """Says what it lacks, with the op as the subject: "waits for 2 on s, which has 1"."""

    def find_mistake(self, moment: Moment) -> Fault | None:
        """Returns what is wrong with the wait itself, to report in place of a deadlock."""
        return None


Result = TypeVar("Result")
Blocking = Generator[Wait, None, Result]
"""A computation that may wait on the way to its result."""
