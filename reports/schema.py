"""The parts of a report's JSON that are the same for every backend. All of it is public."""

from typing import TypedDict

from mosaic_opt.core.locations import source_line
from mosaic_opt.mlir import ir

SCHEMA = 1


class PlaceJson(TypedDict):
    """A line of the user's source. Both fields are None if it is not known."""

    file: str | None
    line: int | None


class UsageJson(TypedDict):
    """How much of one memory the buffers take."""

    verdict: str
    total_bytes: int
    limit_bytes: int


def place_of(location: ir.Location) -> PlaceJson:
    file, line = source_line(location) or (None, None)
    return {"file": file, "line": line}
