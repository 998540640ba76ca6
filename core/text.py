"""Keeping users' text from acting on a terminal."""

import re

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    r"""Writes out the control codes in a text, except line breaks and tabs.

    >>> print(printable("\x1b[2J.py"))
    \x1b[2J.py
    """
    return _CONTROL_CODES.sub(lambda code: f"\\x{ord(code[0]):02x}", text)
