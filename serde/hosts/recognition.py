"""Tells the forms of a file apart by their content, through the one ordered table `FORMS`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.compat.container import MAGIC, Container
from mosaic_opt.serde.compat.tokens import TextError
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.export import Export, find_exported_programs
from mosaic_opt.serde.hosts.host import Host, InputFile, LineCounter, MixedText, TextHost
from mosaic_opt.serde.hosts.modules import (
    BareModule,
    Base64Modules,
    PrintedModule,
    PrintedModules,
    Span,
    find_printed_modules,
)
from mosaic_opt.serde.hosts.pastes import BASE64_MAGIC, find_pasted_kernels
from mosaic_opt.serde.hosts.programs import (
    STABLEHLO_TEXT,
    BytecodeProgram,
    ConfigSpan,
    TextProgram,
    find_configs,
    read_program,
    wire_format_of_config,
)

_HEAD = 1 << 16
"""How many of a file's first bytes decide whether it is binary, or one of `_OTHER_FILES`."""

_BLANKS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s+|//[^\n]*)*+")
"""A byte order mark, white space and comments."""
_BASE64 = re.compile(rb"""b?["']?(?P<text>TUzvU[^"']*+)""")
"""Base64 that starts with MLIR's magic number, perhaps as a Python literal."""
_JSON_START = re.compile(rb'"\{|\{\s*["\\}]')
_MLIR_START = re.compile(rb'%|"[^"]|\{-#|[#!][\w.$]+\s*=|module\b(?!:)|\w+\.[\w.]++(?!:)|$')
"""A result, a generic op, resources, an alias, a module, an op, or nothing at all."""
_MLIR_LINE = re.compile(rb"\s*(?:[}#!%\"]|//|\{-#|#-\}|func\.|module [{@a])")
"""A line that can follow a module in a file of MLIR."""
_JAX_ERROR = re.compile(
    rb"Mosaic failed to compile|MosaicError|deserialize the Mosaic|MLIR operation involved"
)

