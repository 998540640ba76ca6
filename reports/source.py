"""The text of the lines that a kernel's locations name."""

import linecache
from pathlib import Path

_SOURCE_SUFFIXES = (".py", ".mlir")
_MAX_SOURCE_BYTES = 16 << 20


def read_source_line(file: str | None, line: int | None, folder: Path) -> str | None:
    """Returns a line of a file that is at its recorded path, or else in `folder`.

    A kernel may come from anyone and name any file, so only source files of a sane size are read.
    """
    if not file or not line or not file.endswith(_SOURCE_SUFFIXES):
        return None
    for path in Path(file), folder / file, folder / Path(file).name:
        try:
            if path.is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES:
                linecache.checkcache(str(path))
                return linecache.getline(str(path), line).rstrip().expandtabs(4) or None
        except (OSError, ValueError):  # The name is too long, say, or has a null byte.
            continue
    return None
