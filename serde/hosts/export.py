"""A `jax.export` artifact: a flatbuffer, one of whose fields is a program in StableHLO bytecode.

This much of a flatbuffer leads to that field. Every number is little-endian.

    the file    u32: the offset of the root table
    a table     i32: how far before it its vtable is; then its fields
    a vtable    u16: its own size; u16: the table's size; then a u16 for each slot, which is the
                field's offset in the table, or 0 if it is absent
    a field     u32: how far after it its vector or table is
    a vector    u32: its length; then its bytes

The flatbuffers library cannot make a field longer in place, and building the artifact anew would
drop the fields that a later JAX adds.
"""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.serde.compat.container import MAGIC, Container
from mosaic_opt.serde.framework.payload import Payload, Replacement
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.host import Host, InputFile, Splice, apply_splices
from mosaic_opt.serde.hosts.outline import Outline
from mosaic_opt.serde.hosts.programs import BytecodeProgram, read_program

_PLATFORMS_SLOT = 9
"""The slot of `platforms`, a vector of offsets of strings."""
_MODULE_SLOT = 13
"""The slot of `mlir_module_serialized` in the table `Exported` of JAX's `serialization.fbs`."""
_VJP_SLOT = 17
"""The slot of `vjp`, which is another such table: the export of the function's derivative."""
_MAX_PROGRAMS = _MAX_PLATFORMS = 16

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


class Export(Host):
    """An artifact. Its kernels are those of its program, and then those of each nested `vjp`."""

    def __init__(self, file: InputFile, form: str, exported: Sequence[ExportedProgram]) -> None:
        self._exported = exported
        self._programs = [BytecodeProgram(file, form, found.program) for found in exported]
        self._kernels = [
            (program, index)
            for program in self._programs
            for index in range(len(program.positions))
        ]
        numbers = range(1, len(self._kernels) + 1)
        super().__init__(file, form, [f"{file.name} (kernel {number})" for number in numbers])
        for program in self._programs:
            pairs = zip(self._kernels, self.positions, strict=True)
            program.positions = [position for (owner, _), position in pairs if owner is program]
        self.stablehlo = self._programs[0].stablehlo

    def read(self, index: int) -> Payload:
        program, own_index = self._kernels[index]
        return program.read(own_index)

    def wire_format(self, index: int) -> WireFormat:
        program, own_index = self._kernels[index]
        return program.wire_format(own_index)

    def call(self, index: int) -> Call:
        program, own_index = self._kernels[index]
        return program.call(own_index)

    def outline(self) -> Outline:
        data, platforms = self.file.data, []
        with suppress(struct.error):  # A damaged list does not hide the kernels.
            if field := _find_field(data, _follow(data, 0), _PLATFORMS_SLOT):
                vector = _follow(data, field)
                for number in range(min(_U32.unpack_from(data, vector)[0], _MAX_PLATFORMS)):
                    string = _follow(data, vector + (1 + number) * _U32.size) + _U32.size
                    size = _U32.unpack_from(data, string - _U32.size)[0]
                    platforms.append(data[string : string + size].decode(errors="replace"))
        return self._programs[0].outline()._replace(platforms=platforms)

    def rewrite(self, replacements: Mapping[int, Replacement]) -> bytes:
        data = self.file.data
        for program, exported in zip(self._programs, self._exported, strict=True):
            own = {
                own_index: replacements[index]
                for index, (owner, own_index) in enumerate(self._kernels)
                if owner is program and index in replacements
            }
            if own:
                data = _replace_program(data, exported, program.rewrite(own))
        return data


def _replace_program(data: bytes, old: ExportedProgram, program: bytes) -> bytes:
    """Other fields point past the old program, so its room stays, and is cleared.

    The new program goes there if it fits or if nothing follows, and else at the file's end.
    """
    _, field, start, end = old
    vector, room = _U32.pack(len(program)) + program, end - start
    if len(vector) <= room or end == len(data):
        return apply_splices(data, [Splice(start, end, vector.ljust(room, b"\0"))])
    padding = bytes(-len(data) % _ALIGNMENT)
    pointer = _U32.pack(len(data) + len(padding) - field)
    splices = [Splice(field, field + _U32.size, pointer), Splice(start, end, bytes(room))]
    return apply_splices(data, splices) + padding + vector


def find_exported_programs(file: InputFile) -> list[ExportedProgram]:
    """Returns the programs if the file is an artifact. A flatbuffer has no magic number to tell."""
    data, programs = file.data, list[ExportedProgram]()
    pointer: int | None = 0  # It points to the root table.
    try:
        while pointer is not None and len(programs) < _MAX_PROGRAMS:
            table = _follow(data, pointer)
            program = _read_program_of(file, table)
            if program is None:
                break
            programs.append(program)
            pointer = _find_field(data, table, _VJP_SLOT)
    except struct.error:  # An offset leads out of the file.
        return []
    if programs and pointer is not None:
        message = f"the artifact's vjp is damaged, or of an order above {_MAX_PROGRAMS - 1}"
        raise MosaicError.at(file.name, f"{message}; export it again")
    return programs


def _read_program_of(file: InputFile, table: int) -> ExportedProgram | None:
    data = file.data
    field = _find_field(data, table, _MODULE_SLOT)
    if field is None:
        return None
    vector = _follow(data, field)
    start = vector + _U32.size
    end = start + _U32.unpack_from(data, vector)[0]
    program = read_program(data[start:end], file.name) if data.startswith(MAGIC, start) else None
    return None if program is None else ExportedProgram(program, field, vector, end)


def _follow(data: bytes, pointer: int) -> int:
    distance: int = _U32.unpack_from(data, pointer)[0]
    return pointer + distance


def _find_field(data: bytes, table: int, slot: int) -> int | None:
    """Returns the offset of a field of a table, if it has that field."""
    vtable = table - _I32.unpack_from(data, table)[0]
    entry = _VTABLE_HEADER + slot * _U16.size
    if vtable < 0 or entry >= _U16.unpack_from(data, vtable)[0]:
        return None
    offset: int = _U16.unpack_from(data, vtable + entry)[0]
    return table + offset if offset else None
