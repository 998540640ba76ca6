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

_HAS_ATTRIBUTES, _DICTIONARY, _STRING = 1, 1, 2
_MODULE = (b"builtin", b"module")


def repair(container: Container, attributes: list[Entry]) -> bool:
    """Adds the envelope to a file from before it, and says whether this is one."""
    if not applies(container):
        return False
    add_envelope(container, attributes)
    return True


def applies(container: Container) -> bool:
    if container.version != 0 or not re.match(rb"MLIR1[6-9]\.", container.producer):
        return False
    dialects, ops = container.names()
    return b"tpu" in dialects and _MODULE in ops and ENVELOPE.dialect.encode() not in dialects


def add_envelope(container: Container, attributes: list[Entry]) -> None:
    """Changes the container's names and IR, and appends to `attributes`."""
    dialects, ops = container.names()
    strings, builtin = container.strings(), dialects.index(b"builtin")

    def string(text: bytes) -> bytes:
        strings.append(text)
        return varint(len(strings) - 1)

    def attribute(entry: Entry) -> bytes:
        attributes.append(entry)
        return varint(len(attributes) - 1)

    table = [varint(len(dialects) + 1), *map(string, [*dialects, ENVELOPE.dialect.encode()])]
    for op in ops:  # One group for each, so that they keep their numbers.
        dialect, name = (builtin, op[1]) if op == _MODULE else (len(dialects), b".".join(op))
        table += [varint(dialect), varint(1), string(name)]
    container.sections[DIALECTS] = Section(b"".join(table))

    body = container.reader(IR)
    start = varint(body.varint()) + varint(body.varint())  # The top block; the module's name.
    (mask,), location = body.take(1), varint(body.varint())
    count, pairs = 0, b""
    if mask & _HAS_ATTRIBUTES:
        old = Reader(attributes[body.index(len(attributes))].data, "the module's attributes")
        old.varint()
        count, pairs = old.count(), old.take(old.left)
    key = Entry(builtin, True, varint(_STRING) + string(ENVELOPE.version_attribute.encode()))
    pairs += attribute(key) + attribute(key.as_text("1 : i64"))
    dictionary = attribute(Entry(builtin, True, varint(_DICTIONARY) + varint(count + 1) + pairs))
    container.sections[IR] = Section(
        start + bytes([mask | _HAS_ATTRIBUTES]) + location + dictionary + body.take(body.left)
    )
    container.set_strings(strings)
