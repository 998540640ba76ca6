"""Findings: what a simulation has to say against a kernel. They are alike for every backend."""

import re
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import PurePath
from typing import NamedTuple

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.locations import StackFrame
from mosaic_opt.core.text import printable


class Kind(StrEnum):
    """What is wrong. The values are those that `--allow` takes."""

    RACE = "race"
    DEADLOCK = "deadlock"
    BOUNDS = "bounds"
    UNDEFINED = "undefined"
    """Undefined data decides an address or a branch."""
    UNDEFINED_OUTPUT = "undefined-output"
    SEMAPHORE = "semaphore"
    INVALID = "invalid"
    """Anything else: a broken promise, operands that do not suit, an op with no meaning."""


class Severity(StrEnum):
    """An error fails the run, and a warning does not."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, kw_only=True)
class Place:
    """One of the ops that a finding involves."""

    message: str
    """What the op has to do with it."""
    op: str
    stack: tuple[StackFrame, ...]
    """The calls that led to the op, the innermost first. It is empty if there is no location."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fault of a kernel. `str()` gives the lines that the commands print."""

    kind: Kind
    severity: Severity
    message: str
    core: str | None
    """The core on which it happened, if there are several."""
    step: tuple[int, ...]
    """The step of the grid at which it happened."""
    places: tuple[Place, ...]
    """The ops involved, of which the first is the one that the message is about."""
    notes: tuple[str, ...]
    """The remarks and remedies that belong to no op."""
    text: str

    def __str__(self) -> str:
        return self.text

    def to_json(self) -> dict[str, object]:
        return asdict(self)


class MosaicWarning(UserWarning):
    """Something that a user should know, though the job goes on. The text is ready to show."""

    finding: Finding | None = None
    """The finding, unless the warning is about a guess of ours."""

    @classmethod
    def at(cls, where: str, message: str, severity: str = "warning") -> "MosaicWarning":
        return cls(printable(f"{where}: {severity}: {message}"))

    @classmethod
    def of(cls, finding: Finding) -> "MosaicWarning":
        warning = cls(finding.text)
        warning.finding = finding
        return warning


class Allowance(NamedTuple):
    """One `--allow`: findings of a kind are warnings, everywhere or where they involve a line."""

    kind: Kind
    file: str | None = None
    line: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Allowance":
        """Reads `KIND` or `KIND@FILE:LINE`.

        >>> Allowance.parse("race@attention.py:120")
        Allowance(kind=<Kind.RACE: 'race'>, file='attention.py', line=120)
        """
        found = re.fullmatch(r"(?P<kind>[^@]*)(?:@(?P<file>.+):(?P<line>\d{1,9}))?", text)
        if not found:
            raise MosaicError.at("--allow", f"give KIND or KIND@FILE:LINE, not '{text}'")
        if found["kind"] not in list(Kind):
            message = f"there is no kind '{found['kind']}'; there are: {', '.join(Kind)}"
            raise MosaicError.at("--allow", message)
        return cls(
            Kind(found["kind"]), found["file"], int(found["line"]) if found["line"] else None
        )

    def covers(self, finding: Finding) -> bool:
        """A line counts in any call stack of the finding, and a file by the end of its path."""
        if finding.kind != self.kind:
            return False
        if self.file is None:
            return True
        ending = PurePath(self.file).parts
        return any(
            frame.line == self.line and PurePath(frame.file).parts[-len(ending) :] == ending
            for place in finding.places
            for frame in place.stack
        )
