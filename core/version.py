"""The version of this package, which pyproject.toml reads from here, and how versions compare."""

import re

VERSION = "0.2.0"


def version_numbers(version: str) -> tuple[int, ...]:
    """Returns the first three numbers of a version, by which versions compare.

    >>> version_numbers("0.10.2.dev20260101")
    (0, 10, 2)
    """
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
