"""Kernels in the calls of a program: StableHLO and HLO text, logs of them, and bytecode.

A program's configs are found among its bytes and spliced back. That needs no StableHLO dialect, and
all that is not a kernel stays as it was.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from mosaic_opt.core.call import Call
from mosaic_opt.serde.compat.container import Container, CorruptError
from mosaic_opt.serde.compat.source import corrupt
from mosaic_opt.serde.compat.tokens import escape_for_mlir, unescape
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts import stablehlo
from mosaic_opt.serde.hosts.calls import read_call, start_of_call
from mosaic_opt.serde.hosts.host import (
    Host,
    InputFile,
    Splice,
    TextHost,
)
from mosaic_opt.serde.hosts.outline import Outline, read_outline

_BEFORE_CONFIG = re.compile(rb'backend_config\s*=\s*(?:(?P<quote>")|(?=\{))')
_STRING_CONTENTS = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_BRACE = re.compile(rb"(?P<open>\{)|(?P<close>\})")
_BRACE_OR_STRING = re.compile(rb'"%b"|%b' % (_STRING_CONTENTS.pattern, _BRACE.pattern))
_MLIR_QUOTE = re.compile(rb"(?<!\\)\\22")
_PROGRAM_DIALECTS = {b"vhlo", b"stablehlo", b"mhlo"}


STABLEHLO_TEXT = "StableHLO text"


class ConfigSpan(NamedTuple):
    """Where a `backend_config` with a kernel is in a text."""

    start: int
    end: int
    is_string: bool
    """Whether the span is the escaped contents of a string."""
    wire: WireFormat


class TextProgram(TextHost):
    """Any text with configs in it: StableHLO, HLO, a log, or one config alone."""

    def __init__(self, file: InputFile, form: str, spans: Sequence[ConfigSpan]) -> None:
        super().__init__(file, form, [span.start for span in spans])
        self._spans = spans

    def read(self, index: int) -> Payload:
        span = self._spans[index]
        return span.wire.codec.read_config(self.config(index), self.positions[index])

    def splice(self, index: int, new: Replacement) -> Splice:
        start, end, is_string, wire = self._spans[index]
        config = wire.codec.rewrite_config(self.config(index), new)
        if is_string:
            is_mlir = _MLIR_QUOTE.search(self.file.data, start, end) is not None
            config = escape_for_mlir(config) if is_mlir else _escape_for_hlo(config)
        return Splice(start, end, config)

    def wire_format(self, index: int) -> WireFormat:
        return self._spans[index].wire

    def call(self, index: int) -> Call:
        data, span = self.file.data, self._spans[index]
        undefined = self._undefined_operands.get(start_of_call(data, span.start), ())
        return read_call(data, span.start, span.end, undefined)

    def outline(self) -> Outline:
        return _read_outline(self.file) if self.form == STABLEHLO_TEXT else Outline()

    def config(self, index: int) -> bytes:
        """Returns the text of a kernel's config, with no escapes."""
        span = self._spans[index]
        text = self.file.data[span.start : span.end]
        return unescape(text) if span.is_string else text

    @cached_property
    def _undefined_operands(self) -> dict[int, list[int]]:
        from mosaic_opt.serde.hosts.unfilled import find_undefined_operands

        return find_undefined_operands(self.file.data)


def find_configs(file: InputFile) -> list[ConfigSpan]:
    """Finds each `backend_config=` in a text whose value holds a kernel."""
    data, spans = file.data, []
    matches = list(_BEFORE_CONFIG.finditer(data))
    for found, following in zip_longest(matches, matches[1:]):
        start, limit = found.end(), following.start() if following else len(data)
        if found["quote"]:
            end = _STRING_CONTENTS.match(data, start, limit).end()  # type: ignore[union-attr]
        else:
            end = end_of_braces(data, start, limit)
        if wire := wire_format_of_config(file, start, end):
            spans.append(ConfigSpan(start, end, is_string=bool(found["quote"]), wire=wire))
    return spans


