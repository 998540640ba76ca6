"""The `backend_config` of a `tpu_custom_call`: JSON, with the kernel in it as base64."""

import base64
import binascii
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.hosts.host import Replacement, Stored

KEY = "custom_call_config"
_VMEM = 1
"""The number of VMEM among the memory spaces of a config."""
_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")


def decoded(text: str, where: str, what: str) -> bytes:
    """Lines may be wrapped."""
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError) as error:
        remedy = "it may be cut off, as logs do with long lines; copy it again"
        raise MosaicError.at(where, f"{what} is not whole base64 ({error}); {remedy}") from None
    if not data.startswith(MAGIC):
        raise MosaicError.at(where, f"{what} is base64, but not of MLIR bytecode")
    return data


def read(text: str, where: str) -> Stored:
    """`text` starts with the JSON, and may go on after it."""
    try:
        config, _ = _DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at').lower()} at its character {error.pos + 1}"
        raise MosaicError.at(where, f"the backend_config is broken JSON: {problem}") from None
    except (RecursionError, ValueError):
        raise MosaicError.at(
            where, "the backend_config nests too deeply, or has a huge number"
        ) from None
    call = config.get(KEY, config) if isinstance(config, dict) else None
    if not isinstance(call, dict) or not isinstance(call.get("body"), str):
        raise MosaicError.at(where, f"this JSON has no kernel: it lacks the string {KEY}.body")
    table = call.get("debug_locations")
    return Stored(
        decoded(call["body"], where, "the kernel's body"),
        decoded(str(table), where, "debug_locations") if table else None,
        config,
    )


def _members(text: str, start: int) -> Iterator[tuple[str, int, int, int]]:
    """For the object at `start`: each key, where it starts, and where its value starts and ends."""

    def skip(position: int) -> int:
        return _SEPARATORS.match(text, position).end()  # type: ignore[union-attr]

    position = skip(start + 1)
    while text[position] != "}":
        key, after = _DECODER.raw_decode(text, position)
        _, end = _DECODER.raw_decode(text, skip(after))
        yield key, position, skip(after), end
        position = skip(end)


def rewritten(text: str, new: Replacement) -> str:
    """Every other character stays. The body has its locations, so the table of them goes."""
    start = next((value for key, _, value, _ in _members(text, 0) if key == KEY), 0)
    members = list(_members(text, start))
    values = {"body": json.dumps(base64.b64encode(new.body).decode())}
    values |= {"needs_layout_passes": "false"} if new.is_lowered else {}
    parts, done = [text[: members[0][1]]], members[0][1]
    for key, first, value, end in members:
        if key != "debug_locations":
            gap = text[done:first] if len(parts) > 1 else ""
            parts += [gap, text[first:value], values.pop(key, text[value:end])]
        done = end
    parts += [f', "{key}": {value}' for key, value in values.items()]
    return "".join([*parts, text[done:]])


def new_config(new: Replacement) -> str:
    """For a kernel that came with none."""
    call = {"body": "", "serialization_format": 1, "needs_layout_passes": True}
    return rewritten(json.dumps({KEY: call}), new)


def _call_fields(config: Mapping[str, Any]) -> Mapping[str, Any]:
    fields = config.get(KEY)
    return fields if isinstance(fields, dict) else {}


def needs_layout_passes(config: Mapping[str, Any]) -> bool:
    """Says whether libtpu is to lower the kernel, which it does unless the config says not to."""
    return _call_fields(config).get("needs_layout_passes") is not False


def has_entry_barrier(config: Mapping[str, Any]) -> bool | None:
    """Says whether the devices wait for each other before the kernel starts.

    None stands for a config that does not say that the kernel communicates. A kernel with a
    `collective_id` has a barrier of its own instead.
    """
    fields = _call_fields(config)
    if not fields.get("has_communication"):
        return None
    return fields.get("collective_id") is None and not fields.get("skip_device_barrier")


def vmem_limit(config: Mapping[str, Any]) -> int | None:
    """Returns the bytes of VMEM that the call allows the kernel, if it sets a limit.

    >>> vmem_limit({"scoped_memory_configs": [{"memory_space": "1", "size": "65536"}]})
    65536
    """
    entries = config.get("scoped_memory_configs")
    if not isinstance(entries, list):
        return None
    for entry in entries:
        # JAX writes numbers, and XLA writes the same 64-bit fields as strings.
        if isinstance(entry, dict) and str(entry.get("memory_space")) == str(_VMEM):
            size = str(entry.get("size"))
            return int(size) if re.fullmatch(r"\d{1,18}", size) else None
    return None
