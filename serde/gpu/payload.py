"""The config of a Mosaic GPU call: a dictionary with the module's bytes and their hash.

    mhlo.backend_config = {kernel_hash = "\\8F\\02...", module = "ML\\EFR...", ...}

The hash is only the key of a cache in the process. With the old one, JAX would silently run the
old kernel, so every edit renews it. Up to JAX 0.5.3 the config was one string: the hash, and then
the module as text.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.version import version_numbers
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import Container
from mosaic_opt.serde.compat.tokens import escape_for_mlir, unescape
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.gpu.dictionaries import Dictionaries

_MODULE, _HASH = b"module", b"kernel_hash"
_HASH_SIZE = 32
_ENTRY = rb'\s*(?P<name>\w+)\s*=\s*(?P<value>"(?:[^"\\]++|\\.)*+"|[^,{}"]++)\s*(?P<after>[,}])'
_FLAGS = {b"true": True, b"false": False}

_OPTIONAL_FLAGS_SINCE = {"uses_xla_collective_metadata": "0.9.1", "skip_device_barrier": "0.11.2"}
"""The first release with each flag. They are true only for kernels on several GPUs."""
_BARRIER_FLAG, _LAST_WITH_BARRIER_FLAG = "use_custom_barrier", "0.12.0"
"""Releases up to this one fail without this flag, though it is always false."""


class DictionaryCodec:
    """The `PayloadCodec` of Mosaic GPU. A payload's `config` has the dictionary's flags."""

    marker = b"stable_mosaic_gpu"

    def holds_kernel(self, data: bytes, start: int, end: int) -> bool:
        """A dictionary that was cut off counts too, so that it is reported."""
        is_dictionary = data.startswith(b"{", start) and data.find(b"kernel_hash =", start, end) > 0
        return is_dictionary or data.find(self.marker, start, end) >= 0

    def read_config(self, config: bytes, where: str) -> Payload:
        if _is_one_string(config):
            return Payload(config[_HASH_SIZE:], config={})
        entries = _read_entries(config)
        if not entries.get(_MODULE, b"").startswith(b'"'):
            message = "the backend_config is not a whole dictionary with the string `module`"
            raise MosaicError.at(where, f"{message}; it may be cut off, so copy it again")
        flags = {name.decode(): _FLAGS[text] for name, text in entries.items() if text in _FLAGS}
        return Payload(unescape(entries[_MODULE][1:-1]), config=flags)

    def rewrite_config(self, config: bytes, new: Replacement) -> bytes:
        if _is_one_string(config):
            return _hash(new) + new.body
        entries = _read_entries(config)
        if new.config is not None:
            entries = {name: text for name, text in entries.items() if text not in _FLAGS}
            entries |= {name.encode(): str(x).lower().encode() for name, x in new.config.items()}
        entries[_MODULE] = b'"%b"' % escape_for_mlir(new.body)
        entries[_HASH] = b'"%b"' % escape_for_mlir(_hash(new))
        return b"{%b}" % b", ".join(b"%b = %b" % entry for entry in sorted(entries.items()))

    def write_json(self, new: Replacement) -> bytes:
        message = "the config of a Mosaic GPU kernel is no JSON; use --emit=bytecode"
        raise MosaicError.at("--emit", message)

    def describe_call(self, config: Mapping[str, Any], call: Call) -> Call:
        return call

    def fit_config(
        self, kernel: Kernel, release: str | None, warn: Callable[[str], None]
    ) -> Mapping[str, Any]:
        flags = dict(kernel.config)
        if release is None:
            return flags
        for name, first in _OPTIONAL_FLAGS_SINCE.items():
            if version_numbers(release) < version_numbers(first) and flags.pop(name, False):
                message = f"the call has {name}, which JAX has only from {first} on"
                raise MosaicError.at(kernel.source_name, message)
        if version_numbers(release) <= version_numbers(_LAST_WITH_BARRIER_FLAG):
            flags.setdefault(_BARRIER_FLAG, False)
        return flags

    def find_in_program(self, program: Container) -> list[int]:
        return [index for index, string in enumerate(program.strings()) if self.marker in string]

    def read_in_program(self, program: Container, index: int, where: str) -> Payload:
        dictionaries = Dictionaries(program)
        string = dictionaries.strings[index]
        for config in _configs_of(dictionaries, index):
            return Payload(string, config=_read_flags(dictionaries, config))
        return Payload(string[_HASH_SIZE:], config={})

    def rewrite_in_program(self, program: Container, index: int, new: Replacement) -> None:
        dictionaries = Dictionaries(program)
        configs = _configs_of(dictionaries, index)
        dictionaries.strings[index] = new.body if configs else _hash(new) + new.body
        for config in configs:
            hash_index = dictionaries.string_index(dictionaries.entries(config)[_HASH])
            if hash_index is not None:
                dictionaries.strings[hash_index] = _hash(new)
            old = _read_flags(dictionaries, config)
            if new.config is not None and new.config != old:
                added = {name.encode(): new.config[name] for name in new.config.keys() - old.keys()}
                gone = {name.encode() for name in old.keys() - new.config.keys()}
                dictionaries.edit(config, added, without=gone)
        dictionaries.save()

    def attach_locations(self, module: ir.Operation, locations: ir.Operation, where: str) -> None:
        """A module always has its own."""


def _hash(new: Replacement) -> bytes:
    import hashlib  # It loads OpenSSL, which only an edit needs.

    return hashlib.sha256(new.body).digest()


def _is_one_string(config: bytes) -> bool:
    """The hash that starts such a config may itself start with a brace."""
    return re.match(rb"\{\s*\w+\s*=", config) is None


def _read_entries(config: bytes) -> dict[bytes, bytes]:
    """Returns the text of each value of a dictionary, or nothing if it is not whole.

    >>> _read_entries(b'{a = "x}", b = 1 : i64} and more')
    {b'a': b'"x}"', b'b': b'1 : i64'}
    """
    entries, position, pattern = {}, 1, re.compile(_ENTRY)
    while entry := pattern.match(config, position):
        entries[entry["name"]], position = entry["value"].strip(), entry.end()
        if entry["after"] == b"}":
            return entries
    return {}


def _configs_of(dictionaries: Dictionaries, string: int) -> list[int]:
    """Returns the configs whose module is this one of the program's strings."""
    modules = {
        config: dictionaries.entries(config).get(_MODULE) for config in dictionaries.with_key(_HASH)
    }
    return [
        config
        for config, module in modules.items()
        if module is not None and dictionaries.string_index(module) == string
    ]


def _read_flags(dictionaries: Dictionaries, config: int) -> dict[str, bool]:
    known = (*_OPTIONAL_FLAGS_SINCE, _BARRIER_FLAG)
    entries = dictionaries.entries(config)
    present = (name for name in known if name.encode() in entries)
    return {name: bool(dictionaries.flag(entries[name.encode()])) for name in present}
