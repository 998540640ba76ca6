"""The `mosaic-run` command."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import click
import numpy as np

from mosaic_opt.api import npz
from mosaic_opt.api.checked_run import check_kernel, check_on_gpu, check_program
from mosaic_opt.api.comparison import Tolerance
from mosaic_opt.api.debugging import format_array
from mosaic_opt.api.kernels import as_kernel, load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Kind, MosaicWarning, Severity
from mosaic_opt.core.launch import MAX_STEPS, GridIndex, RunOptions
from mosaic_opt.core.text import printable
from mosaic_opt.sim.errors import format_shape
from mosaic_opt.tools.commands import (
    SETTINGS,
    Chip,
    Indices,
    alias_option,
    grid_option,
    kernel_option,
    run_command,
    save_args_option,
    undefined_option,
    version_option,
    warn,
)

_JSON_SCHEMA = 1
_SECONDS_BEFORE_A_PROGRESS_BAR = 1

_natural = click.IntRange(min=0)
_tolerance = click.FloatRange(min=0)


@click.command(context_settings=SETTINGS)
@click.argument("kernel_path", metavar="KERNEL")
@kernel_option
@click.option("--program", is_flag=True, help="Run a whole export or StableHLO module.")
@click.option("--platform", metavar="NAME", help="With --program: its platform, by default tpu.")
@alias_option
@undefined_option
@click.option(
    "--args", metavar="FILE", help="An .npz with in0, in1, ... and the first contents of out0, ..."
)
@click.option("-o", "--output", metavar="FILE", help="Write out0, out1, ... to this .npz.")
@click.option(
    "--random",
    "random_seed",
    metavar="SEED",
    type=_natural,
    help="Make up the operands that --args lacks.",
)
@save_args_option
@click.option("--expect", metavar="FILE", help="Compare with the outN or wantN of this .npz.")
@click.option("--compare", metavar="KERNEL", help="Run this kernel too, and compare the results.")
@click.option("--rtol", type=_tolerance, help="The relative tolerance of --expect and --compare.")
@click.option("--atol", type=_tolerance, help="Their absolute tolerance.")
@click.option("--print", "prints", is_flag=True, help="Print every element of the results.")
@click.option("--function", metavar="NAME", help="The function to run, if several are kernels.")
@click.option(
    "--poison/--no-poison",
    "track_poison",
    default=True,
    help="Track undefined bits, or fill them at random, which is faster.",
)
@click.option(
    "--seed", type=_natural, default=0, help="For the schedule, random ops and --no-poison."
)
@click.option(
    "--max-steps",
    type=_natural,
    default=MAX_STEPS,
    help="The most loop iterations in one grid step.",
)
@click.option(
    "--devices",
    metavar="N",
    type=click.IntRange(min=1),
    help="Run on N devices. Every operand then has a leading axis of N.",
)
@click.option("--target", type=Chip(), help="The chip, for its cores.")
@click.option(
    "--schedules",
    metavar="K",
    type=click.IntRange(min=1),
    default=1,
    help="Try K schedules, from --seed on.",
)
@click.option(
    "--races/--no-races",
    "check_races",
    default=True,
    help="Report data races, or let them give the values that they give.",
)
@click.option(
    "--entry-barrier/--no-entry-barrier",
    default=None,
    help="Whether the devices meet before the kernel. By default, its call says.",
)
@click.option("--trace", metavar="FILE", help="Write the events as JSON, for Perfetto.")
@click.option(
    "--allow",
    metavar="KIND[@FILE:LINE]",
    multiple=True,
    help=f"Make such findings warnings. The kinds are: {', '.join(Kind)}.",
)
@click.option("--keep-going", is_flag=True, help="Report every distinct finding, not the first.")
@click.option(
    "--chip-numerics",
    is_flag=True,
    help="Round the operands of matmuls to bf16 and flush subnormals, as the chip does.",
)
@click.option(
    "--blocks",
    metavar="X,Y,Z",
    multiple=True,
    help="On a GPU, run only these blocks and their clusters. Each number may be a range A:B.",
)
@click.option(
    "--strict-ordering",
    is_flag=True,
    help="On a GPU, also ask for the fences and waits that PTX wants and JAX leaves out.",
)
@grid_option
@click.option(
    "--watch",
    metavar="FILE:LINE",
    multiple=True,
    help="Print the values of this line of the source.",
)
@click.option(
    "--watch-step",
    "watch_steps",
    metavar="I,J",
    multiple=True,
    type=Indices(),
    help="A grid step or block to watch. The default is the first that runs the line.",
)
@click.option("--watch-save", metavar="FILE", help="Write the watched values to this .npz instead.")
@click.option(
    "--why", metavar="outK[I,J]", help="List the lines and the inputs that this element came from."
)
@click.option("--gpu", "on_gpu", is_flag=True, help="Run on this machine's GPU, with no checks.")
@click.option(
    "--compare-simulator",
    is_flag=True,
    help="With --gpu: simulate first, and compare the GPU's results with those.",
)
@click.option("--json", "as_json", is_flag=True, help="Write the findings to stdout as JSON.")
@version_option
def command(
    *,
    kernel_path: str,
    kernel_name: str | None,
    program: bool,
    platform: str | None,
    alias: tuple[str, ...],
    undefined: tuple[str, ...],
    args: str | None,
    output: str | None,
    random_seed: int | None,
    save_args: str | None,
    expect: str | None,
    compare: str | None,
    rtol: float | None,
    atol: float | None,
    prints: bool,
    watch: tuple[str, ...],
    watch_steps: tuple[GridIndex, ...],
    watch_save: str | None,
    why: str | None,
    on_gpu: bool,
    compare_simulator: bool,
    as_json: bool,
    **run_options: Any,
) -> None:
    """Simulate a kernel on the CPU, and report races, deadlocks and undefined data.

    KERNEL is a file in any form that mosaic-translate reads, lowered or not; - is stdin.
    """
    if prints and as_json:
        raise click.UsageError("Give --print or --json, not both; -o saves the results.")
    if platform and not program:
        raise click.UsageError("--platform is for --program.")
    for_one_kernel = [run_options[name] for name in ("function", "devices", "trace", "blocks")]
    if program and any([kernel_name, alias, undefined, *for_one_kernel]):
        flags = "--kernel, --alias, --undefined, --function, --devices, --trace and --blocks"
        raise click.UsageError(f"{flags} are for one kernel, and not for --program.")
    if compare_simulator and (compare or not on_gpu):
        raise click.UsageError("--compare-simulator needs --gpu, and takes the place of --compare.")
    if on_gpu and (program or any(run_options[name] for name in ("function", "devices", "blocks"))):
        raise click.UsageError("--gpu runs one whole kernel: no --program, --devices or --blocks.")
    if (watch or why) and (program or on_gpu):
        raise click.UsageError("--watch and --why are for one simulated kernel.")
    if (watch_steps or watch_save) and not watch:
        raise click.UsageError("--watch-step and --watch-save are for --watch.")
    compares = bool(expect or compare or compare_simulator)
    if (rtol is not None or atol is not None) and not compares:
        warn("mosaic-run: warning: --rtol and --atol do nothing without --expect or --compare")
    with _Outcome(as_json) as outcome:
        progress = _show_progress if sys.stderr.isatty() else None
        options = RunOptions(log=outcome.log, warn=outcome.warn, progress=progress, **run_options)
        checks = {
            "given": npz.open_operands(args) if args else None,
            "random_seed": random_seed,
            "expected": npz.Archive(expect) if expect else None,
            "tolerance": Tolerance.stated(rtol=rtol, atol=atol),
        }
        if program:
            job = check_program(kernel_path, compare, platform, options, **checks)
        else:
            kernel = as_kernel(load(kernel_path, name=kernel_name), alias, undefined)
            other = load(compare, name=kernel_name) if compare else None
            if on_gpu:
                job = check_on_gpu(kernel, other, options, simulates=compare_simulator, **checks)
            else:
                job = check_kernel(kernel, other, options, **checks)
        if save_args:  # Before the run, since a failed one is what users want to repeat.
            npz.save(save_args, job.operands)
        if watch:  # Before the run too, since it shows what has led to a fault.
            watched = job.debuggers()[0].watch(watch, watch_steps)
            for note in watched.notes:
                outcome.warn(MosaicWarning.at("--watch", note, "warning"))
            if watch_save:
                npz.save(watch_save, watched.as_arrays())
            for text in () if watch_save else watched.as_text(whole=prints):
                outcome.log(text)
        outcome.results = job.results
        if why:
            outcome.log(job.debuggers()[0].why(why, job.results))
        if prints or not (output or compares or as_json or watch or why):
            for name, array in job.results.items():
                click.echo(_format_result(name, array, whole=prints))
        problems = [f"{expect}: error: {problem}" for problem in job.unexpected_results()]
        where = compare or "--compare-simulator"
        changes = [f"{where}: error: {problem}" for problem in job.differences_from_other()]
        if problems or changes:
            notes = job.explain_mismatch(with_other=bool(changes))
            raise MosaicError("\n".join([*problems, *changes, *notes]))
        if output:
            npz.save(output, job.results)


class _Outcome:
    """Shows what a run prints and warns of. With `--json`, that waits for the end of its block."""

    def __init__(self, as_json: bool) -> None:
        self.results: Mapping[str, np.ndarray] = {}
        self._as_json = as_json
        self._printed: list[str] = []
        self._warnings: list[MosaicWarning] = []

    def log(self, text: str) -> None:
        if self._as_json:
            self._printed.append(text)
        else:
            click.echo(printable(text))

    def warn(self, warning: MosaicWarning) -> None:
        self._warnings.append(warning)
        warn(warning)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        if not self._as_json or (error and not isinstance(error, MosaicError)):
            return
        findings = [warning.finding for warning in self._warnings if warning.finding]
        if isinstance(error, MosaicError):
            findings += [found for found in error.findings if found.severity == Severity.ERROR]
        report = {
            "schema": _JSON_SCHEMA,
            "findings": [finding.to_json() for finding in findings],
            "notes": [str(warning) for warning in self._warnings if not warning.finding],
            "printed": self._printed,
            "results": {
                name: {"shape": array.shape, "type": array.dtype.name}
                for name, array in self.results.items()
            },
            "error": str(error) if error else None,
        }
        click.echo(json.dumps(report, indent=2))


def _format_result(name: str, array: np.ndarray, whole: bool) -> str:
    return f"{name}: {format_shape(array.shape)} {array.dtype}\n{format_array(array, whole=whole)}"


def _show_progress(steps: Iterable[GridIndex], count: int) -> Iterator[GridIndex]:
    """Passes the steps on, and shows a bar once the grid has proved to be long."""
    remaining, start = iter(steps), time.monotonic()
    for done, step in enumerate(remaining, 1):
        yield step
        if time.monotonic() - start > _SECONDS_BEFORE_A_PROGRESS_BAR and done < count:
            with click.progressbar(remaining, count, "Grid", show_pos=True, file=sys.stderr) as bar:
                bar.update(done)
                yield from bar
            return


def main() -> int:
    return run_command(command, "mosaic-run")
