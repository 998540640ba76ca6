"""Kernels in the calls of a program: StableHLO and HLO text, logs of them, and bytecode.

The program is never parsed. Its configs are found among its bytes and spliced back, so it needs no
StableHLO dialect, and all that is not a kernel stays as it was.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from mosaic_opt.core.kernel import Call
from mosaic_opt.serde.compat.container import Container, CorruptError
from mosaic_opt.serde.compat.source import corrupt
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.call_shapes import read_call
from mosaic_opt.serde.hosts.host import Host, InputFile, LineCounter, Splice, apply_splices

_BEFORE_CONFIG = re.compile(rb'backend_config\s*=\s*(?:(?P<quote>")|(?=\{))')
_STRING_CONTENTS = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_ESCAPE = re.compile(rb"\\(?:(?P<hex>[0-9A-Fa-f]{2})|(?P<letter>.))")
_ESCAPED_LETTERS = {b"n": b"\n", b"t": b"\t"}
_MLIR_QUOTE = b"\\22"
_PROGRAM_DIALECTS = {b"vhlo", b"stablehlo", b"mhlo"}


class ConfigSpan(NamedTuple):
    """Where a `backend_config` with a kernel is in a text."""

    start: int
    end: int
    is_string: bool
    """Whether the span is the escaped contents of a string. If not, it may outrun the config."""
    wire: WireFormat


class TextProgram(Host):
    """Any text with configs in it: StableHLO, HLO, a log, or one config alone."""

    def __init__(self, file: InputFile, form: str, spans: Sequence[ConfigSpan]) -> None:
        lines = LineCounter(file)
        super().__init__(file, form, [lines.position(span.start) for span in spans])
        self._spans = spans

    def read(self, index: int) -> Payload:
        span = self._spans[index]
        return span.wire.codec.read_config(self._config(span), self.positions[index])

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        data, splices = self.file.data, []
        for index, new in replacements.items():
            span = self._spans[index]
            config = span.wire.codec.rewrite_config(self._config(span), new)
            if span.is_string:
                is_mlir = data.find(_MLIR_QUOTE, span.start, span.end) >= 0
                config = escape_for_mlir(config) if is_mlir else _escape_for_hlo(config)
            splices.append(Splice(span.start, span.end, config))
        return apply_splices(data, splices)

    def wire_format(self, index: int) -> WireFormat:
        return self._spans[index].wire

    def call(self, index: int) -> Call | None:
        return read_call(self.file.data, self._spans[index].start, self._spans[index].end)

    def _config(self, span: ConfigSpan) -> bytes:
        text = self.file.data[span.start : span.end]
        return unescape(text) if span.is_string else text


def find_configs(file: InputFile) -> list[ConfigSpan]:
    """Finds each `backend_config=` in a text whose value holds a kernel."""
    data, spans = file.data, []
    matches = list(_BEFORE_CONFIG.finditer(data))
    for found, following in zip_longest(matches, matches[1:]):
        start, limit = found.end(), following.start() if following else len(data)
        if found["quote"]:
            end = _STRING_CONTENTS.match(data, start, limit).end()  # type: ignore[union-attr]
        else:
            line_end = data.find(b"\n", start, limit)
            end = line_end if line_end >= 0 else limit
        if wire := wire_format_of_config(file, start, end):
            spans.append(ConfigSpan(start, end, is_string=bool(found["quote"]), wire=wire))
    return spans


def wire_format_of_config(file: InputFile, start: int, end: int) -> WireFormat | None:
    """Returns the wire format of the config in a span of the file, if it holds a kernel."""
    for wire in file.wire_formats:
        if wire.codec.holds_kernel(file.data, start, end):
            return wire
    return None


def unescape(contents: bytes) -> bytes:
    r"""Returns the bytes of a string. MLIR writes a quote in one as `\22`, and HLO as `\"`."""

    def replace(escape: re.Match[bytes]) -> bytes:
        if escape["hex"]:
            return bytes.fromhex(escape["hex"].decode())
        return _ESCAPED_LETTERS.get(escape["letter"], escape["letter"])

    return _ESCAPE.sub(replace, contents)


def escape_for_mlir(data: bytes) -> bytes:
    """Returns what MLIR prints between the quotes of a string."""
    data = data.replace(b"\\", b"\\\\").replace(b'"', _MLIR_QUOTE)
    return re.sub(rb"[^ -~]", lambda unprintable: b"\\%02X" % ord(unprintable[0]), data)


def _escape_for_hlo(data: bytes) -> bytes:
    return data.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


class BytecodeProgram(Host):
    """StableHLO bytecode, whose kernels are in its table of strings.

    The table has each string once, so calls with the same config count as one kernel.
    """

    def __init__(self, file: InputFile, form: str, program: Container) -> None:
        self._program = program
        self._strings = program.strings()
        self._wire_of_string = {
            string: wire
            for wire in file.wire_formats
            for string in wire.codec.find_strings(self._strings)
        }
        self._string_of_kernel = sorted(self._wire_of_string)
        numbers = range(1, len(self._string_of_kernel) + 1)
        super().__init__(file, form, [f"{file.name} (kernel {number})" for number in numbers])
        if producer := re.match(rb"StableHLO_v([\d.]+)", program.producer):
            self.stablehlo = producer[1].decode()

    def read(self, index: int) -> Payload:
        codec, string = self.wire_format(index).codec, self._string_of_kernel[index]
        return codec.read_strings(self._strings, string, self.positions[index])

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        strings = list(self._strings)
        for index, new in replacements.items():
            codec, string = self.wire_format(index).codec, self._string_of_kernel[index]
            for changed, contents in codec.rewrite_strings(self._strings, string, new).items():
                strings[changed] = contents
        self._program.set_strings(strings)
        return self._program.write()

    def wire_format(self, index: int) -> WireFormat:
        return self._wire_of_string[self._string_of_kernel[index]]


def read_program(bytecode: bytes, name: str) -> Container | None:
    """Returns the sections of MLIR bytecode if it is a program, and None for any other module."""
    if b"hlo" not in bytecode:  # Most bytecode is a kernel, whose tables need not be read here.
        return None
    try:
        container = Container.read(bytecode)
        dialects, _ = container.names()
    except CorruptError as error:
        raise corrupt(name, error) from None
    return None if _PROGRAM_DIALECTS.isdisjoint(dialects) else container
