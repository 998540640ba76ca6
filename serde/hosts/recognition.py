"""Tells the forms of a file apart by their content."""

import base64
import re
from collections.abc import Mapping
from functools import partial

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.hosts import programs
from mosaic_opt.serde.hosts.host import Host, Positions, Replacement, Site, Stored, spliced
from mosaic_opt.serde.tpu import payload as config

BYTECODE, TEXT, BASE64, JSON = "bytecode", "text", "base64", "json"
"""The forms that hold one kernel and nothing else."""
_HEADING = b"The Mosaic module for pallas_call "
_HEAD = 1 << 16
_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s+|//[^\n]*)*+")
_BASE64 = re.compile(rb"""b?["']?(TUzvU[^"']*+)""")
_MLIR = re.compile(rb'%|"[^"]|\{-#|[#!][\w.$]+\s*=|module\b(?!:)|\w+\.\w+\b(?!:)|$')
_MODULE = re.compile(
    rb'^([ \t]*)(?:module\b[^\n]*\{|"builtin\.module"\([^\n]*)[ \t\r]*$', re.MULTILINE
)
_ALIASES = re.compile(rb"(?:[ \t]*[#!][\w.$]+ = [^\n]*\n?)*+")
_NO_CONFIG = (
    "but its tpu_custom_call has no backend_config; save `lowered.as_text()`, which is StableHLO"
)
_NO_CALL = "with no tpu_custom_call; Pallas makes none in interpret mode, or for a CPU or GPU"
_OTHERS = {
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


def recognize(data: bytes, name: str) -> Host:
    """Raises `MosaicError` for a file that plainly has no kernel. Else it may still be no MLIR."""
    host = _find(data, name)
    if not host.sites:
        why = _NO_CONFIG if b"tpu_custom_call" in data else _NO_CALL
        raise MosaicError.at(name, f"there is no kernel here: this is {host.form}, {why}")
    return host


def _whole(form: str, data: bytes, name: str) -> Host:
    return Host(form, [Site(name, lambda: Stored(data))], lambda new: new[0].body if new else data)


def _find(data: bytes, name: str) -> Host:
    if data.startswith(MAGIC):
        return programs.in_bytecode(data, name) or _whole(BYTECODE, data, name)
    if export := programs.in_export(data, name):
        return export
    if data.startswith(_HEADING) or b"\n" + _HEADING in data:
        return _among_other_text(data, name)
    start = _START.match(data).end()  # type: ignore[union-attr]
    if found := _BASE64.match(data, start):
        return _in_base64(data, name, *found.span(1))
    if data.startswith(b'"{', start) or re.compile(rb'\{\s*["\\}]').match(data, start):
        is_string = b"\\" in data[start : start + 4] or data[start] == ord('"')
        end = data.rfind(b"}") + 1 if is_string else len(data)
        return programs.in_text(
            data, name, JSON, [(data.index(b"{", start), end or len(data), is_string)]
        )
    is_mlir, is_binary = bool(_MLIR.match(data, start)), b"\0" in data[:_HEAD]
    if data.startswith(b"HloModule", start):
        return programs.in_text(data, name, "HLO text")
    if is_mlir and b" = stablehlo." in data:
        return programs.in_text(data, name, "StableHLO text")
    if (
        not is_binary
        and programs.KEY in data
        and (log := programs.in_text(data, name, "a log")).sites
    ):
        return log
    if closed := (b"xir." in data or b"llo." in data) and _closed_dialect(data, start):
        raise MosaicError.at(
            Positions(data, name)(closed.start(1)),
            f"this stage of libtpu's dump is in its closed dialect {closed[1].decode()}; "
            "use the kernel's file that ends in -original.txt or -post-deserialization.txt",
        )
    if not is_mlir and not is_binary and (printed := _among_other_text(data, name)).sites:
        return printed
    for pattern, what in _OTHERS.items() if not is_mlir else ():
        if re.match(pattern, data[:_HEAD]):
            raise MosaicError.at(name, f"there is no kernel here: this seems to be {what}")
    if is_binary and programs.KEY in data:
        what = "a binary HLO module or executable, or a damaged jax.export artifact"
        raise MosaicError.at(name, f"this seems to be {what}; save the program as text")
    return _whole(TEXT, data, name)


def _closed_dialect(data: bytes, start: int) -> re.Match[bytes] | None:
    """Outside strings and comments."""
    pattern = re.compile(
        rb'(?:[#!]|= "?|^ +"?)(xir|llo)\.\w|//[^\n]*|"(?:[^"\\\n]|\\.)*+"', re.MULTILINE
    )
    return next((found for found in pattern.finditer(data, start) if found[1]), None)


def _in_base64(data: bytes, name: str, start: int, end: int) -> Host:
    text = data[start:end].rstrip()

    def rewritten(new: Mapping[int, Replacement]) -> bytes:
        edits = [(start, start + len(text), base64.b64encode(each.body)) for each in new.values()]
        return spliced(data, edits)

    def read() -> Stored:
        return Stored(config.decoded(text.decode(errors="replace"), where, "the kernel"))

    return Host(BASE64, [Site(where := Positions(data, name)(start), read)], rewritten)


def _among_other_text(data: bytes, name: str) -> Host:
    """Modules as MLIR prints them, under headings: what `pallas_call(debug=True)` gives."""
    spans, sites, position, done = [], [], Positions(data, name), 0

    def read(start: int, end: int, line: int) -> Stored:
        return Stored(b"\n" * (line - 1) + data[start:end])  # Errors then have the file's lines.

    while opening := _MODULE.search(data, done):
        closing = re.compile(rb"^%b\}[^\n]*\n?" % opening[1], re.MULTILINE).search(
            data, opening.end()
        )
        start, end = opening.start(), closing.end() if closing else len(data)
        while (
            start > done
            and (
                alias := _ALIASES.match(
                    data, above := max(data.rfind(b"\n", done, start - 1) + 1, done), start
                )
            )
            and alias.end() == start
        ):
            start = above
        done = _ALIASES.match(data, end).end()  # type: ignore[union-attr]
        position(start)
        spans.append((start, done))
        sites.append(Site(name, partial(read, start, done, position.line)))

    def rewritten(new: Mapping[int, Replacement]) -> bytes:
        return spliced(data, [(*spans[number], each.body) for number, each in new.items()])

    return Host("a log of printed modules", sites, rewritten)
