"""Sets a profile's counts beside Nsight Compute's, on a Hopper GPU.

    python benchmarks/profile_agreement.py KERNEL...

Each kernel is of Mosaic GPU, or TTGIR for sm_90, and has its operands in the `.npz` beside it.
"""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from measure import PEERS, find_program

import mosaic_opt

METRICS = {
    "bank_conflicts": "derived__memory_l1_wavefronts_shared_excessive",
    "sectors": "memory_l2_theoretical_sectors_global",
    "wasted_sectors": "derived__memory_l2_theoretical_sectors_global_excessive",
}


def ask_nsight(command: list[str | Path]) -> list[dict[str, str]]:
    """Returns a row for each kernel that a command launches."""
    flags = [
        "--section=SourceCounters",
        "--clock-control=none",
        "--csv",
        "--page=raw",
        "--print-units=base",
    ]
    lines = subprocess.check_output(["ncu", *flags, *command], text=True).splitlines()
    return list(csv.DictReader(line for line in lines if line.startswith('"')))[1:]


def main(files: list[Path]) -> None:
    of_triton = [file for file in files if file.suffix == ".ttgir"]
    pairs = [name for file in of_triton for name in (file, file.with_suffix(".npz"))]
    theirs = dict(
        zip(of_triton, ask_nsight([sys.executable, PEERS / "triton_runs.py", *pairs]), strict=True)
    )
    print("| Kernel | Bank conflicts | Nsight's | Sectors | Nsight's | Wasted | Nsight's |")
    for file in files:
        args = file.with_suffix(".npz")
        if file not in theirs:
            (theirs[file],) = ask_nsight(
                [find_program("mosaic-run"), file, "--gpu", "--args", args]
            )
        operands = {name: x for name, x in np.load(args).items() if not name.startswith("want")}
        report = mosaic_opt.explain(file, "sm_90", operands=operands, profile=True)
        ours = report["targets"][0]["profile"]
        cells = (f"{ours[name]:,} | {theirs[file][metric]}" for name, metric in METRICS.items())
        print(f"| `{file.stem}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
