"""Prints the table of docs/performance.md. Name benchmarks to run only those."""

import sys
import tempfile
from pathlib import Path

import concurrency
import driver
import lowering
import memory
import simulator
import translation

BENCHMARKS = {
    "driver": driver.rows,
    "lowering": lowering.speed_rows,
    "scaling": lowering.scaling_rows,
    "code": lowering.code_rows,
    "simulator": simulator.rows,
    "translation": translation.rows,
    "memory": memory.rows,
    "concurrency": concurrency.rows,
}

print("| Job | Ours | Peer | Ratio |\n|---|---|---|---|")
with tempfile.TemporaryDirectory() as work:
    for name in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[name](Path(work)):
            print(row, flush=True)
