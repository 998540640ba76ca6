"""What goes wrong in a run, and where."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mosaic_opt.core.diagnostics import InternalError, MosaicError
from mosaic_opt.core.findings import Finding, Kind, Place, Severity
from mosaic_opt.core.locations import call_stack, nearest_location, source_position
from mosaic_opt.core.text import printable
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


_MAX_CALLERS_SHOWN = 3
_WHOLE_KERNELS = ("func.func", "builtin.module")
"""A fault at one of these ops is a whole sentence about the call."""


@dataclass(eq=False)
class Site:
    """A place that errors name: an op, or a phrase such as "the pipeline". Each is unique."""

    name: str
    """The op's rule may change it to one that says more."""
    op: ir.Operation
    """The op that gives it a location."""

    @classmethod
    def of(cls, op: ir.Operation) -> "Site":
        return cls(op.name, op)

    @cached_property
    def location(self) -> ir.Location:
        return nearest_location(self.op)

    def to_place(self, message: str) -> Place:
        return Place(message=message, op=self.name, stack=tuple(call_stack(self.location)))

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
        subject = f"{self.site} " if self.site and self.site.name not in _WHOLE_KERNELS else ""
        step = f", at grid step {format_index(self.step)}" if self.step else ""
        if self.core:
            return f"on {self.core}{step}, {subject}{text}"
        return f"{subject}{text}{step}"

    def note(self, text: str) -> Note:
        return self.site, self.describe(text)

    def fault(self, message: str, notes: Sequence[Note], kind: Kind) -> "Fault":
        """Returns a fault that happened at this moment, whenever it is raised."""
        return Fault(message, notes, kind=kind).at(self)


class Fault(Exception):
    """The kernel did something undefined, or something that cannot be simulated.

    The message is a predicate, such as "accesses element 9", whose subject is the op. The op, the
    core and the grid step are filled in as the exception passes the code that knows them.
    """

    def __init__(
        self,
        message: str,
        notes: Sequence[Note] = (),
        site: Site | None = None,
        *,
        kind: Kind = Kind.INVALID,
        is_warning: bool = False,
        about: str = "",
    ) -> None:
        """`about` tells it from other faults of the same ops, as an output's name does."""
        super().__init__(message)
        self.notes = list(notes)
        self.site = site
        self.kind = kind
        self.is_warning = is_warning
        self.about = about
        self.moment: Moment | None = None

    def at(self, moment: Moment) -> Self:
        """Gives the fault its op, core and step, and returns it."""
        self.site, self.moment = moment.site, moment
        return self

    @property
    def key(self) -> Hashable:
        """Faults with the same key are one finding, met at several steps or on several cores."""
        sites = (self.site, *(site for site, _ in self.notes))
        places = frozenset((site.name, site.op) for site in sites if site)
        return self.kind, self.is_warning, self.about, places

    def to_finding(self, source_name: str, severity: Severity) -> Finding:
        """Returns what the user sees. `source_name` stands for any location that is missing."""
        site = self.site
        moment = (self.moment or Moment(None))._replace(site=site)
        message = moment.describe(str(self))
        tag = "" if self.kind == Kind.INVALID else f" [{self.kind}]"
        lines = [f"{_position(site, source_name)}: {severity}: {message}{tag}"]
        lines += [f"{_position(place, source_name)}: note: {text}" for place, text in self.notes]
        if site and site.name not in _WHOLE_KERNELS:
            lines += _describe_location(site, source_name)
        return Finding(
            kind=self.kind,
            severity=severity,
            message=message,
            core=moment.core or None,
            step=moment.step,
            places=tuple(at.to_place(text) for at, text in [(site, message), *self.notes] if at),
            notes=tuple(text for place, text in self.notes if place is None),
            text=printable("\n".join(lines)),
        )

    def to_error(self, source_name: str) -> MosaicError:
        return MosaicError.of_findings([self.to_finding(source_name, Severity.ERROR)])


class OutOfBounds(Fault):
    """An access left its view or its buffer. Nothing has been read or written."""

    def __init__(self, message: str) -> None:
        super().__init__(message, kind=Kind.BOUNDS)


Report = Callable[[Fault], None]
"""Takes a fault after which the run could go on. It raises the fault to stop the run."""


def raise_fault(fault: Fault) -> None:
    """Is the `Report` that stops at every fault but a warning."""
    if not fault.is_warning:
        raise fault


def _describe_location(site: Site, source_name: str) -> list[str]:
    """Returns the notes that say how an op was reached, or that its line is only a neighbour's."""
    if site.location != site.op.location:
        nearest = f"{site} has no location, so this is that of the nearest op with one"
        return [f"{_position(site, source_name)}: note: {nearest}"]
    callers = call_stack(site.location)[1 : 1 + _MAX_CALLERS_SHOWN]
    return [f"{caller}: note: called from here" for caller in callers]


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


def format_extent(flags: np.ndarray) -> str:
    """Says how many elements of an array are flagged, and which is the first."""
    first = np.unravel_index(np.argmax(flags), flags.shape)
    return f"{np.count_nonzero(flags)} of {flags.size} elements, first at {format_index(first)}"
