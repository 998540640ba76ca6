"""The `mosaic-run` command."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import click
import numpy as np

from mosaic_opt.api import npz
from mosaic_opt.api.comparison import differences
from mosaic_opt.api.execution import MAX_STEPS, random_operands, run
from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError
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
@click.option("--rtol", type=_tolerance, default=0.0, help="The relative tolerance of --expect.")
@click.option("--atol", type=_tolerance, default=0.0, help="The absolute tolerance of --expect.")
@click.option("--print", "prints", is_flag=True, help="Print every element of the results.")
@click.option("--function", metavar="NAME", help="The function to run, if several are kernels.")
@click.option(
    "--poison/--no-poison",
    default=True,
    help="Track undefined bits, or fill them at random, which is faster.",
)
@click.option("--seed", type=_natural, default=0, help="For random ops, and for --no-poison.")
@click.option(
    "--max-steps",
    type=_natural,
    default=MAX_STEPS,
    help="The most loop iterations in one grid step.",
)
def command(
    kernel_path: str,
    kernel_name: str | None,
    args: str | None,
    output: str | None,
    random_seed: int | None,
    save_args: str | None,
    expect: str | None,
    rtol: float,
    atol: float,
    prints: bool,
    function: str | None,
    poison: bool,
    seed: int,
    max_steps: int,
) -> None:
    """Simulate a Mosaic kernel on the CPU.

    KERNEL is a file in any form that mosaic-translate reads, lowered or not; - is stdin.
    """
    kernel = load(kernel_path, name=kernel_name)
    operands: Mapping[str, np.ndarray] = npz.Archive(args) if args else {}
    expected = npz.Archive(expect) if expect else None
    if random_seed is not None:
        operands = random_operands(kernel, random_seed, operands, function=function)
    if save_args:  # Before the run, since a failed one is what users want to repeat.
        npz.save(save_args, operands)
    results = run(
        kernel,
        operands,
        function=function,
        track_poison=poison,
        seed=seed,
        max_steps=max_steps,
        log=click.echo,
        progress=_progress if sys.stderr.isatty() else None,
    )
    if prints or not (output or expect):
        for name, array in results.items():
            click.echo(_spell(name, array, whole=prints))
    if expected is not None and (problems := list(differences(results, expected, rtol, atol))):
        raise MosaicError("\n".join(f"{expect}: error: {problem}" for problem in problems))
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
