"""A profile beside a plain run of the lowered kernel, and `mosaic-reduce` on planted faults."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import HERE, KERNELS, find_program, format_row, measure_in_turn

ATTENTION = KERNELS / "ragged_paged_attention.mlirbc"


def _write_operands(work: Path) -> Path:
    """Four sequences, with 512 new tokens in all, and up to 512 in the cache of each."""
    rng, file = np.random.default_rng(0), work / "attention.npz"
    np.savez(
        file,
        in0=np.resize([300, 512, 200, 100], 16),
        in1=rng.permutation(1024).reshape(16, 64),
        in2=np.array([0, 200, 400, 500, *[512] * 13]),
        in3=np.zeros(2, np.int32),
        in4=np.array([4]),
        in5=rng.integers(-2, 3, (512, 32, 128), np.int8),
        in6=rng.integers(-2, 3, (1024, 16, 16, 128), np.int8),
        out0=np.zeros((512, 32, 128), np.float32),
    )
    return file


def profile_rows(work: Path) -> Iterator[str]:
    args, lowered = ["--args", _write_operands(work)], work / "lowered.mlir"
    subprocess.run(
        [find_program("mosaic-opt"), ATTENTION, "--tpu-compile", "-o", lowered], check=True
    )
    profiled, plain = measure_in_turn(
        [find_program("mosaic-explain"), ATTENTION, "--profile", "--target=v5e", *args],
        [find_program("mosaic-run"), lowered, *args, "-o", work / "results.npz"],
        rounds=1,
    )
    job = "Profile ragged paged attention, beside a plain run of its lowering"
    yield format_row(job, profiled.seconds, plain.seconds, "s")


def reduction_rows(work: Path) -> Iterator[str]:
    command = [find_program("mosaic-reduce"), ATTENTION, "--args", _write_operands(work)]
    command += ["--load-python-passes", HERE / "wrong_passes.py", "-o", work / "reduced.mlir"]
    for name in "wrong-base", "wrong-order", "wrong-mask":
        done = subprocess.run(
            [*command, f"--miscompile=func.func({name})"],
            check=True,
            capture_output=True,
            text=True,
        )
        yield f"| `{name}` | {re.findall(r' has (.*)', done.stderr)[-1]} | | |"
