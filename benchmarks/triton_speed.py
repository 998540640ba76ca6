"""What `--triton-optimize` and `--triton-compile` make of some kernels, beside Triton's own TTGIR.

    python benchmarks/triton_speed.py write FOLDER [KERNELS]
    python benchmarks/peers/triton_times.py FOLDER > FOLDER/times.tsv     # on a GPU
    python benchmarks/triton_speed.py report FOLDER

KERNELS has a `.ttir`, a `.ttgir` and a `.json` for each. The default is `peers/triton_kernels.py`.
`write` also prints the longest time that a pipeline took, as a whole process.
"""

import re
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from measure import PEERS, TRITON, find_program, measure_in_turn, peer_python

PIPELINES = "optimize", "compile"


def write(folder: Path, sources: Path | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if sources is None:
        (sources := folder / "sources").mkdir(exist_ok=True)
        subprocess.run([peer_python(TRITON), PEERS / "triton_kernels.py", sources], check=True)
    seconds = []
    for spec in sorted(sources.glob("*.json")):
        ttir = spec.with_suffix(".ttir")
        ttgir = spec.with_suffix(".ttgir")
        stem = folder / spec.stem
        shutil.copyfile(spec, f"{stem}.json")
        shutil.copyfile(ttgir, f"{stem}.by_triton.ttgir")
        (warps,) = re.findall(r'"ttg.num-warps" = (\d+)', ttgir.read_text())
        inputs = [ttgir, "--triton-optimize"], [ttir, f"--triton-compile=num-warps={warps}"]
        commands = [
            [find_program("mosaic-opt"), *own, "-o", f"{stem}.{name}.ttgir"]
            for name, own in zip(PIPELINES, inputs, strict=True)
        ]
        seconds += [cost.seconds for cost in measure_in_turn(*commands, rounds=1)]
    print(f"A pipeline takes {statistics.median(seconds):.2f} s, and at most {max(seconds):.2f} s.")


def report(folder: Path) -> None:
    times: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for line in (folder / "times.tsv").read_text().splitlines():
        file, cold, warm, apart = line.split("\t")
        name, variant, _ = file.split(".")
        times[name][variant] = float(cold), float(warm)
        if not float(apart) < 0.01:
            print(f"{file} differs by {apart}")
    print("| Kernel | Triton, cold | warm | Optimized, cold | warm | Compiled, cold | warm |")
    print("|---" * 7 + "|")
    all_ratios = []
    for name, own in times.items():
        theirs = own["by_triton"]
        all_ratios.append([own[x][mode] / theirs[mode] for x in PIPELINES for mode in (0, 1)])
        cells = [*(f"{x:.1f} µs" for x in theirs), *(f"{x:.2f}" for x in all_ratios[-1])]
        print(f"| `{name}` | {' | '.join(cells)} |")
    means = (f"{statistics.geometric_mean(x):.2f}" for x in zip(*all_ratios, strict=True))
    print(f"| Geometric mean | | | {' | '.join(means)} |")


if __name__ == "__main__":
    {"write": write, "report": report}[sys.argv[1]](*map(Path, sys.argv[2:]))
