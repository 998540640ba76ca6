"""The outer structure of MLIR bytecode: its sections, and the tables inside them."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

MAGIC = b"ML\xefR"
STRINGS, DIALECTS, ENTRIES, ENTRY_SIZES, IR = range(5)
_ALIGNED, _PADDING, _MAX_ALIGNMENT = 0x80, b"\xcb", 1 << 16


class CorruptError(Exception):
    """The bytes do not have the structure that they claim."""


def varint(value: int) -> bytes:
    """The trailing zeros of the first byte count the bytes after it."""
    size = max(1, -(-value.bit_length() // 7))
    if size > 8:
        return b"\0" + value.to_bytes(8, "little")
    return ((value << 1 | 1) << size - 1).to_bytes(size, "little")


class Reader:
    def __init__(self, data: bytes, part: str) -> None:
        self.data, self.part, self.at = data, part, 0
        self.flag = 0

    @property
    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise CorruptError(f"{self.part} ends {size - self.left} bytes early")
        self.at += size
        return self.data[self.at - size : self.at]

    def varint(self) -> int:
        (first,) = self.take(1)
        if first & 1:
            return first >> 1
        if not first:
            return int.from_bytes(self.take(8), "little")
        size = (first & -first).bit_length()
        return (first | int.from_bytes(self.take(size - 1), "little") << 8) >> size

    def signed(self) -> int:
        value = self.varint()
        return value >> 1 ^ -(value & 1)

    def count(self) -> int:
        """The length of a list whose items take at least a byte each."""
        count = self.varint()
        if count > self.left:
            raise CorruptError(f"{self.part} is too short for its list of {count} items")
        return count

    def index(self, limit: int, shift: int = 0) -> int:
        """A reference into a table, above `shift` bits that are left in `flag`."""
        index, self.flag = divmod(self.varint(), 1 << shift)
        if index >= limit:
            raise CorruptError(f"{self.part} refers to item {index} of {limit}")
        return index


class Section(NamedTuple):
    data: bytes
    alignment: int = 1


class Entry(NamedTuple):
    """An attribute or a type: in its dialect's binary form, or as text with a NUL after it."""

    dialect: int
    is_binary: bool
    data: bytes

    def as_text(self, text: str) -> "Entry":
        return Entry(self.dialect, False, text.encode() + b"\0")


@dataclass
class Container:
    version: int
    producer: bytes
    sections: dict[int, Section]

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
            out += bytes([number | (_ALIGNED if alignment > 1 else 0)]) + varint(len(data))
            if alignment > 1:
                out += varint(alignment)
                out += _PADDING * (-len(out) % alignment)
            out += data
        return bytes(out)

    def reader(self, section: int) -> Reader:
        return Reader(self.sections[section].data, f"section {section}")

    def strings(self) -> list[bytes]:
        reader = self.reader(STRINGS)
        sizes = [reader.varint() for _ in range(reader.count())]
        return [reader.take(size)[:-1] for size in reversed(sizes)]

    def set_strings(self, strings: list[bytes]) -> None:
        sizes = b"".join(varint(len(string) + 1) for string in reversed(strings))
        self.sections[STRINGS] = Section(
            varint(len(strings)) + sizes + b"".join(string + b"\0" for string in strings)
        )

    def names(self) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
        """The dialects, and each kind of op as its dialect and the rest of its name."""
        strings, reader = self.strings(), self.reader(DIALECTS)
        dialects = []
        for _ in range(reader.count()):
            dialects.append(strings[reader.index(len(strings), shift=self.version >= 1)])
            if reader.flag:  # The dialect's own version follows.
                _read_section(reader)
        if self.version >= 4:
            reader.varint()
        ops = []
        while reader.left:
            dialect = dialects[reader.index(len(dialects))]
            for _ in range(reader.count()):
                ops.append((dialect, strings[reader.index(len(strings), shift=self.version >= 5)]))
        return dialects, ops

    def entries(self) -> tuple[list[Entry], list[Entry]]:
        """The attributes and the types."""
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
    (tag,), size, alignment = reader.take(1), reader.varint(), 1
    if tag & _ALIGNED:
        alignment = reader.varint()
        if alignment.bit_count() != 1 or alignment > _MAX_ALIGNMENT:
            raise CorruptError(f"a section asks for an alignment of {alignment}")
        reader.take(-reader.at % alignment)
    return tag & ~_ALIGNED, Section(reader.take(size), alignment)
