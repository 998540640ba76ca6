"""A `jax.export` artifact: a flatbuffer, one of whose fields is a program in StableHLO bytecode.

This much of a flatbuffer leads to that field. Every number is little-endian.

    the file    u32: the offset of the root table
    a table     i32: how far before it its vtable is; then its fields
    a vtable    u16: its own size; u16: the table's size; then a u16 for each slot, which is the
                field's offset in the table, or 0 if it is absent
    a field     u32: how far after it its vector is
    a vector    u32: its length; then its bytes

The flatbuffers library cannot make a field longer in place, and building the artifact anew would
drop the fields that a later JAX adds.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from mosaic_opt.serde.compat.container import MAGIC, Container
from mosaic_opt.serde.framework.payload import Replacement
from mosaic_opt.serde.hosts.host import InputFile, Splice, apply_splices
from mosaic_opt.serde.hosts.programs import BytecodeProgram, read_program

_MODULE_SLOT = 13
"""The slot of `mlir_module_serialized` in the table `Exported` of JAX's `serialization.fbs`."""

_U16, _U32, _I32 = struct.Struct("<H"), struct.Struct("<I"), struct.Struct("<i")
_VTABLE_HEADER = 2 * _U16.size
_ALIGNMENT = 16
"""A vector that we append starts at a multiple of this, which suits any of its readers."""


class ExportedProgram(NamedTuple):
    """The program of an artifact, and the offsets of its field, its vector and that one's end."""

    program: Container
    field: int
    vector: int
    end: int


class Export(BytecodeProgram):
    """An artifact, whose kernels are those of its program."""

    def __init__(self, file: InputFile, form: str, exported: ExportedProgram) -> None:
        super().__init__(file, form, exported.program)
        self._exported = exported

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        """Other fields point past the old program, so its room stays, and is cleared.

        The new program goes there if it fits or if nothing follows, and else at the file's end.
        """
        data, (_, field, start, end) = self.file.data, self._exported
        program = super().rewrite(replacements)
        vector, room = _U32.pack(len(program)) + program, end - start
        if len(vector) <= room or end == len(data):
            return apply_splices(data, [Splice(start, end, vector.ljust(room, b"\0"))])
        padding = bytes(-len(data) % _ALIGNMENT)
        pointer = _U32.pack(len(data) + len(padding) - field)
        splices = [Splice(field, field + _U32.size, pointer), Splice(start, end, bytes(room))]
        return apply_splices(data, splices) + padding + vector


def find_exported_program(file: InputFile) -> ExportedProgram | None:
    """Returns the program if the file is an artifact. A flatbuffer has no magic number to tell."""
    data = file.data
    try:
        field = _find_root_field(data, _MODULE_SLOT)
        if field is None:
            return None
        vector = field + _U32.unpack_from(data, field)[0]
        start = vector + _U32.size
        end = start + _U32.unpack_from(data, vector)[0]
    except struct.error:  # An offset leads out of the file.
        return None
    program = read_program(data[start:end], file.name) if data.startswith(MAGIC, start) else None
    return None if program is None else ExportedProgram(program, field, vector, end)


def _find_root_field(data: bytes, slot: int) -> int | None:
    """Returns the offset of a field of the root table, if it has that field."""
    table: int = _U32.unpack_from(data)[0]
    vtable = table - _I32.unpack_from(data, table)[0]
    entry = _VTABLE_HEADER + slot * _U16.size
    if vtable < 0 or entry >= _U16.unpack_from(data, vtable)[0]:
        return None
    offset: int = _U16.unpack_from(data, vtable + entry)[0]
    return table + offset if offset else None