def end_of_braces(data: bytes, start: int, limit: int, skips_strings: bool = True) -> int:
    """Returns the end of the object that opens at `start`, or of its line if it is cut off."""
    depth = 0
    for token in (_BRACE_OR_STRING if skips_strings else _BRACE).finditer(data, start, limit):
        if token["open"]:
            depth += 1
        elif token["close"]:
            depth -= 1
            if depth == 0:
                return token.end()
    line_end = data.find(b"\n", start, limit)
    return line_end if line_end >= 0 else limit


def wire_format_of_config(file: InputFile, start: int, end: int) -> WireFormat | None:
    """Returns the wire format of the config in a span of the file, if it holds a kernel."""
    for wire in file.wire_formats:
        if wire.codec.holds_kernel(file.data, start, end):
            return wire
    return None


def _escape_for_hlo(data: bytes) -> bytes:
    return data.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def _read_outline(file: InputFile) -> Outline:
    targets = [target for wire in file.wire_formats for target in wire.call_targets]
    return read_outline(file.data, targets)


class BytecodeProgram(Host):
    """StableHLO bytecode, whose kernels are in its table of strings.

    The table has each string once, so calls with the same config count as one kernel.
    """

    def __init__(self, file: InputFile, form: str, program: Container) -> None:
        self._program = program
        self._wire_of_string = {
            string: wire
            for wire in file.wire_formats
            for string in wire.codec.find_in_program(program)
        }
        self._string_of_kernel = sorted(self._wire_of_string)
        numbers = range(1, len(self._string_of_kernel) + 1)
        super().__init__(file, form, [f"{file.name} (kernel {number})" for number in numbers])
        if producer := re.match(rb"StableHLO_v([\d.]+)", program.producer):
            self.stablehlo = producer[1].decode()

    def read(self, index: int) -> Payload:
        codec, string = self.wire_format(index).codec, self._string_of_kernel[index]
        try:
            return codec.read_in_program(self._program, string, self.positions[index])
        except CorruptError as error:
            raise corrupt(self.file.name, error) from None

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        program = replace(self._program, sections=dict(self._program.sections))
        for index, new in replacements.items():
            codec, string = self.wire_format(index).codec, self._string_of_kernel[index]
            codec.rewrite_in_program(program, string, new)
        return program.write()

    def wire_format(self, index: int) -> WireFormat:
        return self._wire_of_string[self._string_of_kernel[index]]

    def call(self, index: int) -> Call:
        """The program has to be printed for this, which needs JAX."""
        text = self._as_text
        if isinstance(text, stablehlo.Unreadable):
            guess = "the call's aliases and shapes are not read, so this is taken as a bare kernel"
            return Call(caveats=(f"{guess}; {text}",))
        string = self._program.strings()[self._string_of_kernel[index]]
        quoted = b'"%b"' % escape_for_mlir(string)  # So it stands in a dictionary.
        configs = enumerate(map(text.config, range(len(text.positions))))
        calls = [text.call(n) for n, config in configs if config == string or quoted in config]
        if any(call != calls[0] for call in calls):
            others = f"the program calls this kernel in {len(calls)} places, not all alike"
            remedy = "save it as text to choose another with --kernel"
            return replace(calls[0], caveats=(f"{others}, and the first is taken; {remedy}",))
        return calls[0] if calls else Call()

    def outline(self) -> Outline:
        text = self._as_text
        if isinstance(text, stablehlo.Unreadable):
            return Outline(caveat=f"the program's sizes and custom calls are not listed; {text}")
        return _read_outline(text.file)

    @cached_property
    def _as_text(self) -> TextProgram | stablehlo.Unreadable:
        try:
            file = self.file._replace(data=stablehlo.print_program(self._program.write()))
        except stablehlo.Unreadable as reason:
            return reason
        return TextProgram(file, self.form, find_configs(file))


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
