"""Modules that come with no call: alone in a file, as base64, or printed among other text."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mosaic_opt.serde.framework.payload import Payload, Replacement, decode_base64
from mosaic_opt.serde.hosts.host import Host, InputFile, LineCounter, Splice, apply_splices

_OPENING_LINE = re.compile(
    rb'^(?P<indent>[ \t]*)(?:module\b[^\n]*\{|"builtin\.module"\([^\n]*)[ \t\r]*$', re.MULTILINE
)
_ALIAS_LINES = re.compile(rb"(?:[ \t]*[#!][\w.$]+ = [^\n]*\n?)*+")
"""Any number of lines such as `#loc3 = loc(...)`, which MLIR prints above and below a module."""


class BareModule(Host):
    """A file that is one module, in text or bytecode."""

    def __init__(self, file: InputFile, form: str) -> None:
        super().__init__(file, form, [file.name])

    def read(self, index: int) -> Payload:
        return Payload(self.file.data)

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        return replacements[0].body if replacements else self.file.data


class Base64Module(Host):
    """One module's bytecode as base64, from `start` up to `end`. It may be in quotes."""

    def __init__(self, file: InputFile, form: str, start: int, end: int) -> None:
        super().__init__(file, form, [LineCounter(file).position(start)])
        self._start = start
        self._text = file.data[start:end].rstrip()

    def read(self, index: int) -> Payload:
        text = self._text.decode(errors="replace")
        return Payload(decode_base64(text, self.positions[index], "the kernel"))

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        end = self._start + len(self._text)
        splices = [
            Splice(self._start, end, base64.b64encode(new.body)) for new in replacements.values()
        ]
        return apply_splices(self.file.data, splices)


class PrintedModule(NamedTuple):
    """The span of a module's text with its aliases, and the line on which that starts."""

    start: int
    end: int
    line: int


class PrintedModules(Host):
    """Modules as MLIR prints them, among other lines: what `pallas_call(debug=True)` gives."""

    def __init__(self, file: InputFile, form: str, modules: Sequence[PrintedModule]) -> None:
        super().__init__(file, form, [file.name] * len(modules))
        self._modules = modules

    def read(self, index: int) -> Payload:
        start, end, line = self._modules[index]
        # With blank lines in front, the parser's errors and locations have the file's own lines.
        return Payload(b"\n" * (line - 1) + self.file.data[start:end])

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        splices = [
            Splice(self._modules[index].start, self._modules[index].end, new.body)
            for index, new in replacements.items()
        ]
        return apply_splices(self.file.data, splices)


def find_printed_modules(file: InputFile) -> list[PrintedModule]:
    """Finds each module by its indentation: it ends at the first `}` as far in as its start."""
    data, lines = file.data, LineCounter(file)
    modules, done = [], 0
    while opening := _OPENING_LINE.search(data, done):
        closing_line = re.compile(rb"^%b\}[^\n]*\n?" % opening["indent"], re.MULTILINE)
        closing = closing_line.search(data, opening.end())
        start = _start_of_aliases(data, done, opening.start())
        done = _end_of_aliases(data, closing.end(), len(data)) if closing else len(data)
        modules.append(PrintedModule(start, done, lines.line(start)))
    return modules


def _end_of_aliases(data: bytes, start: int, limit: int) -> int:
    """Returns the end of the lines of aliases that begin at `start`, of which there may be none."""
    return _ALIAS_LINES.match(data, start, limit).end()  # type: ignore[union-attr]


def _start_of_aliases(data: bytes, limit: int, end: int) -> int:
    """Returns the start of the lines of aliases that stop at `end`, but not before `limit`."""
    start = end
    while start > limit:
        line_above = max(data.rfind(b"\n", limit, start - 1) + 1, limit)
        if _end_of_aliases(data, line_above, start) != start:
            break
        start = line_above
    return start
