"""Triton kernels, beside `TRITON_INTERPRET`. Only the calls are timed, and not the imports."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import PEERS, TRITON, format_row, peer_python

JOBS = {"matmul": "An f16 matmul of 1024³", "attention": "Attention at 2x512x64"}
ROUNDS = 9
_TIME_OUR_CALL = """
import sys, time, numpy, mosaic_opt, mosaic_opt.sim.triton.simulation
kernel, operands = mosaic_opt.load(sys.argv[1]), dict(numpy.load(sys.argv[2]))
start = time.perf_counter()
mosaic_opt.run(kernel, operands)
print(time.perf_counter() - start)
"""


def rows(work: Path) -> Iterator[str]:
    """The interpreter needs a numpy older than 2.4."""
    peer = [peer_python(f"{TRITON} numpy<2.4"), PEERS / "triton_interpreter.py"]
    for name, job in JOBS.items():
        subprocess.run([*peer, "export", name, work], check=True)
        commands = [
            [sys.executable, "-c", _TIME_OUR_CALL, work / f"{name}.{form}", work / f"{name}.npz"]
            for form in ("ttir", "ttgir")
        ]
        commands.append([*peer, "interpret", name])
        rounds = [[float(subprocess.check_output(x)) for x in commands] for _ in range(ROUNDS)]
        ttir, ttgir, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield format_row(f"{job}, as TTIR", ttir, theirs, "s")
        yield format_row("The same, as TTGIR", ttgir, theirs, "s")
