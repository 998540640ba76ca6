"""The outer structure of MLIR bytecode: its sections, and the tables inside them.

MLIR documents the format in `mlir/docs/BytecodeFormat.md`. Ops refer to strings, attributes and
types by their index in a table, so an entry can be replaced without reading the ops at all.
"""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

MAGIC = b"ML\xefR"
STRINGS, DIALECTS, ENTRIES, ENTRY_SIZES, IR = range(5)
"""The numbers of the sections that every file has."""

_ALIGNED = 0x80
"""The bit of a section's number which says that an alignment follows its size."""
_PADDING = b"\xcb"
_MAX_ALIGNMENT = 1 << 16

# The bytecode versions that changed the table of dialects.
_FIRST_WITH_DIALECT_VERSIONS = 1
_FIRST_WITH_OP_COUNT = 4
_FIRST_WITH_REGISTERED_FLAG = 5


class CorruptError(Exception):
    """The bytes do not have the structure that they claim."""


def varint(value: int) -> bytes:
    """Encodes an unsigned number. The trailing zeros of its first byte count the bytes after it.

    >>> varint(5).hex(), varint(300).hex()
    ('0b', 'b204')
    """
    size = max(1, -(-value.bit_length() // 7))
    if size > 8:
        return b"\0" + value.to_bytes(8, "little")
    return ((value << 1 | 1) << size - 1).to_bytes(size, "little")


class Reader:
    """A position in some bytes. Reading past the end raises a `CorruptError` that names `part`."""

    def __init__(self, data: bytes, part: str) -> None:
        self.data = data
        self.part = part
        self.at = 0

    @property
    def left(self) -> int:
        """The number of bytes that are still to be read."""
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise CorruptError(f"{self.part} ends {size - self.left} bytes early")
        self.at += size
        return self.data[self.at - size : self.at]

    def varint(self) -> int:
        """Reads an unsigned number."""
        (first,) = self.take(1)
        if first & 1:
            return first >> 1
        if not first:
            return int.from_bytes(self.take(8), "little")
        size = (first & -first).bit_length()
        return (first | int.from_bytes(self.take(size - 1), "little") << 8) >> size

    def signed(self) -> int:
        """Reads a signed number, whose lowest bit is its sign ("zigzag" encoding)."""
        value = self.varint()
        return value >> 1 ^ -(value & 1)

    def count(self) -> int:
        """Reads the length of a list whose items take at least a byte each."""
        count = self.varint()
        if count > self.left:
            raise CorruptError(f"{self.part} is too short for its list of {count} items")
        return count

    def index(self, limit: int) -> int:
        """Reads an index into a table of `limit` items."""
        return self._check_index(self.varint(), limit)

    def index_and_flag(self, limit: int, has_flag: bool) -> tuple[int, bool]:
        """Reads an index that, in some bytecode versions, has a flag in its lowest bit."""
        if not has_flag:
            return self.index(limit), False
        index, flag = divmod(self.varint(), 2)
        return self._check_index(index, limit), bool(flag)

    def _check_index(self, index: int, limit: int) -> int:
        if index >= limit:
            raise CorruptError(f"{self.part} refers to item {index} of {limit}")
        return index


class Section(NamedTuple):
    """The contents of one section, and the alignment in the file that it asks for."""

    data: bytes
    alignment: int = 1


class Entry(NamedTuple):
    """An attribute or a type: in its dialect's binary form, or as text with a NUL after it."""

    dialect: int
    is_binary: bool
    data: bytes

    def as_text(self, text: str) -> "Entry":
        """Returns an entry of the same dialect that holds this printed form."""
        return Entry(self.dialect, False, text.encode() + b"\0")


@dataclass
class Container:
    """A bytecode file, split into sections. `write` undoes `read`, byte for byte."""

    version: int
    producer: bytes
    """The name of the writer, such as `MLIR22.1.8`."""
    sections: dict[int, Section]
    _strings: list[bytes] | None = field(default=None, compare=False, repr=False)
    """The table of strings, once it has been read."""

    @classmethod
    def read(cls, data: bytes) -> "Container":
        reader = Reader(data, "the file")
        reader.take(len(MAGIC))
        version = reader.varint()
        end = data.find(b"\0", reader.at)
        producer = reader.take((len(data) if end < 0 else end) + 1 - reader.at)[:-1]
        sections = {}
        while reader.left:
            number, section = _read_section(reader)
            if number in sections:
                raise CorruptError(f"section {number} appears twice")
            sections[number] = section
        if missing := set(range(IR + 1)) - sections.keys():
            raise CorruptError(f"section {min(missing)} is missing")
        return cls(version, producer, sections)

    def write(self) -> bytes:
        out = bytearray(MAGIC + varint(self.version) + self.producer + b"\0")
        for number, (data, alignment) in self.sections.items():
            if alignment > 1:
                out += bytes([number | _ALIGNED]) + varint(len(data)) + varint(alignment)
                out += _PADDING * (-len(out) % alignment)
            else:
                out += bytes([number]) + varint(len(data))
            out += data
        return bytes(out)

    def reader(self, section: int) -> Reader:
        return Reader(self.sections[section].data, f"section {section}")

    def strings(self) -> list[bytes]:
        """Returns the table of strings. The file has their sizes first, in reverse order."""
        if self._strings is None:
            reader = self.reader(STRINGS)
            sizes = [reader.varint() for _ in range(reader.count())]
            self._strings = [reader.take(size)[:-1] for size in reversed(sizes)]
        return list(self._strings)

    def set_strings(self, strings: list[bytes]) -> None:
        self._strings = list(strings)
        sizes = b"".join(varint(len(string) + 1) for string in reversed(strings))
        self.sections[STRINGS] = Section(
            varint(len(strings)) + sizes + b"".join(string + b"\0" for string in strings)
        )

    def names(self) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
        """Returns the dialects, and each kind of op as its dialect and the rest of its name."""
        strings, reader = self.strings(), self.reader(DIALECTS)
        dialects = []
        for _ in range(reader.count()):
            name, has_version = reader.index_and_flag(
                len(strings), self.version >= _FIRST_WITH_DIALECT_VERSIONS
            )
            dialects.append(strings[name])
            if has_version:
                _read_section(reader)
        if self.version >= _FIRST_WITH_OP_COUNT:
            reader.varint()
        ops = []
        while reader.left:
            dialect = dialects[reader.index(len(dialects))]
            for _ in range(reader.count()):
                name, _ = reader.index_and_flag(
                    len(strings), self.version >= _FIRST_WITH_REGISTERED_FLAG
                )
                ops.append((dialect, strings[name]))
        return dialects, ops

    def entries(self) -> tuple[list[Entry], list[Entry]]:
        """Returns the table of attributes and the table of types."""
        sizes, contents = self.reader(ENTRY_SIZES), self.reader(ENTRIES)
        attribute_count, type_count = sizes.count(), sizes.count()
        entries = []
        while sizes.left:
            dialect = sizes.varint()
            for _ in range(sizes.count()):
                size, is_binary = divmod(sizes.varint(), 2)
                entries.append(Entry(dialect, bool(is_binary), contents.take(size)))
        if len(entries) != attribute_count + type_count:
            raise CorruptError("it has another number of attributes and types than it says")
        return entries[:attribute_count], entries[attribute_count:]

    def set_entries(self, attributes: list[Entry], types: list[Entry]) -> None:
        sizes = [varint(len(attributes)), varint(len(types))]
        for entries in attributes, types:
            for dialect, run in groupby(entries, lambda entry: entry.dialect):
                group = [varint(len(entry.data) << 1 | entry.is_binary) for entry in run]
                sizes += [varint(dialect), varint(len(group)), *group]
        self.sections[ENTRY_SIZES] = Section(b"".join(sizes))
        self.sections[ENTRIES] = Section(b"".join(entry.data for entry in attributes + types))


def _read_section(reader: Reader) -> tuple[int, Section]:
    """Reads one section, and returns it after its number."""
    (tag,) = reader.take(1)
    size = reader.varint()
    alignment = 1
    if tag & _ALIGNED:
        alignment = reader.varint()
        if alignment.bit_count() != 1 or alignment > _MAX_ALIGNMENT:
            raise CorruptError(f"a section asks for an alignment of {alignment}")
        reader.take(-reader.at % alignment)
    return tag & ~_ALIGNED, Section(reader.take(size), alignment)
