"""What `mosaic-translate --list` says of a file's kernels. docs/translate.md lists the fields."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from mosaic_opt.api.backends import backend_of, backend_of_stored
from mosaic_opt.api.kernels import as_kernel, deserialize
from mosaic_opt.api.retargeting import readers_of
from mosaic_opt.core.call import Aliases, Call, Names
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.signature import Operand, Role
from mosaic_opt.core.text import printable
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.outline import Outline
from mosaic_opt.serde.hosts.recognition import require_kernels
from mosaic_opt.serde.hosts.stored_kernel import KernelErrors, StoredKernel, open_kernels

_SETTINGS = ("num_warps", "num_stages", "target")


class OperandEntry(TypedDict):
    """One of a kernel's operands, in the JSON."""

    role: str
    shape: list[int | None]
    type: str
    memory: str | None
    name: str
    alias: str | None
    undefined: bool
    placed_in: str | None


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
    settings: NotRequired[dict[str, object]]
    """What a Triton kernel was compiled with, if its cache or its call says."""


@dataclass
class Listing:
    """The kernels of a file that could be read, and what is wrong with the others."""

    form: str
    entries: list[KernelEntry] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    """The lines that the terminal shows for each entry."""
    notes: list[str] = field(default_factory=list)
    """Why some of it is a guess."""
    outline: Outline = field(default_factory=Outline)
    error: MosaicError | None = None

    def as_json(self) -> str:
        platforms, sizes, calls, _ = self.outline
        fields = {
            "form": self.form,
            "kernels": self.entries,
            "platforms": platforms,
            "sizes": sizes,
        }
        return json.dumps(fields | {"custom_calls": [call._asdict() for call in calls]}, indent=2)

    def as_text(self) -> str:
        return "\n".join([*self.descriptions, *self.program_lines])

    @property
    def program_lines(self) -> list[str]:
        """The lines on the program around the kernels."""
        platforms, sizes, calls, _ = self.outline
        lines = [f"platforms: {', '.join(platforms)}"] if platforms else []
        if sizes:
            lines.append(f"symbolic sizes: {', '.join(sizes)}")
        for target, settings, times in calls:
            details = [settings] if settings else []
            if times > 1:
                details.append(f"{times} times")
            lines.append(f"custom call: {target}" + (f" ({'; '.join(details)})" if details else ""))
        return list(map(printable, lines))


def list_kernels(
    host: Host, choice: str | None = None, *, alias: Aliases = (), undefined: Names = ()
) -> Listing:
    """Describes the chosen kernels of a file. A damaged one does not hide the others."""
    listing = Listing(host.form, outline=host.outline())
    if listing.outline.caveat:
        listing.notes.append(f"{host.file.name}: note: {listing.outline.caveat}")
    if choice is not None or not listing.program_lines:
        require_kernels(host)
    errors: list[MosaicError] = []
    try:
        for stored in open_kernels(host, choice):
            try:
                kernel = as_kernel(_with_a_call_that_fits(deserialize(stored)), alias, undefined)
                entry = _describe_kernel(stored, kernel)
            except MosaicError as error:
                note = f"{stored.where}: note: that is kernel {stored.number}"
                errors.append(MosaicError(f"{error}\n{note}"))
                continue
            newest_known = backend_of_stored(stored).releases.all[-1].name if stored.version else ""
            listing.entries.append(entry)
            listing.notes += [f"{stored.where}: note: {text}" for text in kernel.call.caveats]
            listing.descriptions.append(_format_entry(entry, newest_known))
    except KernelErrors as unopened:
        errors.insert(0, unopened)
    if errors:
        listing.error = KernelErrors.of(errors)
    return listing


def _with_a_call_that_fits(kernel: Kernel) -> Kernel:
    """Drops a call that does not suit its kernel, with a caveat, as the kernel is still of use."""
    try:
        backend_of(kernel).signature(kernel)
    except MosaicError:
        caveat = "the call's operands are not the kernel's, so their roles are a guess"
        return replace(kernel, call=Call(caveats=(caveat,)))
    return kernel


def _describe_kernel(stored: StoredKernel, kernel: Kernel) -> KernelEntry:
    readers = readers_of(stored)
    signature = backend_of(kernel).signature(kernel)
    if unknown := sorted(kernel.call.mentioned_names - {op.name for op in signature.passed}):
        raise MosaicError.at(stored.where, f"the kernel has no operand {', '.join(unknown)}")
    entry = KernelEntry(
        number=stored.number,
        name=stored.name,
        position=stored.where,
        version=stored.version,
        oldest_jax=readers[0].name if readers else None,
        newest_jax=readers[-1].name if readers else None,
        grid=list(signature.grid),
        operands=[
            _describe_operand(operand, kernel.call)
            for operand in signature.operands
            if operand.role != Role.GRID_BOUND  # The grid shows these.
        ],
    )
    if settings := {name: kernel.config[name] for name in _SETTINGS if name in kernel.config}:
        entry["settings"] = settings
    return entry


def _describe_operand(operand: Operand, call: Call) -> OperandEntry:
    partners = {**call.aliases, **{input: output for output, input in call.aliases.items()}}
    return OperandEntry(
        role=operand.role.value,
        shape=list(operand.shape),
        type=str(operand.element_type),
        memory=operand.memory,
        name=operand.name,
        alias=partners.get(operand.name),
        undefined=operand.name in call.undefined | call.forced_undefined,
        placed_in=call.memory_spaces.get(operand.name),
    )


def _format_entry(entry: KernelEntry, newest_known: str) -> str:
    """Returns an entry's lines. `newest_known` names the newest release that we know of."""
    name = entry["name"] if entry["name"].isprintable() else ascii(entry["name"])
    lines = [
        f"{entry['number']}. {name}: {_format_readers(entry, newest_known)}",
        f"   grid      {' x '.join(_format_sizes(entry['grid'])) or 'none'}",
    ]
    if settings := entry.get("settings"):
        listed = ", ".join(f"{name}={value}" for name, value in settings.items())
        lines.append(printable(f"   settings  {listed}"))
    for operand in entry["operands"]:
        type = "x".join([*_format_sizes(operand["shape"]), operand["type"]])
        memory = f" in {operand['memory']}" if operand["memory"] else ""
        line = f"   {operand['role']:<9} {type}{memory}"
        if operand["alias"]:
            line += f", an alias of {operand['alias']}"
        if operand["undefined"]:
            line += ", undefined"
        lines.append(line)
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
