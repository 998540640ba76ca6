"""How names, sizes and counts are written, wherever a report is shown, and how a shape is read."""

import math
import re
from collections.abc import Iterable

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.sections import LineRow

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

_SHAPE = re.compile(
    r"""(?:\w+<)?                                 # vector< or memref<
        (?P<sizes>\d{1,9}(?:[x,]\d{1,9}){0,11})   # 5x200 or 5,200
        (?:x[a-z]+\d+\w*)?                        # xf32
        >?""",
    re.VERBOSE,
)
_SHAPE_ELEMENT_LIMIT = 1 << 40
"""A typed shape has fewer elements than this, so that no index overflows in numpy."""


def printable_line(text: str) -> str:
    r"""Returns a user's name or line with no control code in it, and of the same width.

    >>> printable_line("red\x1b[31m\tname")
    'red?[31m name'
    """
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return " " if character.isspace() else "?"


def format_bytes(count: float) -> str:
    """Writes a size in the largest unit that it reaches.

    >>> format_bytes(512), format_bytes(1536), format_bytes(16 << 20)
    ('512 B', '1.5 KiB', '16 MiB')
    """
    for unit, scale in ("GiB", GIB), ("MiB", MIB), ("KiB", KIB):
        if count >= scale:
            number = f"{count / scale:.3f}".rstrip("0").rstrip(".")
            return f"{number} {unit}"
    return f"{count:.0f} B"


def format_seconds(seconds: float) -> str:
    """Writes a time with three digits.

    >>> format_seconds(0.00012345), format_seconds(2e-9)
    ('123 µs', '2 ns')
    """
    for unit, scale in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= 0.9995 * scale:
            return f"{float(f'{seconds / scale:.3g}'):g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def format_shape(shape: Iterable[int], element: str | None = None) -> str:
    """Writes a shape as MLIR does: `8x128`, or `8x128xf32` with the type of its elements."""
    parts = [str(size) for size in shape]
    if element is not None:
        parts.append(element)
    return "x".join(parts)


def format_line_cells(line: LineRow) -> list[str]:
    """Returns a line's ops on each unit, and then its padding. A zero is left blank."""
    counts = [f"{count:,}" if count else "" for count in line.counts]
    return [*counts, f"{line.padding:.0%}" if line.padding else ""]


def parse_shape(text: str) -> Shape:
    if found := _SHAPE.fullmatch(text.replace(" ", "")):
        shape = tuple(map(int, re.split("[x,]", found["sizes"])))
        if 0 < math.prod(shape) < _SHAPE_ELEMENT_LIMIT:
            return shape
    raise MosaicError.at("<shape>", f"'{printable_line(text)}' is no shape; write one as in 5x200")
