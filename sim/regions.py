"""Functions and regions as lists of Python calls, and the loop that runs them.

`sim/interpreter.py` makes these from IR. Nothing here touches MLIR while a kernel runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import GeneratorType
from typing import Any, Generic, NamedTuple, TypeVar

from mosaic_opt.sim.concurrency.agent import Agent, Blocking
from mosaic_opt.sim.errors import PROGRAMMING_ERRORS, Fault, OutOfBounds, Site

AgentT = TypeVar("AgentT", bound=Agent)

Compute = Callable[..., Any]
"""Runs one op. It is always called as `compute(frame, *operands)`, and returns one of these:

- the op's result, if it has just one;
- a list or tuple of its results, however many there are (a terminator's go to the enclosing op);
- None, if it has none;
- a `Jump`, if it is a branch;
- a generator, if it can block. That yields each `Wait`, and returns one of the above.
"""

Results = Blocking[Sequence[Any]]
"""A run of a region or function, which may block, and which returns its results."""

Recovery = Callable[[OutOfBounds, Site, Compute, Sequence[Any]], Any]
"""Takes an access out of bounds, with its compute and arguments, and returns the op's result."""

FRAME_SLOT = 0
"""A frame holds itself, so that one lookup fetches all of a compute's arguments."""


class Frame(list[Any], Generic[AgentT]):
    """One call of a function: its SSA values by slot, and the agent that is running it."""

    __slots__ = ("agent",)
    agent: AgentT


class Instruction(NamedTuple):
    """One op, ready to run."""

    compute: Compute
    fetch: Callable[[Frame], Sequence[Any]]
    """Returns the arguments of `compute`: the frame, then the op's operands."""
    outputs: list[int]
    """The slots of the op's results."""
    dead: list[int]
    """The slots that no later op reads. Clearing them frees large vectors early."""
    site: Site


@dataclass
class Block:
    """The slots of a block's arguments, and its ops, of which the last is the terminator."""

    arguments: list[int]
    instructions: list[Instruction] = field(default_factory=list)


@dataclass(slots=True)
class Jump:
    """What a branch returns: the number of a block in its region, and that block's arguments."""

    block: int
    arguments: Sequence[Any]


@dataclass
class Region:
    """A region's blocks, the entry first. Its values live in the frame of its function."""

    blocks: list[Block]
    source_name: str
    """What an internal error calls the kernel, if the op has no location."""
    recover: Recovery | None = None

    def run(self, frame: Frame, arguments: Sequence[Any] = ()) -> Results:
        """Runs the region, and returns the operands of the terminator that leaves it."""
        block, agent = self.blocks[0], frame.agent
        while True:
            for slot, argument in zip(block.arguments, arguments, strict=True):
                frame[slot] = argument
            try:
                for compute, fetch, outputs, dead, site in block.instructions:
                    agent.site = site
                    try:
                        result = compute(*fetch(frame))
                    except OutOfBounds as fault:
                        if self.recover is None:
                            raise
                        result = self.recover(fault, site, compute, fetch(frame))
                    form = type(result)
                    if form is GeneratorType:
                        result = yield from result
                        form = type(result)
                    for slot in dead:
                        frame[slot] = None
                    if not outputs:
                        continue
                    if form is list or form is tuple:
                        for slot, value in zip(outputs, result, strict=True):
                            frame[slot] = value
                    else:
                        (slot,) = outputs
                        frame[slot] = result
            except Fault as fault:
                fault.site = fault.site or site
                raise
            except PROGRAMMING_ERRORS as error:
                raise site.internal_error(error, self.source_name) from error
            if form is not Jump:
                return result  # type: ignore[no-any-return]
            block, arguments = self.blocks[result.block], result.arguments


@dataclass
class Function:
    """A function's body, and the size of the frame that one call of it needs."""

    body: Region
    slot_count: int

    def call(self, agent: Agent, arguments: Sequence[Any]) -> Results:
        """Runs the function as `agent`, and returns its results."""
        frame: Frame = Frame([None] * self.slot_count)
        frame.agent = agent
        frame[FRAME_SLOT] = frame
        try:
            return (yield from self.body.run(frame, arguments))
        finally:
            frame.clear()  # It holds itself, so its values would wait for the cycle collector.
