"""Prints the table of docs/performance.md. Name benchmarks to run only those."""

import sys
import tempfile
from pathlib import Path

import driver
import simulator

BENCHMARKS = {"driver": driver.rows, "simulator": simulator.rows}

print("| Job | Ours | Peer | Ratio |\n|---|---|---|---|")
with tempfile.TemporaryDirectory() as work:
    for name in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[name](Path(work)):
            print(row, flush=True)
