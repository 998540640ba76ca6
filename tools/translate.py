"""The `mosaic-translate` command."""

import json
import re
from pathlib import Path
from typing import get_args

import click

from mosaic_opt.api import listing
from mosaic_opt.api.translation import Form, Translation
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.core.registry import load_passes
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.serde.framework.releases import Release, release_named, releases
from mosaic_opt.serde.hosts.held import joined, opened, the_one
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.recognition import recognize
from mosaic_opt.serde.tpu.versions import LATEST_VERSION
from mosaic_opt.tools.commands import SETTINGS, kernel_option, output_option, run_command, write

_SUFFIXES = {"text": ".mlir", "bytecode": ".mlirbc", "base64": ".b64", "json": ".json"}


@click.command(context_settings=SETTINGS)
@click.argument("path", metavar="FILE")
@kernel_option
@click.option("--list", "lists", is_flag=True, help="Describe each kernel.")
@click.option("--json", "as_json", is_flag=True, help="With --list: as JSON.")
@click.option("--extract", metavar="FOLDER", help="Write each kernel to a file of its own there.")
@click.option(
    "--emit",
    type=click.Choice(get_args(Form)),
    help="Write one kernel alone, in this form. For --extract, the default is text.",
)
@output_option
@click.option("-i", "--in-place", is_flag=True, help="Write to the file that was read.")
@click.option(
    "--for-jax", metavar="RELEASE", type=release_named, help="Write what this release of JAX reads."
)
@click.option(
    "--target-version",
    metavar="N",
    type=click.IntRange(1, LATEST_VERSION),
    help="Write what a reader of this wire version reads.",
)
@click.option("--pass-pipeline", metavar="PASSES", help="Run these passes on each kernel.")
@click.option(
    "--load-python-passes",
    "pass_files",
    metavar="FILE.py",
    multiple=True,
    help="Run a file that registers passes.",
)
@click.option("--strip-locations", is_flag=True, help="Remove the kernels' source locations.")
@click.option(
    "--compile",
    "target",
    type=click.Choice(list(TARGETS)),
    help="Put our lowering for this chip in each kernel's place.",
)
def command(
    path: str,
    kernel_name: str | None,
    lists: bool,
    as_json: bool,
    extract: str | None,
    emit: Form | None,
    output: str | None,
    in_place: bool,
    for_jax: Release | None,
    target_version: int | None,
    pass_pipeline: str | None,
    pass_files: tuple[str, ...],
    strip_locations: bool,
    target: str | None,
) -> None:
    """List, extract or rewrite the Mosaic kernels in a file.

    FILE is a kernel, a JAX program, a dump or a log, in any form; - is stdin. The output has the
    same form, and only the kernels change.
    """
    translation = Translation(
        pass_pipeline,
        target,
        strip_locations,
        for_jax,
        target_version,
        lambda text: click.echo(text, err=True),
    )
    for conflicts, message in (
        (for_jax and target_version, "Give --for-jax or --target-version, not both."),
        (sum(map(bool, (extract, output, in_place))) > 1, "Give one of --extract, -o and -i."),
        (in_place and path == "-", "There is no file to rewrite in place."),
        (lists and (translation.changes or extract or emit or in_place), "--list changes nothing."),
        (as_json and not lists, "--json is for --list; --emit=json writes a backend_config."),
    ):
        if conflicts:
            raise click.UsageError(message)
    for file in pass_files:
        load_passes(file)
    name = display_name(path)
    host, output = recognize(read_input(path), name), path if in_place else output

    errors: list[MosaicError] = []
    if lists:
        _list(host, kernel_name, as_json, output)
    elif emit and not extract:
        write(translation.written(the_one(host, kernel_name, name), emit), output)
    elif extract:
        form = emit or "text"
        kernels = opened(host, kernel_name, errors)
        files = [(each.name, each.number, translation.written(each, form)) for each in kernels]
        _extract(files, Path(extract), _SUFFIXES[form])
    else:
        new = {
            held.number - 1: translation.in_place(held)
            for held in opened(host, kernel_name, errors)
        }
        if not errors:
            translation.check_program(host, name)
            write(host.rewritten({n: each for n, each in new.items() if each}), output)
    if errors:
        raise joined(errors)


def _list(host: Host, choice: str | None, as_json: bool, output: str | None) -> None:
    """A damaged kernel does not hide the others."""
    errors: list[MosaicError] = []
    entries, unreadable = [], []
    for held in opened(host, choice, errors):
        try:
            entries.append(listing.described(held))
        except MosaicError as error:
            unreadable.append(
                MosaicError(f"{error}\n{held.where}: note: that is kernel {held.number}")
            )
    errors += unreadable
    if as_json:
        text = json.dumps({"form": host.form, "kernels": entries}, indent=2)
    else:
        text = "\n".join(listing.spelled(each, releases()[-1].name) for each in entries)
    if entries and not (errors and output):
        write(f"{text}\n".encode(errors="replace"), output)
    if errors:
        raise joined(errors)


def _extract(files: list[tuple[str, int, bytes]], folder: Path, suffix: str) -> None:
    taken: set[str] = set()
    for name, number, data in files:
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100].lstrip("-") or "kernel"
        stem += f".{number}" * (stem.lower() in taken)
        taken.add(stem.lower())
        path = folder / f"{stem}{suffix}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():  # It could lead out of the folder.
                path.unlink()
        except OSError as error:
            raise MosaicError.at(str(folder), f"cannot write there: {error.strerror}") from None
        write(data, str(path))
        click.echo(path)


def main() -> int:
    return run_command(command, "mosaic-translate")
