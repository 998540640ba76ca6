"""How long `--tpu-compile` takes, beside the last open C++ passes and beside itself."""

import json
from collections.abc import Iterator
from pathlib import Path

from measure import KERNELS, PEERS, Command, find_program, format_row, measure_in_turn, peer_python

import mosaic_opt

PEER_WIRE_VERSION = 9
"""The newest version that jaxlib 0.8.1 reads."""
OPERANDS = json.loads((KERNELS / "operands.json").read_text())
"""The types of the inputs and outputs of each production kernel, by its name."""


def kernel_file(name: str) -> Path:
    return KERNELS / f"{name}.v{PEER_WIRE_VERSION}.mlirbc"


def _our_command(kernel: Path) -> Command:
    return [find_program("mosaic-opt"), kernel, "--mosaic-serde", "--tpu-compile"]


def _peer_command(kernel: Path) -> Command:
    return [peer_python("jaxlib==0.8.1"), PEERS / "open_passes.py", kernel]


def speed_rows(work: Path) -> Iterator[str]:
    for name in OPERANDS:
        file = kernel_file(name)
        ours, theirs = measure_in_turn(_our_command(file), _peer_command(file))
        job = f"Lower `{name}`, beside the C++ passes"
        yield format_row(job, ours.seconds, theirs.seconds, "s")


def _write_scaling_kernel(work: Path, row_count: int) -> Path:
    """Writes `scaling.mlir` with blocks of this many rows. It also slices three of them off."""
    text = (KERNELS / "scaling.mlir").read_text()
    text = text.replace("ROWS", str(row_count)).replace("REST", str(row_count - 3))
    file = work / f"{row_count}.mlirbc"
    file.write_bytes(mosaic_opt.serialize(mosaic_opt.parse(text), version=PEER_WIRE_VERSION))
    return file


def scaling_rows(work: Path) -> Iterator[str]:
    small_file, large_file = _write_scaling_kernel(work, 2048), _write_scaling_kernel(work, 20480)
    small, large, theirs = measure_in_turn(
        _our_command(small_file), _our_command(large_file), _peer_command(large_file), rounds=3
    )
    for other_name, other in ("2,048", small), ("the C++ passes", theirs):
        job = f"Lower blocks of 20,480 rows, beside {other_name}"
        yield format_row(job, large.seconds, other.seconds, "s")
        yield format_row("The same, peak memory", large.megabytes, other.megabytes, "MB")
