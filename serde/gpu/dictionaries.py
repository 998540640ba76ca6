"""The dictionary attributes of a program's bytecode, in which Mosaic GPU's configs are.

A dictionary is a list of pairs of attributes, each by its index in the file's table. Adding entries
at the end of that table, and of the strings, moves no other.
"""

from collections.abc import Mapping
from typing import NamedTuple

from mosaic_opt.serde.compat.container import Container, Entry, Reader, varint


class _Encoding(NamedTuple):
    """The codes with which one dialect's binary attributes start, and how it writes a flag."""

    dictionary: int
    string: int
    flag: int
    flag_text: str


_ENCODINGS = {
    b"builtin": _Encoding(dictionary=1, string=2, flag=8, flag_text="{}"),
    b"vhlo": _Encoding(dictionary=6, string=14, flag=2, flag_text="#vhlo.bool_v1<{}>"),
}
"""A portable artifact has `vhlo`'s attributes, and any other bytecode the builtin ones."""


class Dictionaries:
    """Reads and edits the dictionaries of one file. They are named by their index."""

    def __init__(self, program: Container) -> None:
        self._program = program
        self.strings = program.strings()
        self._attributes, self._types = program.entries()
        dialects, _ = program.names()
        self._encodings = {
            number: _ENCODINGS[name] for number, name in enumerate(dialects) if name in _ENCODINGS
        }

    def with_key(self, key: bytes) -> list[int]:
        """Returns the dictionaries that have an entry of this name."""
        if key not in self.strings:
            return []
        return [index for index in range(len(self._attributes)) if key in self.entries(index)]

    def entries(self, index: int) -> dict[bytes, int]:
        """Returns the index of each value, by its name. Another kind of attribute has none."""
        reader, count = self._open(index, "dictionary"), len(self._attributes)
        if reader is None:
            return {}
        pairs = [(reader.index(count), reader.index(count)) for _ in range(reader.count())]
        names = [self.string_index(name) for name, _ in pairs]
        return {
            self.strings[name]: value
            for name, (_, value) in zip(names, pairs, strict=True)
            if name is not None
        }

    def string_index(self, attribute: int) -> int | None:
        """Returns where a string attribute has its bytes in `strings`."""
        reader = self._open(attribute, "string")
        return None if reader is None else reader.index(len(self.strings))

    def flag(self, attribute: int) -> bool | None:
        """Returns the value of a boolean attribute. Any other kind gives None."""
        entry = self._attributes[attribute]
        encoding = self._encodings.get(entry.dialect)
        if encoding and not entry.is_binary:
            texts = {f"{encoding.flag_text.format(str(x).lower())}\0": x for x in (False, True)}
            return texts.get(entry.data.decode("latin-1"))
        if encoding is None or self._open(attribute, "flag") is None:
            return None
        false = b"\0" if encoding is _ENCODINGS[b"builtin"] else varint(0)
        return not entry.data.endswith(false)

    def edit(self, index: int, flags: Mapping[bytes, bool], without: set[bytes]) -> None:
        """Adds flags to a dictionary, and removes entries from it."""
        entry = self._attributes[index]
        encoding = self._encodings[entry.dialect]
        values = {name: at for name, at in self.entries(index).items() if name not in without}
        for name, flag in flags.items():
            values[name] = self._add(entry.as_text(encoding.flag_text.format(str(flag).lower())))
        data = varint(encoding.dictionary) + varint(len(values))
        for name in sorted(values):
            if name not in self.strings:
                self.strings.append(name)
            text = varint(encoding.string) + varint(self.strings.index(name))
            data += varint(self._add(entry._replace(data=text))) + varint(values[name])
        self._attributes[index] = entry._replace(data=data)

    def save(self) -> None:
        """Puts the strings and the attributes back into the file."""
        self._program.set_strings(self.strings)
        self._program.set_entries(self._attributes, self._types)

    def _add(self, entry: Entry) -> int:
        if entry not in self._attributes:
            self._attributes.append(entry)
        return self._attributes.index(entry)

    def _open(self, index: int, kind: str) -> Reader | None:
        """Returns a reader after an attribute's code, if that is the code for this kind."""
        entry = self._attributes[index]
        if not entry.is_binary or entry.dialect not in self._encodings:
            return None
        reader = Reader(entry.data, "an attribute")
        return reader if reader.varint() == getattr(self._encodings[entry.dialect], kind) else None
