"""The `backend_config` of a `tpu_custom_call`, as JSON. `config_fields.py` knows what it says.

    {"custom_call_config": {"body": "TUzvUg...", "debug_locations": "TUzvUg...", ...}, ...}

`body` is the serialized module, as base64 of its bytecode. We also read the inner object alone.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import Container
from mosaic_opt.serde.framework.payload import Payload, Replacement, decode_base64
from mosaic_opt.serde.tpu.config_fields import KEY, describe_call, fit_config
from mosaic_opt.serde.tpu.locations import zip_locations

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")
_NULL = re.compile(rb"\W*null")
_NULL_REACH = 12
"""How far after a key its `null` can end: past an escaped quote, a colon and spaces."""


class JsonCodec:
    """The `PayloadCodec` of Mosaic TPU. In a program's bytecode, a config is one string."""

    marker = KEY.encode()
    describe_call = staticmethod(describe_call)
    fit_config = staticmethod(fit_config)

    def holds_kernel(self, data: bytes, start: int, end: int) -> bool:
        """XLA gives other ops configs too, in which our key is missing or null."""
        key = data.find(self.marker, start, end)
        if key < 0 or not data.startswith(b"{", start):
            return False
        after_key = key + len(self.marker)
        return not _NULL.match(data, after_key, after_key + _NULL_REACH)

    def read_config(self, config: bytes, where: str) -> Payload:
        whole = _parse_json(config.decode(errors="surrogateescape"), where)
        fields = whole.get(KEY, whole) if isinstance(whole, dict) else None
        if not isinstance(fields, dict) or not isinstance(fields.get("body"), str):
            raise MosaicError.at(where, f"this JSON has no kernel: it lacks the string {KEY}.body")
        body, locations = decode_base64(fields["body"], where, "the kernel's body"), None
        if table := fields.get("debug_locations"):
            locations = decode_base64(str(table), where, "debug_locations")
        return Payload(body, locations, whole)

    def rewrite_config(self, config: bytes, new: Replacement) -> bytes:
        """The new body has its locations in it, so `debug_locations` goes."""
        values = {"body": json.dumps(base64.b64encode(new.body).decode())}
        if new.is_lowered:
            values["needs_layout_passes"] = "false"
        text = config.decode(errors="surrogateescape")
        fields, end = _DECODER.raw_decode(text)
        if new.config is not None and new.config != fields:
            text = json.dumps(new.config) + text[end:]
        start = next((member.value for member in _members(text, 0) if member.key == KEY), 0)
        edited = _edit_object(text, start, values, without="debug_locations")
        return edited.encode(errors="surrogateescape")

    def write_json(self, new: Replacement) -> bytes:
        return self.rewrite_config(json.dumps(new.config).encode(), new)

    def find_in_program(self, program: Container) -> list[int]:
        return [
            index
            for index, string in enumerate(program.strings())
            if string.startswith(b"{") and self.marker in string
        ]

    def read_in_program(self, program: Container, index: int, where: str) -> Payload:
        return self.read_config(program.strings()[index], where)

    def rewrite_in_program(self, program: Container, index: int, new: Replacement) -> None:
        strings = program.strings()
        strings[index] = self.rewrite_config(strings[index], new)
        program.set_strings(strings)

    def attach_locations(self, module: ir.Operation, locations: ir.Operation, where: str) -> None:
        try:
            zip_locations(module, locations)
        except ValueError as error:
            message = f"debug_locations does not suit the kernel: {error}; delete that field"
            raise MosaicError.at(where, message) from None


def _parse_json(text: str, where: str) -> Any:
    """Returns the JSON value with which the text starts."""
    try:
        return _DECODER.raw_decode(text)[0]
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at').lower()} at its character {error.pos + 1}"
        raise MosaicError.at(where, f"the backend_config is broken JSON: {problem}") from None
    except (RecursionError, ValueError):
        message = "the backend_config nests too deeply, or has a huge number"
        raise MosaicError.at(where, message) from None


class _Member(NamedTuple):
    """A `"key": value` of a JSON object, with the offsets of its start, its value and its end."""

    key: str
    start: int
    value: int
    end: int


def _members(text: str, start: int) -> Iterator[_Member]:
    """Yields the members of the valid JSON object whose brace is at `start`."""

    def skip_separators(position: int) -> int:
        return _SEPARATORS.match(text, position).end()  # type: ignore[union-attr]

    position = skip_separators(start + 1)
    while text[position] != "}":
        key, after_key = _DECODER.raw_decode(text, position)
        value = skip_separators(after_key)
        _, end = _DECODER.raw_decode(text, value)
        yield _Member(key, position, value, end)
        position = skip_separators(end)


def _edit_object(text: str, start: int, values: Mapping[str, str], without: str) -> str:
    """Sets members of the JSON object at `start`, and removes one. Every other character stays.

    >>> _edit_object('{"a":1,  "b":2,  "c":3} more', 0, {"b": "[]", "d": "4"}, without="a")
    '{"b":[],  "c":3, "d": 4} more'
    """
    members, unused = list(_members(text, start)), dict(values)
    parts: list[str] = []
    done = members[0].start
    for member in members:
        if member.key != without:
            if parts:
                parts.append(text[done : member.start])  # The comma, and the space around it.
            parts.append(text[member.start : member.value])
            parts.append(unused.pop(member.key, text[member.value : member.end]))
        done = member.end
    parts += [f', "{key}": {value}' for key, value in unused.items()]
    return "".join([text[: members[0].start], *parts, text[done:]])
