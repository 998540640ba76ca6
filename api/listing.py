"""What `mosaic-translate --list` says of a file's kernels. docs/translate.md lists the fields."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from mosaic_opt.api.backends import backend_of, backend_of_stored
from mosaic_opt.api.kernels import deserialize
from mosaic_opt.api.retargeting import readers_of
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.signature import Operand, Role
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.stored_kernel import KernelErrors, StoredKernel, open_kernels


class OperandEntry(TypedDict):
    """One of a kernel's operands, in the JSON."""

    role: str
    shape: list[int | None]
    type: str
    memory: str | None


class KernelEntry(TypedDict):
    """One kernel, in the JSON."""

    number: int
    name: str
    position: str
    version: int | None
    oldest_jax: str | None
    newest_jax: str | None
    grid: list[int | None]
    operands: list[OperandEntry]


@dataclass
class Listing:
    """The kernels of a file that could be read, and what is wrong with the others."""

    form: str
    entries: list[KernelEntry] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    """The lines that the terminal shows for each entry."""
    error: MosaicError | None = None

    def as_json(self) -> str:
        return json.dumps({"form": self.form, "kernels": self.entries}, indent=2)

    def as_text(self) -> str:
        return "\n".join(self.descriptions)


def list_kernels(host: Host, choice: str | None = None) -> Listing:
    """Describes the chosen kernels of a file. A damaged one does not hide the others."""
    listing = Listing(host.form)
    errors: list[MosaicError] = []
    try:
        for stored in open_kernels(host, choice):
            try:
                entry = _describe_kernel(stored)
            except MosaicError as error:
                note = f"{stored.where}: note: that is kernel {stored.number}"
                errors.append(MosaicError(f"{error}\n{note}"))
                continue
            newest_known = backend_of_stored(stored).releases.all[-1].name
            listing.entries.append(entry)
            listing.descriptions.append(_format_entry(entry, newest_known))
    except KernelErrors as unopened:
        errors.insert(0, unopened)
    if errors:
        listing.error = KernelErrors.of(errors)
    return listing


def _describe_kernel(stored: StoredKernel) -> KernelEntry:
    kernel = deserialize(stored)
    readers = readers_of(stored)
    signature = backend_of(kernel).signature(kernel)
    return KernelEntry(
        number=stored.number,
        name=stored.name,
        position=stored.where,
        version=stored.version,
        oldest_jax=readers[0].name if readers else None,
        newest_jax=readers[-1].name if readers else None,
        grid=list(signature.grid),
        operands=[
            _describe_operand(operand)
            for operand in signature.operands
            if operand.role != Role.GRID_BOUND  # The grid shows these.
        ],
    )


def _describe_operand(operand: Operand) -> OperandEntry:
    return OperandEntry(
        role=operand.role.value,
        shape=list(operand.shape),
        type=str(operand.element_type),
        memory=operand.memory,
    )


def _format_entry(entry: KernelEntry, newest_known: str) -> str:
    """Returns an entry's lines. `newest_known` names the newest release that we know of."""
    name = entry["name"] if entry["name"].isprintable() else ascii(entry["name"])
    lines = [
        f"{entry['number']}. {name}: {_format_readers(entry, newest_known)}",
        f"   grid      {' x '.join(_format_sizes(entry['grid'])) or 'none'}",
    ]
    for operand in entry["operands"]:
        type = "x".join([*_format_sizes(operand["shape"]), operand["type"]])
        memory = f" in {operand['memory']}" if operand["memory"] else ""
        lines.append(f"   {operand['role']:<9} {type}{memory}")
    return "\n".join(lines)


def _format_readers(entry: KernelEntry, newest_known: str) -> str:
    if entry["version"] is None:
        return "not serialized"
    if entry["oldest_jax"] is None:
        return f"version {entry['version']}, which no JAX release reads as it is"
    until = "and later" if entry["newest_jax"] == newest_known else f"to {entry['newest_jax']}"
    return f"version {entry['version']}, read by JAX {entry['oldest_jax']} {until}"


def _format_sizes(sizes: Sequence[int | None]) -> list[str]:
    return ["?" if size is None else str(size) for size in sizes]
