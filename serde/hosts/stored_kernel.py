"""A kernel in a file: parsing it, and choosing it among the others."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError, locating_errors, raising_errors
from mosaic_opt.core.ir import bridge
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import source
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import COMMENT, STRING
from mosaic_opt.serde.framework.payload import Payload
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.host import Host

_MAX_LISTED = 20
"""The most kernels that a message names."""
# The keyword that starts a location. Strings and comments match only to be skipped.
_LOCATION_KEYWORD = rf"{STRING}|{COMMENT}|(?<![\w.$@%#!^-])(?P<keyword>loc)\s*\(".encode()


class StoredKernel(NamedTuple):
    """A kernel as its file has it: parsed, but neither upgraded nor taken out of its envelope."""

    where: str
    """Its position in the file, as errors give it."""
    number: int
    """Its place among the file's kernels, counting from 1 as `--kernel` does."""
    name: str
    module: ir.Operation
    """Its module, with the locations that the payload kept apart."""
    version: int | None
    """Its wire version, or None if it is not serialized."""
    wire: WireFormat | None
    """The wire format of its call or its envelope. A bare, deserialized module has none."""
    payload: Payload
    read_call: Callable[[], Call]
    """Returns what the program says of its call. That may take a while, or need JAX."""

    @property
    def is_text(self) -> bool:
        return not self.payload.body.startswith(MAGIC)

    @property
    def bytecode_files(self) -> list[bytes]:
        """The bytecode that a reader of this kernel has to read. Text has none."""
        if self.is_text:
            return []
        return [data for data in (self.payload.body, self.payload.locations) if data]

    def states_locations(self) -> bool:
        """Says whether the file gives the kernel's locations, as bytecode always does.

        The module cannot tell, since the parser gives an op with none its position in the text.
        """
        if not self.is_text:
            return True
        return any(found["keyword"] for found in re.finditer(_LOCATION_KEYWORD, self.payload.body))


class KernelErrors(MosaicError):
    """What went wrong with some of a file's kernels, once the others have been dealt with."""

    @classmethod
    def of(cls, errors: Iterable[MosaicError]) -> "KernelErrors":
        return cls("\n".join(map(str, errors)))


def open_kernels(host: Host, choice: str | None = None) -> Iterator[StoredKernel]:
    """Yields the kernels that have the name or number `choice`, or with no choice all of them.

    A damaged kernel does not hide the others: `KernelErrors` is raised only after the last. If the
    chosen kernel is found, damage elsewhere does not matter.
    """
    count = len(host.positions)
    by_number = [index for index in range(count) if str(index + 1) == choice]
    errors: list[MosaicError] = []
    names, is_found = [], False
    for index in by_number or range(count):
        try:
            stored = _open_kernel(host, index)
        except MosaicError as error:
            note = f"{host.positions[index]}: note: that is kernel {index + 1} of {count}"
            errors.append(MosaicError(f"{error}\n{note}") if count > 1 else error)
            continue
        names.append(stored.name)
        if choice in (None, stored.name, str(stored.number)):
            is_found = True
            yield stored
    if is_found and choice is not None:
        return
    if names and not is_found:
        message = f"there is no kernel '{choice}'; there are: {_format_names(names)}"
        errors.append(MosaicError.at(host.positions[0], message))
    if errors:
        raise KernelErrors.of(errors)


def select_kernel(host: Host, choice: str | None = None) -> StoredKernel:
    """Returns the only kernel that `open_kernels` gives.

    Copies of one kernel count as one. So do the kernel that a debug log prints, and the one of the
    same name in a program after it; the latter is taken, as it has a call.
    """
    errors: list[MosaicError] = []
    chosen = None
    # These hold the hash of each body, so that no other kernel stays in memory.
    labels: dict[int, str] = {}
    printed_names: dict[int, str] = {}
    copies: list[tuple[int, Callable[[], Call]]] = []
    try:
        for stored in open_kernels(host, choice):
            key = hash(stored.payload.body.lstrip(b"\n"))  # A printed module is padded to its line.
            labels.setdefault(key, f"{stored.name} ({stored.number})")
            if stored.payload.config is None:
                printed_names[key] = stored.name
            else:
                copies.append((stored.number, stored.read_call))
            if chosen is None or (chosen.payload.config is None and copies):
                chosen = stored
    except KernelErrors as error:
        errors.append(error)
    if chosen and copies and list(printed_names.values()) == [chosen.name]:
        labels = {key: label for key, label in labels.items() if key not in printed_names}
    if len(labels) > 1 or (chosen and errors):
        listed = _format_names(list(labels.values()))
        message = f"choose a kernel with --kernel, by its name or number: {listed}"
        errors.append(MosaicError.at(host.file.name, message))
    if errors or chosen is None:
        raise KernelErrors.of(errors)
    return chosen._replace(read_call=partial(_read_first_call, copies)) if copies else chosen


def _read_first_call(copies: Sequence[tuple[int, Callable[[], Call]]]) -> Call:
    """Returns the call of a kernel's first copy, with a caveat if another copy's is different."""
    (_, first), *others = [(number, read()) for number, read in copies]
    if unlike := [str(number) for number, call in others if call != first]:
        caveat = f"this is the kernel's first call; for another, give --kernel {unlike[0]}"
        return replace(first, caveats=(*first.caveats, caveat))
    return first


def _format_names(names: list[str]) -> str:
    if len(names) > _MAX_LISTED:
        names = [*names[:_MAX_LISTED], "..."]
    return ", ".join(names)


def _open_kernel(host: Host, index: int) -> StoredKernel:
    """Parses one kernel, in a context of its own."""
    where, payload, wire = host.positions[index], host.read(index), host.wire_format(index)
    quirks, context = [wire.quirks] if wire else host.file.quirks, ir.Context()
    module = _parse(payload.body, where, quirks, context)
    if wire is None:
        wire = next((wire for wire in host.file.wire_formats if wire.envelope.wraps(module)), None)
    elif payload.locations:
        locations = _parse(payload.locations, where, quirks, context)
        wire.codec.attach_locations(module, locations, where)
    version = None
    if wire and wire.envelope.wraps(module):
        with locating_errors(module, where):
            version = wire.envelope.read_version(module, wire.latest_version)
    return StoredKernel(
        where=where,
        number=index + 1,
        name=_name_of(module),
        module=module,
        version=version,
        wire=wire,
        payload=payload,
        read_call=partial(host.call, index),
    )


def _parse(data: bytes, where: str, quirks: Sequence[Quirks], context: ir.Context) -> ir.Operation:
    data = source.prepare(data, where, quirks)
    if not data.startswith(MAGIC):  # Bytecode has been tried. A crash here is the caller's crash.
        source.check_by_trial(data, where, "MLIR's parser cannot finish this text")
    with raising_errors(context, where):
        module = bridge.parse_module(context, data, os.fsencode(where))
    if module is None:
        raise MosaicError.at(where, "this is no MLIR module")
    return module


def _name_of(module: ir.Operation) -> str:
    """Returns the module's name, which is that of the `pallas_call`, or its first function's."""
    for op in (module, *module.regions[0].blocks[0]):
        name = op.attributes.get("sym_name")
        if isinstance(name, ir.StringAttr):
            return name.value_bytes.decode(errors="replace")
    return "kernel"
