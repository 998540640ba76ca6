"""The parts of a report that the terminal and the page draw, for any backend.

All their text is plain, and may be a user's: whoever draws it escapes it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

MAX_PICTURE_ELEMENTS = 1 << 24
"""The largest array in memory that is drawn, since each of its addresses is computed."""


class Verdict(StrEnum):
    """Whether a kernel fits in memory, from best to worst. The values are those of the JSON."""

    FITS = "fits"
    MAY_NOT_FIT = "may not fit"
    CANNOT_FIT = "cannot fit"


class Content(IntEnum):
    """What one position of a picture holds."""

    PADDING = 0
    ELEMENT = 1
    COPY = 2
    """An element that another position holds too, as the layout replicates it."""


class Panel(NamedTuple):
    """One register, or as much of memory. Both arrays have the shape (rows, lanes)."""

    title: str
    contents: np.ndarray
    """The `Content` of each position."""
    elements: np.ndarray
    """The row-major index of each position's element. For padding it means nothing."""


class Picture(NamedTuple):
    """Where the elements of an array of this shape sit."""

    caption: str
    shape: tuple[int, ...]
    panels: Sequence[Panel]
    has_rows_of_slots: bool = False
    """Whether a row is what one of a GPU's lanes holds, in which neighbours may lie far apart."""


class Figure(NamedTuple):
    """A picture that the page offers. Those with the same type and layout are drawn once."""

    label: str
    type: str
    layout: str
    draw: Callable[[], Picture]


class BufferRow(NamedTuple):
    """One buffer of a kernel."""

    name: str
    memory: str
    """The name of the `MemoryBar` that it counts towards."""
    scope: str
    """What it lives as long as."""
    type: str
    logical_bytes: int
    """The size of one copy, without its padding."""
    padded_bytes: int
    copies: int
    footnote: str | None
    figure: Figure | None

    @property
    def total_bytes(self) -> int:
        return self.padded_bytes * self.copies


class MemoryBar(NamedTuple):
    """How full one memory is."""

    name: str
    verdict: Verdict
    buffer_bytes: int
    spill_bytes: int
    limit_bytes: int


class LineRow(NamedTuple):
    """What one line of the source costs."""

    name: str
    source: str
    counts: Sequence[int]
    """Its ops on each of the `CostTable`'s units."""
    padding: float | None
    """The share of its registers that holds no element."""
    has_unknown_trips: bool
    """Whether it is in a loop of unknown length, which counts as one trip."""
    figures: Sequence[Figure]

    @property
    def total(self) -> int:
        return sum(self.counts)


class RelayoutRow(NamedTuple):
    """A value that is moved from one layout to another, and the ops that this takes."""

    description: str
    op_count: int


class CostTable(NamedTuple):
    """The cost of a kernel, by source line."""

    title: str
    units: Sequence[str]
    lines: Sequence[LineRow]
    relayouts: Sequence[RelayoutRow]
    footnote: str | None = None


class AdviceRow(NamedTuple):
    """Something to change: where it is, what is wrong, and how to fix it."""

    position: str
    message: str
    remedy: str


class Listing(NamedTuple):
    """A plain table, for what only one backend has."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()
    """The headings of the columns that hold numbers."""
    shares: Sequence[float] = ()
    """How much each row matters, from 0 to 1. The terminal shows only those that matter most."""


class Section(NamedTuple):
    """All that a report says of one chip."""

    target: str
    verdict: Verdict
    summary: Mapping[str, str]
    """The headline figures, by label."""
    memories: Sequence[MemoryBar]
    buffers: Sequence[BufferRow]
    cost: CostTable | None
    """None if the kernel was not lowered."""
    refusal: str | None
    """The error, if the kernel cannot be lowered for this chip."""
    advice: Sequence[AdviceRow]
    listings: Sequence[Listing] = ()
