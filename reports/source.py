"""The text of the lines that a kernel's locations name."""

import linecache
from pathlib import Path

_SUFFIXES, _MAX_BYTES = (".py", ".mlir"), 16 << 20


def printable(text: str) -> str:
    """Names and lines come from users, and may hold a terminal's control codes."""
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def line_of(file: str | None, line: int | None, folder: Path) -> str | None:
    """A kernel may come from anyone, so only source files are read. `folder` is also searched."""
    if not file or not line or not file.endswith(_SUFFIXES):
        return None
    for path in Path(file), folder / file, folder / Path(file).name:
        try:
            if path.is_file() and path.stat().st_size <= _MAX_BYTES:
                linecache.checkcache(str(path))
                return linecache.getline(str(path), line).rstrip().expandtabs(4) or None
        except (OSError, ValueError):
            continue
    return None
