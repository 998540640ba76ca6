"""The `mosaic-translate` command."""

from pathlib import Path
from typing import Literal, get_args

import click

from mosaic_opt.api.backends import WIRE_FORMATS
from mosaic_opt.api.extraction import extract_kernels, write_inside_folder
from mosaic_opt.api.kernels import open_bytes, open_file
from mosaic_opt.api.listing import Listing, list_kernels
from mosaic_opt.api.overrides import write_overrides
from mosaic_opt.api.program_edits import ProgramEdit, parse_sizes
from mosaic_opt.api.retargeting import find_release
from mosaic_opt.api.translation import OutputForm, Translation
from mosaic_opt.core.code import CodeForm
from mosaic_opt.core.registry import load_passes
from mosaic_opt.core.text import printable
from mosaic_opt.serde.hosts.recognition import require_kernels
from mosaic_opt.serde.hosts.stored_kernel import select_kernel
from mosaic_opt.tools.commands import (
    SETTINGS,
    ChipOrArchitecture,
    alias_option,
    kernel_option,
    output_option,
    pass_files_option,
    run_command,
    undefined_option,
    version_option,
    warn,
    write,
)


def _check_release(name: str) -> str:
    """Returns the value of `--for-jax`. Raises `ValueError`, which click reports, for a bad one."""
    find_release(name)
    return name


@click.command(context_settings=SETTINGS)
@click.argument("path", metavar="FILE")
@kernel_option
@alias_option
@undefined_option
@click.option("--list", "lists", is_flag=True, help="Describe each kernel.")
@click.option("--json", "as_json", is_flag=True, help="With --list: as JSON.")
@click.option("--extract", metavar="FOLDER", help="Write each kernel to a file of its own there.")
@click.option(
    "--emit",
    type=click.Choice([*get_args(OutputForm), "launcher"]),
    help="Write one kernel alone, in this form. For --extract, the default is text.",
)
@click.option(
    "--triton-overrides",
    "overrides",
    metavar="FOLDER",
    help="Optimize a folder of Triton's dumps into this one, for TRITON_OVERRIDE_DIR.",
)
@output_option
@click.option("-i", "--in-place", is_flag=True, help="Write to the file that was read.")
@click.option(
    "--for-jax",
    metavar="RELEASE",
    type=_check_release,
    help="Write what this release of JAX reads.",
)
@click.option(
    "--target-version",
    metavar="N",
    type=click.IntRange(1, max(wire.latest_version for wire in WIRE_FORMATS)),
    help="Write what a reader of this wire version reads.",
)
@click.option("--pass-pipeline", metavar="PASSES", help="Run these passes on each kernel.")
@pass_files_option
@click.option("--strip-locations", is_flag=True, help="Remove the kernels' source locations.")
@click.option(
    "--compile",
    "target",
    type=ChipOrArchitecture(),
    help="Put our lowering for this TPU in each kernel's place, or compile for this GPU.",
)
@click.option("--kernel-name", "entry_name", metavar="NAME", help="Name the kernel so in its PTX.")
@click.option("--platform", metavar="NAME", help="Keep only this platform of a program's.")
@click.option("--sizes", metavar="b=64,k=8", help="Fix a program's symbolic sizes.")
@click.option(
    "--propagate-memory-kinds",
    is_flag=True,
    help="Give a result that ends in a device_put the memory kind of that.",
)
@version_option
def command(
    path: str,
    kernel_name: str | None,
    alias: tuple[str, ...],
    undefined: tuple[str, ...],
    lists: bool,
    as_json: bool,
    extract: str | None,
    emit: OutputForm | Literal["launcher"] | None,
    overrides: str | None,
    output: str | None,
    in_place: bool,
    for_jax: str | None,
    target_version: int | None,
    pass_pipeline: str | None,
    pass_files: tuple[str, ...],
    strip_locations: bool,
    target: str | None,
    entry_name: str | None,
    platform: str | None,
    sizes: str | None,
    propagate_memory_kinds: bool,
) -> None:
    """List, extract or rewrite the kernels in a file.

    FILE is a kernel, a JAX program, a dump or a log, in any form; - is stdin. The output has the
    same form. Only the kernels change, but for the last three options.
    """
    translation = Translation(
        pipeline=pass_pipeline,
        compile_for=target,
        entry_name=entry_name,
        alias=alias,
        strip_locations=strip_locations,
        for_jax=for_jax,
        version=target_version,
        warn=warn,
    )
    edit = ProgramEdit(
        platform=platform,
        sizes=None if sizes is None else parse_sizes(sizes),
        propagates_memory_kinds=propagate_memory_kinds,
    )
    if for_jax and target_version:
        raise click.UsageError("Give --for-jax or --target-version, not both.")
    if len([place for place in (extract, output, in_place) if place]) > 1:
        raise click.UsageError("Give one of --extract, -o and -i.")
    if in_place and path == "-":
        raise click.UsageError("There is no file to rewrite in place.")
    if lists and (translation.changes or extract or emit or in_place):
        raise click.UsageError("--list changes nothing.")
    if as_json and not lists:
        raise click.UsageError("--json is for --list; --emit=json writes a backend_config.")
    if not lists and (undefined or (alias and emit != "launcher")):
        raise click.UsageError(
            "--alias and --undefined are for --list; they change no kernel. "
            "A launcher takes --alias."
        )
    if emit in get_args(CodeForm) and (not target or translation.retargets or in_place):
        raise click.UsageError(f"--emit={emit} needs --compile, and no -i or version to write.")
    if entry_name is not None and emit not in get_args(CodeForm):
        raise click.UsageError("--kernel-name is for --emit=ptx, cubin or launcher.")
    if emit == "launcher" and output in (None, "-"):
        raise click.UsageError("A launcher is a folder; give -o FOLDER.")
    if in_place:
        output = path

    for file in pass_files:
        load_passes(file)
    if overrides:
        others = kernel_name, lists, extract, emit, output, target, strip_locations, edit.changes
        if any(others) or translation.retargets:
            raise click.UsageError("--triton-overrides takes no other flag but those for passes.")
        for line in write_overrides(path, overrides, pass_pipeline or "triton-optimize", warn):
            click.echo(printable(line))
        return
    host = open_file(path, may_have_none=True)
    if edit.changes:
        edited = edit.rewrite(host)
        if not (lists or extract or emit or translation.changes or kernel_name):
            write(edited, output)
            return
        host = open_bytes(edited, host.file.name, may_have_none=True)
    if not lists:
        require_kernels(host)
    if lists:
        _show_listing(
            list_kernels(host, kernel_name, alias=alias, undefined=undefined), as_json, output
        )
    elif emit == "launcher":
        files = translation.generate_code(select_kernel(host, kernel_name), emit)
        for name, data in files.items():
            write_inside_folder(Path(output or "", name), data)
    elif extract:
        extract_kernels(
            host,
            Path(extract),
            choice=kernel_name,
            translation=translation,
            form=emit or "text",
            on_written=click.echo,
        )
    elif emit:
        write(translation.emit(select_kernel(host, kernel_name), emit), output)
    else:
        write(translation.rewrite(host, kernel_name), output)


def _show_listing(listing: Listing, as_json: bool, output: str | None) -> None:
    """Writes a listing, and then raises its error. One with an error replaces no file."""
    if (listing.entries or listing.program_lines) and not (listing.error and output):
        text = listing.as_json() if as_json else listing.as_text()
        write(f"{text}\n".encode(errors="replace"), output)
    for note in listing.notes:
        warn(note)
    if listing.error:
        raise listing.error


def main() -> int:
    return run_command(command, "mosaic-translate")
