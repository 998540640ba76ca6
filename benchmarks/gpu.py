"""GPU kernels, beside Pallas's GPU interpret mode with race detection."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import PEERS, Command, find_program, format_row, measure_in_turn, peer_python

JOBS = {"add_one": "Add 1", "double": "Double tiles, by TMA", "matmul": "A `wgmma` matmul"}
BLOCKS = 16


def rows(work: Path) -> Iterator[str]:
    peer = [peer_python("jax==0.12.1 absl-py"), PEERS / "pallas_gpu.py"]

    def our_command(name: str, blocks: int) -> Command:
        file = work / f"{name}.{blocks}.mlir"
        file.write_bytes(subprocess.check_output([*peer, "export", name, str(blocks)]))
        return [find_program("mosaic-run"), file, "--random", "0", "-o", work / "results.npz"]

    for blocks, rounds in (BLOCKS, 3), (10 * BLOCKS, 1):
        for name, job in JOBS.items():
            peer_command = [*peer, "interpret", name, str(blocks)]
            us, them = measure_in_turn(our_command(name, blocks), peer_command, rounds=rounds)
            yield format_row(f"{job}, {blocks} blocks", us.seconds, them.seconds, "s")
    large, small = measure_in_turn(*(our_command("matmul", n) for n in (1000, 100)), rounds=1)
    yield format_row("The matmul, 1,000 blocks beside 100", large.seconds, small.seconds, "s")
    yield format_row("The same, peak memory", large.megabytes, small.megabytes, "MB")
