"""The `mosaic-explain` command."""

import json
import sys

import click

from mosaic_opt.api.explanation import explain
from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.reports.tpu.memory import CANNOT_FIT
from mosaic_opt.tools.commands import SETTINGS, kernel_option, output_option, run_command, write

_WIDTH_OF_A_FILE = 160


@click.command(context_settings=SETTINGS)
@click.argument("path", metavar="FILE")
@kernel_option
@click.option(
    "--target", type=click.Choice(list(TARGETS)), help="The chip. With none, all side by side."
)
@click.option("--memory-only", is_flag=True, help="Only the buffers, with no estimate of spills.")
@click.option(
    "--check", is_flag=True, help="Exit with 1 if the kernel cannot fit on a chip that is shown."
)
@click.option(
    "--vmem-limit",
    metavar="BYTES",
    type=click.IntRange(min=1),
    help="The kernel's vmem_limit_bytes, if FILE lacks it.",
)
@click.option(
    "--args",
    metavar="FILE",
    help="An .npz as for mosaic-run: the arrays' shapes, and prefetched values.",
)
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--html", "as_html", is_flag=True, help="Write one self-contained page.")
@output_option
def command(
    path: str,
    kernel_name: str | None,
    target: str | None,
    memory_only: bool,
    check: bool,
    vmem_limit: int | None,
    args: str | None,
    as_json: bool,
    as_html: bool,
    output: str | None,
) -> None:
    """Say whether a kernel fits in memory, what each line costs, and what to change.

    FILE is in any form that mosaic-translate reads; - is stdin. To draw a layout, see
    `mosaic-explain layout --help`.
    """
    if as_json and as_html:
        raise click.UsageError("Give --json or --html, not both.")
    kernel, operands = load(path, name=kernel_name), None
    if args:
        from mosaic_opt.api.npz import Archive

        operands = Archive(args)
    result = explain(
        kernel, target, memory_only=memory_only, vmem_limit=vmem_limit, operands=operands
    )
    if as_json:
        write(f"{json.dumps(result, indent=2)}\n".encode(), output)
    elif as_html:
        from mosaic_opt.reports import page

        write(page.rendered(result).encode(errors="replace"), output)
    else:
        _print(result, output)
    problems = [*dict.fromkeys(each["refusal"] for each in result["targets"] if each["refusal"])]
    if check and (
        chips := [
            each["target"] for each in result["targets"] if each["memory"]["verdict"] == CANNOT_FIT
        ]
    ):
        problems.append(f"{kernel.source_name}: error: the kernel cannot fit on {', '.join(chips)}")
    if problems:
        raise MosaicError("\n".join(problems))


def _print(result: dict[str, object], output: str | None) -> None:
    from rich.console import Console

    from mosaic_opt.reports import terminal

    is_shown = not output and sys.stdout.isatty()
    console = Console() if is_shown else Console(width=_WIDTH_OF_A_FILE, color_system=None)
    with console.capture() as captured:
        for each in terminal.rendered(result):
            console.print(each, soft_wrap=not is_shown and not hasattr(each, "columns"))
    lines = (f"{line.rstrip()}\n" for line in captured.get().splitlines())
    write("".join(lines).encode(errors="replace"), output)


@click.command(context_settings=SETTINGS)
@click.argument("layout")
@click.argument("shape")
@click.option("--svg", "as_svg", is_flag=True, help="Write SVG.")
@click.option(
    "--most", metavar="N", type=click.IntRange(2, 1024), default=8, help="The most vregs to draw."
)
@output_option
def layout_command(layout: str, shape: str, as_svg: bool, most: int, output: str | None) -> None:
    """Draw where the elements of a #tpu.vpad or #tpu.tiled layout sit.

    For example: mosaic-explain layout '32,{3,*},(8,128)' 10x200
    """
    from mosaic_opt.reports import pictures

    picture = pictures.parsed(layout, shape, most)
    text = pictures.as_svg(picture) if as_svg else "\n".join(pictures.as_text(picture))
    write(f"{text}\n".encode(), output)


def main() -> int:
    if sys.argv[1:2] == ["layout"]:
        return run_command(layout_command, "mosaic-explain layout", sys.argv[2:])
    return run_command(command, "mosaic-explain")
