"""What goes wrong in a run, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mosaic_opt.core.diagnostics import InternalError, MosaicError
from mosaic_opt.core.locations import source_position
from mosaic_opt.mlir import ir

PROGRAMMING_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    NotImplementedError,
    StopIteration,
    TypeError,
    ValueError,
)
"""The exceptions that mean a bug in a rule.

Others have handlers of their own: memory that runs out, recursion that is too deep, a closed pipe
under the log, or whatever the caller's own `log` function raises.
"""


@dataclass(frozen=True, eq=False)
class Site:
    """A place that errors name: an op, or a phrase such as "the pipeline". Each is unique."""

    name: str
    location: ir.Location

    @classmethod
    def of(cls, op: ir.Operation) -> "Site":
        return cls(op.name, op.location)

    def __str__(self) -> str:
        is_op = "." in self.name
        return f"'{self.name}'" if is_op else self.name

    def internal_error(self, error: Exception, source_name: str) -> InternalError:
        """Returns the report of a bug of ours that showed here."""
        return InternalError.during(_position(self, source_name), f"simulating {self}", error)


def _position(site: Site | None, source_name: str) -> str:
    """Returns the `file:line:column` of a site, or the kernel's name if it has none."""
    return (site and source_position(site.location)) or source_name


Note = tuple[Site | None, str]
"""A line under an error: where it points, and its text."""


class Moment(NamedTuple):
    """An op, at one grid step of one core."""

    site: Site | None
    core: str = ""
    """The core's name, which is empty if it runs alone."""
    step: tuple[int, ...] = ()

    def describe(self, text: str) -> str:
        """Returns a sentence with the op as its subject, unless that is the kernel itself.

        >>> Moment(Site("the pipeline", None), "core 1", (2, 0)).describe("waits")
        'on core 1, at grid step (2, 0), the pipeline waits'
        """
        subject = f"{self.site} " if self.site and self.site.name != "func.func" else ""
        step = f", at grid step {format_index(self.step)}" if self.step else ""
        if self.core:
            return f"on {self.core}{step}, {subject}{text}"
        return f"{subject}{text}{step}"

    def note(self, text: str) -> Note:
        return self.site, self.describe(text)

    def fault(self, message: str, notes: Sequence[Note] = ()) -> "Fault":
        """Returns a fault that happened at this moment, whenever it is raised."""
        fault = Fault(message, notes, self.site)
        fault.moment = self
        return fault


class Fault(Exception):
    """The kernel did something undefined, or something that cannot be simulated.

    The message is a predicate, such as "accesses element 9", whose subject is the op. The op, the
    core and the grid step are filled in as the exception passes the code that knows them.
    """

    def __init__(self, message: str, notes: Sequence[Note] = (), site: Site | None = None) -> None:
        super().__init__(message)
        self.notes = list(notes)
        self.site = site
        self.moment: Moment | None = None

    def to_error(self, source_name: str) -> MosaicError:
        """Returns what the user sees. `source_name` stands for any location that is missing."""
        moment = (self.moment or Moment(None))._replace(site=self.site)
        lines = [f"{_position(self.site, source_name)}: error: {moment.describe(str(self))}"]
        lines += [f"{_position(site, source_name)}: note: {text}" for site, text in self.notes]
        return MosaicError("\n".join(lines))


def expect(condition: object, message: str) -> None:
    """Raises a `Fault` unless the condition holds. It is for what a verifier leaves unchecked."""
    if not condition:
        raise Fault(message)


def expect_agreement(condition: object, problem: str) -> None:
    """Like `expect`, for shapes or attributes that are each valid, but not together."""
    expect(condition, f"has operands or attributes that do not agree: {problem}")


def format_index(index: Sequence[object]) -> str:
    """Returns an index as messages show it: `(2, 0)`."""
    return f"({', '.join(map(str, index))})"


def format_shape(shape: Sequence[int | None]) -> str:
    """Returns a shape as messages show it: `8x?`, or `scalar`."""
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"
