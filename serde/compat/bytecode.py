"""Rewrites the bytecode of other MLIR releases into what MLIR 22 reads.

Newer releases have binary codes for some builtin attributes and types that 22 stores as text.
Each such entry is replaced by its text in the same place, so no index moves.
"""

import math
import re
from collections.abc import Sequence

from mosaic_opt.serde.compat.container import Container, CorruptError, Entry, Reader, varint
from mosaic_opt.serde.compat.quirks import Quirks

OUR_PRODUCER = re.compile(rb"MLIR22\.[1-9]")
_FIRST_WITH_PROPERTIES = 5
_NEWEST = 6
"""The newest version of the bytecode format that MLIR 22 reads."""

# The codes of builtin types and attributes, from MLIR's BuiltinDialectBytecode.td.
_INTEGER_TYPE = 0
_VECTOR_TYPE = 19
FIRST_NEW_TYPE = 21
NEW_TYPES = (
    *("tf32", "f8E5M2", "f8E4M3", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ"),
    *("f8E3M4", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E8M0FNU"),
)
"""The types that have the codes from `FIRST_NEW_TYPE` on, which MLIR 22 lacks."""
_POINT_LOCATION = 11
_DENSE_ELEMENTS = 18
RANGE_LOCATION = 22
AFFINE_MAP = 23
STRIDED_LAYOUT = 25

# The kinds of affine map, and of node in an affine expression.
_IDENTITY_MAP, _PERMUTATION_MAP, _PROJECTION_MAP, _GENERAL_MAP = range(4)
_DIMENSION, _SYMBOL, _CONSTANT = range(3)
_OPERATORS = {3: "+", 4: "*", 5: "mod", 6: "floordiv", 7: "ceildiv"}

_DYNAMIC = -(1 << 63)
"""The number that stands for `?` in a size, a stride or an offset."""
_I1 = varint(_INTEGER_TYPE) + varint(1 << 2)
"""The entry of the type `i1`: its width stands above two bits of signedness."""
MAX_AFFINE_SIZE = 256
"""The most dimensions or symbols of an affine map, and the deepest expression in one."""


class UnreadableError(Exception):
    """The bytecode may be sound, but holds something that MLIR 22 has no form for."""


def to_mlir_22(data: bytes, quirks: Sequence[Quirks]) -> bytes:
    """Returns the same module in entries that MLIR 22 has.

    Raises `CorruptError` or `UnreadableError`. What passes may still be refused by MLIR.
    """
    container = Container.read(data)
    if container.version > _NEWEST:
        raise UnreadableError(
            f"this is bytecode version {container.version}, and the newest that MLIR 22 reads "
            f"is {_NEWEST}; write it with --emit-bytecode-version=0"
        )
    dialects, ops = container.names()
    _check_properties(container, {dialect for dialect, _ in ops}, quirks)
    if b"builtin" not in dialects:
        return data
    builtin = dialects.index(b"builtin")

    def is_builtin(entry: Entry) -> bool:
        return entry.is_binary and entry.dialect == builtin

    old_attributes, old_types = container.entries()
    types = [_rewrite_type(entry) if is_builtin(entry) else entry for entry in old_types]
    binary_types = [entry if is_builtin(entry) else None for entry in types]
    attributes = [
        _rewrite_attribute(entry, binary_types) if is_builtin(entry) else entry
        for entry in old_attributes
    ]
    repairs = [backend.repair_bytecode(container, attributes) for backend in quirks]
    if not any(repairs) and attributes == old_attributes and types == old_types:
        return data
    container.set_entries(attributes, types)
    return container.write()


def _check_properties(
    container: Container, op_dialects: set[bytes], quirks: Sequence[Quirks]
) -> None:
    """Refuses ops whose properties we could misread.

    Properties are stored by position, and other builds order them by other definitions.
    """
    if container.version < _FIRST_WITH_PROPERTIES or OUR_PRODUCER.match(container.producer):
        return
    newer = re.match(rb"MLIR(2[3-9]|[3-9]\d)", container.producer)
    ours = {backend.dialect.encode() for backend in quirks}
    envelopes = {backend.envelope_dialect.encode() for backend in quirks}
    if op_dialects & ours or (newer and op_dialects - {b"builtin", *envelopes}):
        raise UnreadableError(
            f"this module is not serialized, and {container.producer.decode(errors='replace')} "
            "stored its ops in a form that only the same build reads; save it as text, or "
            "serialize it first"
        )


def _rewrite_type(entry: Entry) -> Entry:
    new = Reader(entry.data, "a type").varint() - FIRST_NEW_TYPE
    if new >= len(NEW_TYPES):
        raise UnreadableError(f"MLIR 22 has no builtin type with code {new + FIRST_NEW_TYPE}")
    return entry.as_text(NEW_TYPES[new]) if new >= 0 else entry


def _rewrite_attribute(entry: Entry, types: list[Entry | None]) -> Entry:
    """Rewrites a builtin attribute. `types` has None for each that is not builtin and binary."""
    reader = Reader(entry.data, "an attribute")
    code = reader.varint()
    if code == _DENSE_ELEMENTS:
        return _repair_true_splat(entry, reader, types)
    if code == AFFINE_MAP:
        return entry.as_text(_read_affine_map(reader))
    if code == STRIDED_LAYOUT:
        offset = _format_size(reader.signed())
        strides = ", ".join(_format_size(reader.signed()) for _ in range(reader.count()))
        return entry.as_text(f"strided<[{strides}], offset: {offset}>")
    if code > AFFINE_MAP:
        raise UnreadableError(f"MLIR 22 has no builtin attribute with code {code}")
    return entry


def _format_size(value: int) -> str:
    return "?" if value == _DYNAMIC else str(value)


def _read_affine_map(reader: Reader) -> str:
    """Reads a binary affine map, and returns its text."""
    dims, kind = divmod(reader.varint(), 4)
    symbols = reader.varint() if kind == _GENERAL_MAP else 0
    if max(dims, symbols) > MAX_AFFINE_SIZE:
        raise CorruptError(f"an affine map has {max(dims, symbols)} dimensions or symbols")

    def expression(depth: int) -> str:
        code = reader.varint()
        if code == _DIMENSION:
            return f"d{reader.index(dims)}"
        if code == _SYMBOL:
            return f"s{reader.index(symbols)}"
        if code == _CONSTANT:
            return str(reader.signed())
        if code not in _OPERATORS or depth > MAX_AFFINE_SIZE:
            raise CorruptError("an affine expression is malformed or nested too deeply")
        return f"({expression(depth + 1)} {_OPERATORS[code]} {expression(depth + 1)})"

    names = [f"d{dim}" for dim in range(dims)]
    if kind == _IDENTITY_MAP:
        results = names
    elif kind == _GENERAL_MAP:
        results = [expression(0) for _ in range(reader.count())]
    else:
        count = dims if kind == _PERMUTATION_MAP else reader.count()
        results = [names[reader.index(dims)] for _ in range(count)]
    symbol_list = f"[{', '.join(f's{n}' for n in range(symbols))}]" if symbols else ""
    return f"affine_map<({', '.join(names)}){symbol_list} -> ({', '.join(results)})>"


def _repair_true_splat(entry: Entry, reader: Reader, types: list[Entry | None]) -> Entry:
    """Gives an all-true mask the byte FF.

    Builds of February 2026 wrote it as 01, which MLIR 22 reads as one true element.
    """
    shaped = types[reader.index(len(types))]
    if shaped is None or reader.data[reader.at :] != varint(1) + b"\x01":
        return entry
    vector = Reader(shaped.data, "a type")
    if vector.varint() != _VECTOR_TYPE:
        return entry
    # Only whether it has more elements than a byte has bits matters, so the product is kept small.
    size = math.prod(min(vector.signed(), 9) for _ in range(min(vector.count(), MAX_AFFINE_SIZE)))
    element = types[vector.index(len(types))]
    if size > 8 and element and element.data == _I1:
        return entry._replace(data=entry.data[:-1] + b"\xff")
    return entry


def range_to_point(entry: Entry) -> Entry:
    """Turns a location that is a range into its start, and keeps any other builtin attribute."""
    reader = Reader(entry.data, "an attribute")
    if reader.varint() != RANGE_LOCATION:
        return entry
    file, numbers = reader.varint(), [reader.varint() for _ in range(reader.count())]
    line, column = [*numbers, 0, 0][:2]
    return entry._replace(data=b"".join(map(varint, (_POINT_LOCATION, file, line, column))))
