"""`mosaic-run` beside Pallas's TPU interpret mode, and beside itself on a longer grid."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, Command, in_turn, peer_python, program, row

WARM_CALLS = 5
OUR_CALLS = f"""
import sys, time, numpy, mosaic_opt
kernel, operands = mosaic_opt.load(sys.argv[1]), dict(numpy.load(sys.argv[2]))
for _ in range({WARM_CALLS + 1}):
    start = time.perf_counter()
    mosaic_opt.run(kernel, operands)
    print(time.perf_counter() - start)
"""


def warm_seconds(command: Command) -> float:
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return statistics.median(map(float, printed.split()[1:]))


def rows(work: Path) -> Iterator[str]:
    ours, opt = (program(name, "run `make bench`") for name in ("mosaic-run", "mosaic-opt"))
    peer = [peer_python("jax==0.12.1"), HERE / "peers" / "pallas_attention.py"]
    subprocess.run([*peer, "export", work, "1024"], check=True)
    kernel, operands, results = (work / f"attention.{end}" for end in ("mlirbc", "npz", "out.npz"))

    us, them = in_turn(
        [ours, kernel, "--args", operands, "-o", results], [*peer, "interpret", "1"], rounds=3
    )
    yield row(
        "Simulate flash attention, beside Pallas's interpret mode", us.seconds, them.seconds, "s"
    )
    warm = warm_seconds([sys.executable, "-c", OUR_CALLS, kernel, operands])
    yield row(
        "The same, a warm call", warm, warm_seconds([*peer, "interpret", str(WARM_CALLS + 1)]), "s"
    )

    softmax = subprocess.check_output([opt, HERE.parent / "examples" / "softmax.mlirbc"], text=True)
    commands = []
    for steps in 50_000, 5_000:
        file, arrays = work / f"{steps}.mlir", work / f"{steps}.npz"
        file.write_text(
            softmax.replace(
                "iteration_bounds = array<i64: 4>", f"iteration_bounds = array<i64: {steps}>"
            )
        )
        subprocess.run(
            [ours, file, "--random", "0", "--save-args", arrays, "-o", results], check=True
        )
        commands.append([ours, file, "--args", arrays, "-o", results])
    long, short = in_turn(*commands, rounds=1)
    yield row(
        "Simulate 50,000 grid steps of softmax, beside 5,000", long.seconds, short.seconds, "s"
    )
    size = (work / "50000.npz").stat().st_size / 2**20
    yield row("The same, peak memory, beside the size of the operands", long.megabytes, size, "MB")
