"""Our total of shared memory beside Triton's, for each TTGIR file in some folders.

python benchmarks/triton_memory.py ~/.triton/cache
"""

import subprocess
import sys
from pathlib import Path

from measure import PEERS, TRITON, peer_python

import mosaic_opt
from mosaic_opt.passes.triton.allocation import Allocation

TOLERANCE = 0.05


def main(files: list[Path]) -> None:
    """The verdict "cannot fit" rests on our lower bound, which must never pass Triton's total."""
    totals = subprocess.check_output([peer_python(TRITON), PEERS / "triton_shared.py", *files])
    close = bounded = 0
    for file, theirs in zip(files, map(int, totals.split()), strict=True):
        allocation = Allocation(mosaic_opt.load(file).module)
        bounded += max(frame.least_size for frame in allocation.frames.values()) <= theirs
        if abs(allocation.total - theirs) <= TOLERANCE * theirs:
            close += 1
        else:
            print(f"{file.name}: {allocation.total} bytes, against Triton's {theirs}")
    print(f"Of {len(files)} kernels, {close} are within {TOLERANCE:.0%} of Triton's total.")
    print(f"Our lower bound holds for {bounded}.")


if __name__ == "__main__":
    main(sorted(file for folder in sys.argv[1:] for file in Path(folder).rglob("*.ttgir")))
