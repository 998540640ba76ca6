"""Modules that come with no call: alone in a file, as base64, or printed among other text."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.framework.payload import Payload, Replacement, decode_base64
from mosaic_opt.serde.hosts.host import Host, InputFile, LineCounter, Splice, TextHost

_MAX_PREFIX = 200
"""The most characters that a log puts before each line."""
_OPENING = re.compile(
    rb'(?:module(?: @\S+)?(?: attributes \{[^\n]*)? \{|"builtin\.module"\(\)[^\n]*\(\{)[ \t\r]*$',
    re.MULTILINE,
)
_ALIAS_LINE = rb"[ \t]*[#!][\w.$]+ = [^\n]*\n?"
"""A line such as `#loc3 = loc(...)`, which MLIR prints above and below a module."""
_BRACE = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*|(?P<open>\{)|(?P<close>\})|(?P<end>\n)')
"""A brace or the end of a line. Strings and comments match only to be skipped."""
_PROGRAM_OP = re.compile(rb'= "?(?:stablehlo|mhlo|sdy)\.|return [^\n]*: tensor<')
_LOCATIONS_REACH = 1 << 12


class BareModule(Host):
    """A file that is one module, in text or bytecode."""

    def __init__(self, file: InputFile, form: str) -> None:
        super().__init__(file, form, [file.name])
        self.is_whole_mlir = True

    def read(self, index: int) -> Payload:
        return Payload(self.file.data)

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        return replacements[0].body if replacements else self.file.data


class Span(NamedTuple):
    """The bytes of a file from `start` up to `end`."""

    start: int
    end: int


class Base64Modules(TextHost):
    """Modules' bytecode as base64."""

    def __init__(self, file: InputFile, form: str, spans: Sequence[Span]) -> None:
        super().__init__(file, form, [span.start for span in spans])
        self._spans = spans

    def read(self, index: int) -> Payload:
        start, end = self._spans[index]
        text = self.file.data[start:end].decode(errors="replace")
        return Payload(decode_base64(text, self.positions[index], "the kernel"))

    def splice(self, index: int, new: Replacement) -> Splice:
        start, end = self._spans[index]
        rest_of_line = self.file.data[end : end + _LOCATIONS_REACH].partition(b"\n")[0]
        if b"debug_locations" in rest_of_line:
            message = "this kernel's config is no JSON, so its locations cannot be kept right"
            raise MosaicError.at(self.positions[index], f"{message}; use --emit or --extract")
        return Splice(start, end, base64.b64encode(new.body))


class PrintedModule(NamedTuple):
    """The whole lines that hold a module and its aliases."""

    start: int
    end: int
    line: int
    """The number of the first of them."""
    prefix: bytes
    """What stands before the module's opening line, such as a timestamp."""

    def text(self, data: bytes) -> bytes:
        """Returns the lines, less whatever looks like the prefix."""
        lines = data[self.start : self.end]
        return re.sub(b"(?m)^" + _prefix_pattern(self.prefix), b"", lines) if self.prefix else lines


class PrintedModules(TextHost):
    """Modules as MLIR prints them, among other lines: what `pallas_call(debug=True)` gives."""

    def __init__(self, file: InputFile, form: str, modules: Sequence[PrintedModule]) -> None:
        super().__init__(file, form, [module.start for module in modules])
        self.positions = [file.name] * len(modules)
        self._modules = modules

    def read(self, index: int) -> Payload:
        module = self._modules[index]
        # With blank lines in front, the parser's errors and locations have the file's own lines.
        return Payload(b"\n" * (module.line - 1) + module.text(self.file.data))

    def splice(self, index: int, new: Replacement) -> Splice:
        start, end, _, prefix = self._modules[index]
        lines = (prefix + line for line in new.body.splitlines(keepends=True))
        return Splice(start, end, b"".join(lines))


def find_printed_modules(file: InputFile) -> list[PrintedModule]:
    """Finds the outermost modules in a text, other than the programs around kernels."""
    data = file.data
    return [found for found in _find_modules(file) if not _PROGRAM_OP.search(data, *found[:2])]


def _find_modules(file: InputFile) -> Iterator[PrintedModule]:
    data, lines, done = file.data, LineCounter(file), 0
    position = 0
    while opening := _OPENING.search(data, position):
        floor = max(opening.start() - _MAX_PREFIX, done)
        line_start = max(data.rfind(b"\n", floor, opening.start()) + 1, floor)
        prefix, position = data[line_start : opening.start()], opening.end()
        is_whole_line = line_start == 0 or data[line_start - 1 : line_start] == b"\n"
        if not is_whole_line or re.search(rb"[\w.@%]$|^\s*//", prefix):
            continue
        prefix = prefix if prefix.strip() else b""
        alias_line = re.compile(b"(?:%b)?%b" % (_prefix_pattern(prefix), _ALIAS_LINE))
        start = _start_of_aliases(data, alias_line, done, line_start)
        done = _end_of_module(data, opening.start())
        while alias := alias_line.match(data, done):
            done = alias.end()
        position = done
        yield PrintedModule(start, done, lines.line(start), prefix)


def _prefix_pattern(prefix: bytes) -> bytes:
    r"""Returns a pattern for a log's prefix, whose numbers differ from line to line.

    >>> _prefix_pattern(b"[12:59] ")
    b'\\[ *\\d+: *\\d+\\] ?'
    """
    parts = re.split(rb" *\d+", prefix.rstrip())
    return rb" *\d+".join(map(re.escape, parts)) + b" ?"


def _end_of_module(data: bytes, start: int) -> int:
    """Returns the end of the first line after which all of a module's braces are closed."""
    depth = 0
    for token in _BRACE.finditer(data, start):
        if token["open"]:
            depth += 1
        elif token["close"]:
            depth -= 1
        elif token["end"] and depth <= 0:
            return token.end()
    return len(data)


def _start_of_aliases(data: bytes, alias_line: re.Pattern[bytes], limit: int, end: int) -> int:
    """Returns the start of the lines of aliases that stop at `end`, but not before `limit`."""
    start = end
    while start > limit:
        line_above = max(data.rfind(b"\n", limit, start - 1) + 1, limit)
        if not alias_line.fullmatch(data, line_above, start):
            break
        start = line_above
    return start
