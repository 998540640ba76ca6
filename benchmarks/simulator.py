"""`mosaic-run` beside Pallas's TPU interpret mode, and beside itself on a longer grid."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import (
    HERE,
    MIB,
    PEERS,
    Command,
    find_program,
    format_row,
    measure_in_turn,
    peer_python,
)

SOFTMAX = HERE.parent / "examples" / "softmax.mlirbc"
WARM_CALLS = 5
_TIME_OUR_CALLS = """
import sys, time, numpy, mosaic_opt
kernel, operands = mosaic_opt.load(sys.argv[1]), dict(numpy.load(sys.argv[2]))
for _ in range(int(sys.argv[3])):
    start = time.perf_counter()
    mosaic_opt.run(kernel, operands)
    print(time.perf_counter() - start)
"""


def _time_warm_call(command: Command) -> float:
    """Runs a command that takes a number of calls and prints the seconds of each.

    Returns the median of all but the first.
    """
    done = subprocess.run(
        [*command, str(1 + WARM_CALLS)], check=True, capture_output=True, text=True
    )
    _, *warm = map(float, done.stdout.split())
    return statistics.median(warm)


def _attention_rows(work: Path) -> Iterator[str]:
    peer = [peer_python("jax==0.12.1"), PEERS / "pallas_attention.py"]
    subprocess.run([*peer, "export", work, "1024"], check=True)
    kernel, operands = work / "attention.mlirbc", work / "attention.npz"

    simulate = [find_program("mosaic-run"), kernel, "--args", operands, "-o", work / "results.npz"]
    ours, theirs = measure_in_turn(simulate, [*peer, "interpret", "1"], rounds=3)
    job = "Simulate flash attention, beside Pallas's interpret mode"
    yield format_row(job, ours.seconds, theirs.seconds, "s")

    our_call = _time_warm_call([sys.executable, "-c", _TIME_OUR_CALLS, kernel, operands])
    their_call = _time_warm_call([*peer, "interpret"])
    yield format_row("The same, a warm call", our_call, their_call, "s")


def _prepare_softmax(work: Path, step_count: int) -> tuple[Command, Path]:
    """Gives the example a longer grid. Returns the command that simulates it, and its operands."""
    text = subprocess.check_output([find_program("mosaic-opt"), SOFTMAX], text=True)
    bounds = "iteration_bounds = array<i64: {}>"
    file, operands = work / f"{step_count}.mlir", work / f"{step_count}.npz"
    file.write_text(text.replace(bounds.format(4), bounds.format(step_count)))
    simulate = [find_program("mosaic-run"), file, "-o", work / "results.npz"]
    subprocess.run([*simulate, "--random", "0", "--save-args", operands], check=True)
    return [*simulate, "--args", operands], operands


def _long_grid_rows(work: Path) -> Iterator[str]:
    long_command, long_operands = _prepare_softmax(work, 50_000)
    short_command, _ = _prepare_softmax(work, 5_000)
    long, short = measure_in_turn(long_command, short_command, rounds=1)
    job = "Simulate 50,000 grid steps of softmax, beside 5,000"
    yield format_row(job, long.seconds, short.seconds, "s")
    job = "The same, peak memory, beside the size of the operands"
    yield format_row(job, long.megabytes, long_operands.stat().st_size / MIB, "MB")


def rows(work: Path) -> Iterator[str]:
    yield from _attention_rows(work)
    yield from _long_grid_rows(work)
