"""The `mosaic-explain` command.

Each form of output imports its own library when it is chosen: rich, Jinja2 or numpy.
"""

import json
import sys
from typing import Any

import click

from mosaic_opt.api.explanation import compare_reports, draw_layout, make_report
from mosaic_opt.api.kernels import as_kernel, load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.report import ExplainOptions
from mosaic_opt.tools.commands import (
    SETTINGS,
    Chip,
    alias_option,
    grid_option,
    kernel_option,
    output_option,
    run_command,
    undefined_option,
    version_option,
    warn,
    write,
)


class GroupWithDefault(click.Group):
    """A group that acts as its default command unless the first argument names another.

    The default has no name that could hide a file's, and `--help` lists its flags.
    """

    def __init__(self, default: click.Command, commands: list[click.Command]) -> None:
        super().__init__(commands=commands)
        self._default = default

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        if args and args[0] in self.commands:
            return super().make_context(info_name, args, parent, **extra)
        return self._default.make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx) if ctx.command is self else self._default.invoke(ctx)


@click.command(context_settings=SETTINGS)
@click.argument("path", metavar="FILE")
@kernel_option
@alias_option
@undefined_option
@click.option("--target", type=Chip(), help="The chip. With none, the main ones side by side.")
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
    "args_path",
    metavar="FILE",
    help="An .npz as for mosaic-run: the arrays' shapes, and prefetched values.",
)
@click.option("--profile", is_flag=True, help="Simulate it, and count what really runs.")
@click.option("--devices", metavar="N", type=click.IntRange(min=1), help="As for mosaic-run.")
@grid_option
@click.option("--compare", metavar="FILE", help="Set this kernel beside it.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--html", "as_html", is_flag=True, help="Write one self-contained page.")
@click.option(
    "--source/--no-source",
    "with_source",
    default=True,
    help="Show the text of source lines, or leave it out of a report to be shared.",
)
@output_option
@version_option
def explain_command(
    *,
    path: str,
    kernel_name: str | None,
    alias: tuple[str, ...],
    undefined: tuple[str, ...],
    target: str | None,
    memory_only: bool,
    check: bool,
    vmem_limit: int | None,
    args_path: str | None,
    profile: bool,
    devices: int | None,
    grid: tuple[int, ...],
    compare: str | None,
    as_json: bool,
    as_html: bool,
    with_source: bool,
    output: str | None,
) -> None:
    """Say whether a kernel fits in memory, what each line costs, and what to change.

    FILE is in any form that mosaic-translate reads; - is stdin. To draw a layout, see
    `mosaic-explain layout --help`. A file of that name goes after `--`.
    """
    if as_json and as_html:
        raise click.UsageError("Give --json or --html, not both.")
    if (devices or grid) and not profile:
        raise click.UsageError("--devices and --grid are for --profile.")
    kernel, operands = as_kernel(load(path, name=kernel_name), alias, undefined), None
    if args_path:
        from mosaic_opt.api.npz import open_operands

        operands = open_operands(args_path)
    options = ExplainOptions(
        target=target,
        memory_only=memory_only,
        vmem_limit=vmem_limit,
        operands=operands,
        with_source=with_source,
        profile=RunOptions(devices=devices, grid=grid, warn=warn) if profile else None,
    )
    report = make_report(kernel, options)
    if compare:
        other = as_kernel(load(compare, name=kernel_name), alias, undefined)
        files = kernel.source_name, other.source_name
        report = compare_reports(report, make_report(other, options), files)
    for caveat in kernel.call.caveats:
        warn(f"{kernel.source_name}: note: {caveat}")

    if as_json:
        text = f"{json.dumps(report.json, indent=2)}\n"
    elif as_html:
        from mosaic_opt.reports import page

        text = page.render(report)
    else:
        from mosaic_opt.reports import terminal

        text = terminal.render(report, for_terminal=not output and sys.stdout.isatty())
    write(text.encode(errors="replace"), output)

    errors = list(report.refusals)
    if check and report.overfull_targets:
        chips = ", ".join(report.overfull_targets)
        errors.append(f"{kernel.source_name}: error: the kernel cannot fit on {chips}")
    if errors:
        raise MosaicError("\n".join(errors))


@click.command("layout", context_settings=SETTINGS)
@click.argument("layout")
@click.argument("shape")
@click.option("--svg", "as_svg", is_flag=True, help="Write SVG.")
@click.option(
    "--most",
    "max_panels",
    metavar="N",
    type=click.IntRange(2, 1024),
    default=8,
    help="The most vregs, or warps, to draw.",
)
@output_option
def layout_command(
    *, layout: str, shape: str, as_svg: bool, max_panels: int, output: str | None
) -> None:
    """Draw where the elements of a #tpu.vpad, #tpu.tiled, #mosaic_gpu or #ttg layout sit.

    For example: mosaic-explain layout '32,{3,*},(8,128)' 10x200

    For a GPU's tensor memory, SHAPE is a type: 'memref<128x64xf32, #mosaic_gpu.tmem>'.
    """
    from mosaic_opt.reports import pictures

    picture = draw_layout(layout, shape, max_panels)
    text = pictures.render_svg(picture) if as_svg else pictures.render_text(picture)
    write(f"{text}\n".encode(), output)


def main() -> int:
    return run_command(GroupWithDefault(explain_command, [layout_command]), "mosaic-explain")
