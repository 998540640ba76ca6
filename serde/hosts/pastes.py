"""Finds kernels wherever they stand in a text: in a Python file, a Markdown page, or lines of JSON.

A serialized kernel is base64 that starts with MLIR's magic number. What is around it says whether
it is the `body` of a config, which is then read whole, or stands alone.
"""

import re
from collections.abc import Sequence

from mosaic_opt.serde.hosts.host import InputFile
from mosaic_opt.serde.hosts.modules import Span
from mosaic_opt.serde.hosts.programs import ConfigSpan, end_of_braces, wire_format_of_config

BASE64_MAGIC = b"TUzvUg"
_BASE64 = re.compile(BASE64_MAGIC + rb"[A-Za-z0-9+/]*+=*")
_WRAPPED_BASE64 = re.compile(
    BASE64_MAGIC + rb"[A-Za-z0-9+/]{54,74}(?:\r?\n(?!TUzvUg)[A-Za-z0-9+/]++(?==*\r?$))+=*", re.M
)
"""Base64 in lines of up to 80 characters."""
_QUOTE = rb'(?:"|\\"|\\22)'
_BODY_KEY = re.compile(rb"(?P<quote>%b)body%b\s*:\s*%b$" % (_QUOTE, _QUOTE, _QUOTE))
_KEY_REACH = 64
"""How far before a value its key can start."""
_OBJECT_REACH = 1 << 16
"""How far before a member its object can start."""


def find_pasted_kernels(
    file: InputFile, taken: Sequence[ConfigSpan] = ()
) -> tuple[list[ConfigSpan], list[Span]]:
    """Returns the configs, and the modules in base64 that are in none, outside of `taken`."""
    data, configs, modules = file.data, [], []
    gaps = zip(
        [0, *(span.end for span in taken)],
        [*(span.start for span in taken), len(data)],
        strict=True,
    )
    for done, limit in gaps:
        while found := _BASE64.search(data, done, limit):
            lead = data[max(found.start() - _KEY_REACH, done) : found.start()]
            if config := _find_config_around(file, found.start(), lead, done, limit):
                configs.append(config)
                done = max(config.end, found.end())
                continue
            found = _WRAPPED_BASE64.match(data, found.start(), limit) or found
            if b"debug_locations" not in lead:
                modules.append(Span(*found.span()))
            done = found.end()
    return configs, modules


def _find_config_around(
    file: InputFile, body: int, lead: bytes, floor: int, limit: int
) -> ConfigSpan | None:
    """Returns the config whose body starts at this offset, after the text `lead`."""
    key = _BODY_KEY.search(lead)
    start = _start_of_object(file.data, body, floor) if key else None
    if key is None or start is None:
        return None
    its_key = file.data[max(start - _KEY_REACH, floor) : start]
    if any(wire.codec.marker in its_key for wire in file.wire_formats):
        outer = _start_of_object(file.data, start, floor)
        start = start if outer is None else outer
    is_string = key["quote"] != b'"'
    end = end_of_braces(file.data, start, limit, skips_strings=not is_string)
    wire = wire_format_of_config(file, start, end) or file.wire_formats[-1]
    return ConfigSpan(start, end, is_string, wire)


def _start_of_object(data: bytes, position: int, floor: int) -> int | None:
    """Returns the offset of the last `{` before a position that is still open there."""
    first, depth = max(position - _OBJECT_REACH, floor), 0
    for brace in reversed(list(re.finditer(rb"[{}]", data[first:position]))):
        depth += 1 if brace[0] == b"{" else -1
        if depth > 0:
            return first + brace.start()
    return None
