"""A kernel that a file holds: opening it, and choosing it among the others."""

import io
import os
from collections.abc import Iterator

from mosaic_opt.core.diagnostics import MosaicError, locating_errors, raising_errors
from mosaic_opt.core.ir import bridge
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import source
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.hosts import recognition
from mosaic_opt.serde.hosts.host import Host, Site
from mosaic_opt.serde.tpu.format import ENVELOPE
from mosaic_opt.serde.tpu.locations import zip_locations
from mosaic_opt.serde.tpu.versions import LATEST_VERSION
from mosaic_opt.serde.tpu.wire import QUIRKS


def _parsed(data: bytes, name: str, context: ir.Context) -> ir.Operation:
    data = source.prepare(data, name, [QUIRKS])
    if not data.startswith(MAGIC):  # Bytecode has been tried. A crash here is the caller's crash.
        source.try_in_child(data, name, "MLIR's parser cannot finish this text")
    with raising_errors(context, name):
        module = bridge.parse_module(context, data, os.fsencode(name))
    if module is None:
        raise MosaicError.at(name, "this is no MLIR module")
    return module


class Held:
    """`module` is as the file has it, serialized or not, but with its locations."""

    def __init__(self, site: Site, number: int) -> None:
        self.where, self.number, self.stored = site.where, number, site.read()
        self.is_text, context = not self.stored.body.startswith(MAGIC), ir.Context()
        self.module = _parsed(self.stored.body, self.where, context)
        if self.stored.locations:
            try:
                zip_locations(self.module, _parsed(self.stored.locations, self.where, context))
            except ValueError as error:
                message = f"debug_locations does not suit the kernel: {error}; delete that field"
                raise MosaicError.at(self.where, message) from None
        symbols = (
            op.attributes.get("sym_name") for op in (self.module, *self.module.regions[0].blocks[0])
        )
        names = (each.value_bytes for each in symbols if isinstance(each, ir.StringAttr))
        self.name = next(names, b"kernel").decode(errors="replace")
        self.version: int | None = None
        if ENVELOPE.wraps(self.module):
            with locating_errors(self.module, self.where):
                self.version = ENVELOPE.read_version(self.module, LATEST_VERSION)


def opened(host: Host, choice: str | None, errors: list[MosaicError]) -> Iterator[Held]:
    """Those with this name or number, or all. The errors of damaged ones go into the list."""
    names, found = [], False
    numbered = list(enumerate(host.sites, 1))
    for number, site in [each for each in numbered if str(each[0]) == choice] or numbered:
        try:
            held = Held(site, number)
        except MosaicError as error:
            which = f"\n{site.where}: note: that is kernel {number} of {len(numbered)}"
            errors.append(MosaicError(f"{error}{which * (len(numbered) > 1)}"))
            continue
        names.append(held.name)
        if choice in (None, held.name, str(number)):
            found = True
            yield held
    if found and choice is not None:
        errors.clear()
    elif not found and names:
        where = host.sites[0].where
        errors.append(
            MosaicError.at(where, f"there is no kernel '{choice}'; there are: {_listed(names)}")
        )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + ", ..." * (len(names) > 20)


def joined(errors: list[MosaicError]) -> MosaicError:
    return MosaicError("\n".join(map(str, errors)))


def the_one(host: Host, choice: str | None, name: str) -> Held:
    """Copies of one kernel count as one."""
    errors: list[MosaicError] = []
    others: dict[int, str] = {}
    first = None
    for held in opened(host, choice, errors):
        first = first or held
        others.setdefault(hash(held.stored.body.lstrip(b"\n")), f"{held.name} ({held.number})")
    if len(others) > 1 or (first and errors):
        message = (
            f"choose a kernel with --kernel, by its name or number: {_listed([*others.values()])}"
        )
        errors.append(MosaicError.at(name, message))
    if errors or first is None:
        raise joined(errors)
    return first


def for_the_driver(data: bytes, name: str, choice: str | None) -> bytes:
    """What MLIR's own driver is to parse. A bare module stays as it is, split or not."""
    host = recognition.recognize(data, name)
    if host.form in (recognition.TEXT, recognition.BYTECODE) and choice is None:
        return source.prepare(data, name, [QUIRKS])
    held = the_one(host, choice, name)
    if held.is_text:
        return source.prepare(held.stored.body, name, [QUIRKS])
    held.module.write_bytecode(file := io.BytesIO())
    return file.getvalue()
