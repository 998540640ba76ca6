"""The `mosaic-run` command."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import click
import numpy as np

from mosaic_opt.api import npz
from mosaic_opt.api.backends import TARGET_NAMES
from mosaic_opt.api.comparison import changes, differences, rounding_of
from mosaic_opt.api.execution import random_operands, run
from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.launch import MAX_STEPS
from mosaic_opt.sim.errors import spell_shape
from mosaic_opt.tools.commands import SETTINGS, kernel_option, run_command

T = TypeVar("T")
_QUIET_SECONDS = 1
_natural, _tolerance = click.IntRange(min=0), click.FloatRange(min=0)


@click.command(context_settings=SETTINGS)
@click.argument("kernel_path", metavar="KERNEL")
@kernel_option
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
@click.option(
    "--save-args", metavar="FILE", help="Write the operands, made-up ones too, to this .npz."
)
@click.option("--expect", metavar="FILE", help="Compare with the outN or wantN of this .npz.")
@click.option("--compare", metavar="KERNEL", help="Run this kernel too, and compare the results.")
@click.option("--rtol", type=_tolerance, help="The relative tolerance of --expect and --compare.")
@click.option("--atol", type=_tolerance, help="Their absolute tolerance.")
@click.option("--print", "prints", is_flag=True, help="Print every element of the results.")
@click.option("--function", metavar="NAME", help="The function to run, if several are kernels.")
@click.option(
    "--poison/--no-poison",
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
@click.option("--target", type=click.Choice(TARGET_NAMES), help="The chip, for its cores.")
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
def command(
    kernel_path: str,
    kernel_name: str | None,
    args: str | None,
    output: str | None,
    random_seed: int | None,
    save_args: str | None,
    expect: str | None,
    compare: str | None,
    rtol: float | None,
    atol: float | None,
    prints: bool,
    poison: bool,
    trace: str | None,
    **options: Any,
) -> None:
    """Simulate a Mosaic kernel on the CPU, and report races, deadlocks and undefined data.

    KERNEL is a file in any form that mosaic-translate reads, lowered or not; - is stdin.
    """
    kernel = load(kernel_path, name=kernel_name)
    other = load(compare, name=kernel_name) if compare else None
    operands: Mapping[str, np.ndarray] = npz.Archive(args) if args else {}
    expected = npz.Archive(expect) if expect else None
    if random_seed is not None or (compare and not args):
        where = {key: options[key] for key in ("function", "devices")}
        operands = random_operands(kernel, random_seed or 0, operands, **where)
    if save_args:  # Before the run, since a failed one is what users want to repeat.
        npz.save(save_args, operands)
    options |= {"track_poison": poison, "progress": _progress if sys.stderr.isatty() else None}
    results = run(kernel, operands, log=click.echo, trace=trace, **options)
    if prints or not (output or expect or compare):
        for name, array in results.items():
            click.echo(_spell(name, array, whole=prints))
    problems = []
    if expected is not None:
        found = differences(results, expected, rtol or 0, atol or 0)
        problems += [f"{expect}: error: {each}" for each in found]
    if other is not None:
        theirs = run(other, operands, log=lambda text: None, **options)
        found = changes(theirs, results, rounding_of(kernel), rtol, atol)
        problems += [f"{compare}: error: {each}" for each in found]
    if problems:
        raise MosaicError("\n".join(problems))
    if output:
        npz.save(output, results)


def _spell(name: str, array: np.ndarray, whole: bool) -> str:
    width, threshold = (sys.maxsize, sys.maxsize) if whole else (100, 64)
    text = np.array2string(
        array, width, separator=", ", formatter={"all": str}, threshold=threshold
    )
    return f"{name}: {spell_shape(array.shape)} {array.dtype}\n{text}"


def _progress(steps: Iterable[T], count: int) -> Iterator[T]:
    """Shows a bar once the grid has proved to be long."""
    remaining, start = iter(steps), time.monotonic()
    for done, step in enumerate(remaining, 1):
        yield step
        if time.monotonic() - start > _QUIET_SECONDS and done < count:
            with click.progressbar(remaining, count, "Grid", show_pos=True, file=sys.stderr) as bar:
                bar.update(done)
                yield from bar
            return


def main() -> int:
    return run_command(command, "mosaic-run")
