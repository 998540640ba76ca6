"""Prints the rows of docs/performance.md."""

import tempfile
from pathlib import Path

import click
import concurrency
import debugging
import driver
import emitted_code
import gpu
import lowering
import memory
import shapes
import simulator
import translation
import triton_simulator

BENCHMARKS = {
    "driver": driver.rows,
    "lowering": lowering.speed_rows,
    "scaling": lowering.scaling_rows,
    "shapes": shapes.rows,
    "simulator": simulator.rows,
    "translation": translation.rows,
    "concurrency": concurrency.rows,
    "gpu": gpu.rows,
    "triton": triton_simulator.rows,
    "profile": debugging.profile_rows,
    "reduction": debugging.reduction_rows,
}
LIBTPU_BENCHMARKS = {"code": emitted_code.rows, "memory": memory.rows}
ALL_BENCHMARKS = BENCHMARKS | LIBTPU_BENCHMARKS


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(ALL_BENCHMARKS)))
def main(names: tuple[str, ...]) -> None:
    """Run the named benchmarks, or else all that do not need libtpu."""
    print("| Job | Ours | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        for name in names or BENCHMARKS:
            for row in ALL_BENCHMARKS[name](Path(work)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
