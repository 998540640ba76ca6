"""The `mosaic-reduce` command."""

import signal
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mosaic_opt.api import npz
from mosaic_opt.api.comparison import Tolerance
from mosaic_opt.api.execution import launch
from mosaic_opt.api.kernels import as_kernel, load
from mosaic_opt.api.reduction import (
    CommandTest,
    FindingTest,
    MiscompileTest,
    Test,
    in_kernels_types,
    text_of,
)
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Kind
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import MAX_STEPS, RunOptions
from mosaic_opt.core.registry import load_passes
from mosaic_opt.passes.reduce.search import Reducer, count_ops
from mosaic_opt.tools.commands import (
    SETTINGS,
    Chip,
    alias_option,
    grid_option,
    kernel_option,
    pass_files_option,
    run_command,
    save_args_option,
    undefined_option,
    version_option,
    warn,
    write,
)

_SECONDS_BETWEEN_LINES = 2


@click.command(context_settings=SETTINGS)
@click.argument("path", metavar="KERNEL")
@kernel_option
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write the result.")
@click.option("--test", metavar="COMMAND", help="Keep it failing. It gets a file for {}, or last.")
@click.option(
    "--finding",
    type=click.Choice([kind.value for kind in Kind]),
    help="Keep the simulator finding this.",
)
@click.option("--miscompile", metavar="PASSES", help="Keep these passes changing a result.")
@pass_files_option
@click.option("--args", metavar="FILE", help="An .npz of operands. The rest are made up.")
@click.option(
    "--random",
    "seed",
    metavar="SEED",
    type=click.IntRange(min=0),
    default=0,
    help="For those made up.",
)
@save_args_option
@click.option("--rtol", type=click.FloatRange(min=0), help="As for mosaic-run --compare.")
@click.option("--atol", type=click.FloatRange(min=0), help="As for mosaic-run --compare.")
@alias_option
@undefined_option
@grid_option
@click.option("--devices", metavar="N", type=click.IntRange(min=1), help="As for mosaic-run.")
@click.option("--target", type=Chip(), help="As for mosaic-run.")
@click.option("--allow", metavar="KIND", multiple=True, help="As for mosaic-run.")
@click.option(
    "--max-steps", type=click.IntRange(min=0), default=MAX_STEPS, help="As for mosaic-run."
)
@version_option
def command(
    *,
    path: str,
    kernel_name: str | None,
    output: str,
    test: str | None,
    finding: str | None,
    miscompile: str | None,
    pass_files: tuple[str, ...],
    args: str | None,
    seed: int,
    save_args: str | None,
    rtol: float | None,
    atol: float | None,
    alias: tuple[str, ...],
    undefined: tuple[str, ...],
    **run_options: Any,
) -> None:
    """Shrink a kernel while it still fails in the same way.

    KERNEL is in any form that mosaic-translate reads. The result is deserialized text. Ctrl-C keeps
    the best so far.
    """
    if [test, finding, miscompile].count(None) != 2:
        raise click.UsageError("Give one of --test, --finding and --miscompile.")
    if test is not None and (args or save_args):
        raise click.UsageError("With --test, the command gives the operands itself.")
    for file in pass_files:
        load_passes(file)
    kernel = as_kernel(load(path, name=kernel_name), alias, undefined)
    if test is not None:
        with tempfile.TemporaryDirectory() as folder:
            _reduce(kernel, CommandTest(test, Path(folder, "kernel.mlir")), output)
        return
    options = RunOptions(log=lambda text: None, warn=lambda warning: None, **run_options)
    operands = launch(kernel, options).random_operands(
        npz.open_operands(args) if args else {}, seed
    )
    if save_args:
        npz.save(save_args, operands)
    operands = dict(in_kernels_types(kernel, operands))
    if miscompile is None:
        _reduce(kernel, FindingTest(Kind(finding or ""), operands, options), output)
        return
    comparison = MiscompileTest(
        miscompile, operands, options, Tolerance.stated(rtol=rtol, atol=atol)
    )
    _reduce(kernel, comparison, output)


def _reduce(kernel: Kernel, test: Test, output: str) -> None:
    failure, start = test(kernel), time.monotonic()
    if failure is None:
        if isinstance(test, MiscompileTest):
            test.explain_refusal(kernel)
        raise MosaicError.at(
            kernel.source_name, "it does not fail in that way, so there is nothing to keep"
        )
    first_count, shown_at = count_ops(kernel.module), start
    warn(f"{first_count:,} ops; keeping: {failure}")

    def describe(reducer: Reducer) -> str:
        left = f"{count_ops(reducer.best):,} of {first_count:,} ops"
        return f"{left} after {reducer.tries:,} tries, in {time.monotonic() - start:.0f} s"

    def show_progress(reducer: Reducer) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES:
            warn(describe(reducer))
            shown_at = time.monotonic()

    reducer = Reducer(
        kernel.module, lambda module: test(replace(kernel, module=module)) == failure, show_progress
    )
    write(text_of(kernel), output)  # A path that cannot be written shows now, and not at the end.
    try:
        reducer.run()
    finally:
        write(text_of(replace(kernel, module=reducer.best)), output)
        warn(f"{output} has {describe(reducer)}")


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It keeps the best, as Ctrl-C does.
    return run_command(command, "mosaic-reduce")
