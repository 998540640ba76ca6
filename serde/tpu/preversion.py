"""Puts the bare bytecode of JAX 0.4.25 and older into the envelope of wire version 1.

Its ops have their real names but old forms, so they must not meet a verifier before the
upgrade. Renaming them in the file's tables achieves that.
"""

import re

from mosaic_opt.serde.compat.container import (
    DIALECTS,
    IR,
    Container,
    Entry,
    Reader,
    Section,
    varint,
)
from mosaic_opt.serde.tpu.format import ENVELOPE

_HAS_ATTRIBUTES = 1
"""The bit of an op's mask which says that it has attributes."""
# The codes of two builtin attributes.
_DICTIONARY = 1
_STRING = 2
_MODULE = (b"builtin", b"module")


def repair(container: Container, attributes: list[Entry]) -> bool:
    """Adds the envelope to a file from before it, and says whether this is one."""
    if not _lacks_envelope(container):
        return False
    _add_envelope(container, attributes)
    return True


def _lacks_envelope(container: Container) -> bool:
    if container.version != 0 or not re.match(rb"MLIR1[6-9]\.", container.producer):
        return False
    dialects, ops = container.names()
    return b"tpu" in dialects and _MODULE in ops and ENVELOPE.dialect.encode() not in dialects


def _add_envelope(container: Container, attributes: list[Entry]) -> None:
    """Changes the container's names and IR, and appends to `attributes`."""
    dialects, ops = container.names()
    strings, builtin = container.strings(), dialects.index(b"builtin")

    def add_string(text: bytes) -> bytes:
        """Appends to the table of strings, and returns the encoded index."""
        strings.append(text)
        return varint(len(strings) - 1)

    def add_attribute(entry: Entry) -> bytes:
        """Appends to the table of attributes, and returns the encoded index."""
        attributes.append(entry)
        return varint(len(attributes) - 1)

    # Move every op but the module into the envelope's dialect, under its full name.
    table = [varint(len(dialects) + 1), *map(add_string, [*dialects, ENVELOPE.dialect.encode()])]
    for op in ops:  # One group for each, so that they keep their numbers.
        dialect, name = (builtin, op[1]) if op == _MODULE else (len(dialects), b".".join(op))
        table += [varint(dialect), varint(1), add_string(name)]
    container.sections[DIALECTS] = Section(b"".join(table))

    # Give the module, which is the first op, a dictionary that also has the version.
    body = container.reader(IR)
    start = varint(body.varint()) + varint(body.varint())  # The top block; the module's name.
    (mask,) = body.take(1)
    location = varint(body.varint())
    count, pairs = 0, b""
    if mask & _HAS_ATTRIBUTES:
        old = Reader(attributes[body.index(len(attributes))].data, "the module's attributes")
        old.varint()
        count, pairs = old.count(), old.take(old.left)
    key = Entry(builtin, True, varint(_STRING) + add_string(ENVELOPE.version_attribute.encode()))
    pairs += add_attribute(key) + add_attribute(key.as_text("1 : i64"))
    dictionary = add_attribute(
        Entry(builtin, True, varint(_DICTIONARY) + varint(count + 1) + pairs)
    )
    container.sections[IR] = Section(
        start + bytes([mask | _HAS_ATTRIBUTES]) + location + dictionary + body.take(body.left)
    )
    container.set_strings(strings)
