"""The payload of a custom call: a kernel's module, and what travels with it.

Each backend puts its payload into a call's `backend_config` in a way of its own. Mosaic TPU has a
string of JSON with the module as base64. Mosaic GPU has a dictionary attribute with the module as
raw bytes, beside their hash:

    backend_config = "{\\22custom_call_config\\22: {\\22body\\22: \\22TUzvUg...\\22}}"
    mhlo.backend_config = {kernel_hash = "\\8F\\02...", module = "ML\\EFR..."}

`serde/hosts` finds the configs in a file, and a `PayloadCodec` knows what is inside them.
"""

import base64
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import MAGIC, Container


class Payload(NamedTuple):
    """The bytes of one kernel, decoded but not yet parsed."""

    body: bytes
    """The module, as bytecode or as text."""
    locations: bytes | None = None
    """A second module with the body's locations, if they are kept apart from it."""
    config: Mapping[str, Any] | None = None
    """The fields of the `backend_config`, if the kernel came with one."""


class Replacement(NamedTuple):
    """A module that is to take the place of a payload's body. It has its own locations."""

    body: bytes
    is_lowered: bool = False
    """Whether we have compiled it, which the config may have to say."""
    config: Mapping[str, Any] | None = None
    """The fields that the config is to have, as `fit_config` gave them. By default they stay."""


class PayloadCodec(Protocol):
    """Reads and writes one backend's payloads. Damage is a `MosaicError` at the position `where`.

    In a program's text a config is a run of bytes: the contents of a string, unescaped, or else
    from the opening brace to the closing one. In a program's bytecode, its strings are entries
    of the file's table, and one payload may take several.
    """

    @property
    def marker(self) -> bytes:
        """A word that every config with a kernel has. Searching a file for it is quick."""

    def holds_kernel(self, data: bytes, start: int, end: int) -> bool:
        """Says whether the config `data[start:end]` is ours. A string is still escaped."""

    def read_config(self, config: bytes, where: str) -> Payload:
        """Decodes the text of a config. Other text may follow it."""

    def rewrite_config(self, config: bytes, new: Replacement) -> bytes:
        """Returns the same text with another module in it, and as little else changed as can be."""

    def write_json(self, new: Replacement) -> bytes:
        """Returns a config that stands alone, with the replacement's fields."""

    def describe_call(self, config: Mapping[str, Any], call: Call) -> Call:
        """Adds to a call the memory spaces, limits and flags in a payload's fields."""

    def fit_config(
        self, kernel: Kernel, release: str | None, warn: Callable[[str], None]
    ) -> Mapping[str, Any]:
        """Returns the fields that a deserialized kernel needs, less those that a release lacks."""

    def find_in_program(self, program: Container) -> list[int]:
        """Returns the index of each of a program's strings that holds a kernel."""

    def read_in_program(self, program: Container, index: int, where: str) -> Payload:
        """Decodes the payload at one of the indices from `find_in_program`."""

    def rewrite_in_program(self, program: Container, index: int, new: Replacement) -> None:
        """Gives that payload another module, in place."""

    def attach_locations(self, module: ir.Operation, locations: ir.Operation, where: str) -> None:
        """Gives a parsed body the locations that its payload kept apart."""


def decode_base64(text: str, where: str, what: str) -> bytes:
    """Returns the bytecode in base64 text, whose lines may be wrapped. Errors call it `what`."""
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        remedy = "it may be cut off, as logs do with long lines; copy it again"
        raise MosaicError.at(where, f"{what} is not whole base64 ({error}); {remedy}") from None
    if not data.startswith(MAGIC):
        raise MosaicError.at(where, f"{what} is base64, but not of MLIR bytecode")
    return data