_OTHER_FILES = {
    rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file; unpack it first",
    rb"PK\x03\x04": "a zip archive, as an .npz is; give the kernel itself",
    rb"\x93NUMPY": "a numpy array",
    rb"\x7fELF": "an executable or a shared library",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\s*\{ lambda ": "a jaxpr; lower the function for a TPU, and save `lowered.as_text()`",
    rb"(?s:.*?)(?m:^(?:import \w|from [\w.]+ import |def \w+\())": (
        "Python source; `mosaic_opt.jax_kernels` gives the kernels of a function"
    ),
}
"""Files that users give by mistake, by how they start."""


class _Probe:
    """A file, and the facts about it that several forms ask for. Each is worked out once."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self.data = file.data

    @cached_property
    def start(self) -> int:
        """The offset at which text has its first word."""
        return _BLANKS.match(self.data).end()  # type: ignore[union-attr]

    @cached_property
    def starts_like_mlir(self) -> bool:
        return _MLIR_START.match(self.data, self.start) is not None

    @cached_property
    def is_binary(self) -> bool:
        return b"\0" in self.data[:_HEAD]

    @cached_property
    def mentions_a_config(self) -> bool:
        return any(wire.codec.marker in self.data for wire in self.file.wire_formats)

    @cached_property
    def encoded_kernels(self) -> list[TextHost]:
        """A host for the configs in a text, and one for the base64 that is in no config."""
        if self.is_binary or not (self.mentions_a_config or BASE64_MAGIC in self.data):
            return []
        in_calls = find_configs(self.file)
        pasted, alone = find_pasted_kernels(self.file, in_calls)
        configs = sorted(in_calls + pasted, key=lambda span: span.start)
        hosts = TextProgram(self.file, "", configs), Base64Modules(self.file, "", alone)
        return [host for host in hosts if host.positions]

    @cached_property
    def printed_kernels(self) -> list[TextHost]:
        modules = [] if self.is_binary else find_printed_modules(self.file)
        return [PrintedModules(self.file, "", modules)] if modules else []


# The tests. Each returns what it found, for its reader, or something false.


def _find_program(probe: _Probe) -> Container | None:
    return read_program(probe.data, probe.file.name) if probe.data.startswith(MAGIC) else None


def _find_debug_output(probe: _Probe) -> list[TextHost]:
    headings = (wire.debug_heading for wire in probe.file.wire_formats)
    if any(probe.data.startswith(line) or b"\n" + line in probe.data for line in headings):
        return probe.printed_kernels + probe.encoded_kernels
    return []


def _find_lone_base64(probe: _Probe) -> re.Match[bytes] | None:
    """Takes all that follows for the module, so that damage to it is reported."""
    found = _BASE64.match(probe.data, probe.start)
    return found if found and probe.data.count(BASE64_MAGIC) == 1 else None


def _is_stablehlo(probe: _Probe) -> bool:
    """A file that also has a printed kernel is a log."""
    if not (probe.starts_like_mlir and re.search(rb' = "?stablehlo\.', probe.data)):
        return False
    return not (b"memref<" in probe.data and probe.printed_kernels)


def _find_logged_kernels(probe: _Probe) -> list[TextHost]:
    """A printed kernel may mention a config or base64 only in passing, in a comment say."""
    if (
        probe.starts_like_mlir
        and b"func.func" in probe.data
        and b"backend_config" not in probe.data
    ):
        return []
    return probe.encoded_kernels and probe.encoded_kernels + probe.printed_kernels


def _find_unreadable_stage(probe: _Probe) -> TextError | None:
    for wire in probe.file.wire_formats:
        if error := wire.find_unreadable(probe.data, probe.start):
            return error
    return None


def _find_logged_modules(probe: _Probe) -> list[TextHost]:
    return [] if probe.starts_like_mlir else probe.printed_kernels


def _find_modules_and_more(probe: _Probe) -> list[PrintedModule]:
    """Finds the modules of a file that starts as MLIR, if it has several, or text after one."""
    data = probe.data
    last_line = data.rstrip().rpartition(b"\n")[2]
    has_several = re.search(
        rb'\n(?:module |"builtin\.module")', data[probe.start :].partition(b"\n}")[2]
    )
    if probe.is_binary or (not has_several and _MLIR_LINE.match(last_line)):
        return []
    modules = find_printed_modules(probe.file)
    gaps = [gap for gap in _text_between(data, modules) if gap]
    if any(_MLIR_LINE.match(gap) for gap in gaps):  # These ops belong to no module, yet count.
        return []
    return modules if gaps or len(modules) > 1 else []


def _text_between(data: bytes, modules: Sequence[PrintedModule]) -> Iterator[bytes]:
    """Yields the text before, between and after some modules, from its first word on."""
    starts = [0, *(module.end for module in modules)]
    ends = [*(module.start for module in modules), len(data)]
    for start, end in zip(starts, ends, strict=True):
        yield data[_BLANKS.match(data, start, end).end() : end]  # type: ignore[union-attr]


def _is_error_text(probe: _Probe) -> bool:
    return b"func.func" not in probe.data and _JAX_ERROR.search(probe.data) is not None


def _name_other_file(probe: _Probe) -> str | None:
    if probe.starts_like_mlir:
        return None
    head = probe.data[:_HEAD]
    return next((what for start, what in _OTHER_FILES.items() if re.match(start, head)), None)


# The readers. Each takes the file, the name of its form, and what the test found.


def _read_bare_module(file: InputFile, form: str, found: object) -> Host:
    return BareModule(file, form)


def _read_modules_and_more(file: InputFile, form: str, found: list[PrintedModule]) -> Host:
    host = PrintedModules(file, form, found)
    host.is_whole_mlir = not any(_text_between(file.data, found))
    return host


def _read_base64(file: InputFile, form: str, found: re.Match[bytes]) -> Host:
    start = found.start("text")
    return Base64Modules(file, form, [Span(start, start + len(found["text"].rstrip()))])


def _read_json(file: InputFile, form: str, found: re.Match[bytes]) -> Host:
    """The config may have been copied from a string, with or without the quotes around it."""
    data, first = file.data, found.start()
    configs, alone = find_pasted_kernels(file)
    if len(configs) + len(alone) > 1 or alone:
        return MixedText(
            file, form, [TextProgram(file, form, configs), Base64Modules(file, form, alone)]
        )
    is_string = data.startswith(b'"', first) or b"\\" in data[first : first + 4]
    start, end = data.index(b"{", first), len(data)
    if is_string and b"}" in data:
        end = data.rindex(b"}") + 1
    # If no backend claims it, the last one reads what it can, or says what is missing.
    wire = wire_format_of_config(file, start, end) or file.wire_formats[-1]
    return TextProgram(file, form, [ConfigSpan(start, end, is_string, wire)])


def _read_text_program(file: InputFile, form: str, found: object) -> Host:
    return TextProgram(file, form, find_configs(file))


def _refuse_stage(file: InputFile, form: str, found: TextError) -> NoReturn:
    raise MosaicError.at(LineCounter(file).position(found.offset), str(found))


def _refuse_error_text(file: InputFile, form: str, found: object) -> NoReturn:
    raise MosaicError.at(
        file.name,
        f"there is no kernel here: this is {form}, which shows at most one op; save "
        "`jax.jit(f).lower(*args).as_text()`, or what `pallas_call(..., debug=True)` prints",
    )


def _refuse_other_file(file: InputFile, form: str, found: str) -> NoReturn:
    raise MosaicError.at(file.name, f"there is no kernel here: this seems to be {found}")


def _refuse_binary(file: InputFile, form: str, found: object) -> NoReturn:
    raise MosaicError.at(file.name, f"this seems to be {form}; save the program as text")


class FileForm(NamedTuple):
    """One row of the table: a form of file, how to tell it, and how to read or refuse it."""

    name: str
    """What messages and `--list --json` call it."""
    test: Callable[[_Probe], Any]
    reader: Callable[[InputFile, str, Any], Host]


_PRINTED_MODULES = "a log of printed modules"

FORMS = (
    # Binary forms come first, since their strings can look like any text. A program and a kernel
    # have the same magic number, and only the program's dialects tell it apart.
    FileForm("StableHLO bytecode", _find_program, BytecodeProgram),
    FileForm("bytecode", lambda probe: probe.data.startswith(MAGIC), _read_bare_module),
    FileForm("a jax.export artifact", lambda probe: find_exported_programs(probe.file), Export),
    # Pallas's heading counts wherever it stands. Whatever the program printed before, such as a
    # jaxpr or some JSON, would mislead the tests that look at the first word.
    FileForm(_PRINTED_MODULES, _find_debug_output, MixedText),
    # These forms are known by their first word. Base64 and JSON may start with a quote, as a
    # generic op does, so they come before all that is taken for MLIR.
    FileForm("base64", _find_lone_base64, _read_base64),
    FileForm("json", lambda probe: _JSON_START.match(probe.data, probe.start), _read_json),
    FileForm(
        "HLO text",
        lambda probe: probe.data.startswith(b"HloModule", probe.start),
        _read_text_program,
    ),
    FileForm(STABLEHLO_TEXT, _is_stablehlo, _read_text_program),
    # The rest are searched. A log may have configs, base64 and printed modules together. A
    # stage that we cannot read is a printed module too, and is refused with its remedy before
    # the parser can fail on it.
    FileForm("a log", _find_logged_kernels, MixedText),
    FileForm("a late stage of a compiler's dump", _find_unreadable_stage, _refuse_stage),
    FileForm(_PRINTED_MODULES, _find_logged_modules, MixedText),
    FileForm("the text of an error from JAX", _is_error_text, _refuse_error_text),
    FileForm(_PRINTED_MODULES, _find_modules_and_more, _read_modules_and_more),
    # Only a file in which no kernel was found is a mistake: a log may well quote Python source.
    # An archive may have a config inside, so it is named before the binary forms of HLO are.
    FileForm("another kind of file", _name_other_file, _refuse_other_file),
    FileForm(
        "a binary HLO module or executable, or a damaged jax.export artifact",
        lambda probe: probe.is_binary and probe.mentions_a_config,
        _refuse_binary,
    ),
    # What is left goes to MLIR's parser, whose error says best what is wrong with it.
    FileForm("text", lambda probe: True, _read_bare_module),
)
"""A file has the first form whose test it passes."""


def recognize(
    data: bytes, name: str, wire_formats: Sequence[WireFormat], *, may_have_none: bool = False
) -> Host:
    """Finds the kernels of these wire formats in a file, which errors call `name`.

    Raises `MosaicError` for a file that plainly has none, unless it is a program that
    `may_have_none`. One that passes may still be no MLIR.
    """
    probe = _Probe(InputFile(data, name, wire_formats))
    host = next(
        form.reader(probe.file, form.name, found) for form in FORMS if (found := form.test(probe))
    )
    if not may_have_none:
        require_kernels(host)
    return host


def require_kernels(host: Host) -> None:
    if not host.positions:
        reason = f"this is {host.form}, {_explain_absence(host.file)}"
        raise MosaicError.at(host.file.name, f"there is no kernel here: {reason}")


def _explain_absence(file: InputFile) -> str:
    """Says why a program has no kernel, in words that follow the name of its form."""
    targets = [target for wire in file.wire_formats for target in wire.call_targets]
    for target in targets:
        if target.encode() in file.data:
            remedy = "save `lowered.as_text()`, which is StableHLO"
            return f"but its {target} has no backend_config; {remedy}"
    newest = " or ".join(wire.call_targets[0] for wire in reversed(file.wire_formats))
    return f"with no {newest}; Pallas makes none in interpret mode, or for a CPU"
