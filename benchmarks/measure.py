"""What the benchmarks share: timing whole processes, making their peers, and writing rows."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
KERNELS = HERE / "kernels"
PEERS = HERE / "peers"
MIB = 1 << 20
TRITON = "triton==3.6.0 numpy ml_dtypes setuptools"
Command = list[str | Path]

# A child's peak memory starts at its parent's, so a small process starts and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""
_DECIMALS_BY_UNIT = {"s": 2, "ms": 1}


class Cost(NamedTuple):
    """The wall-clock time and the peak memory of one process."""

    seconds: float
    megabytes: float


def run_once(command: Command) -> Cost:
    """Measures one run of a command, and exits if it fails."""
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{command[0]} failed with status {done.returncode}")
    seconds, megabytes = map(float, done.stdout.split())
    return Cost(seconds, megabytes)


def measure_in_turn(*commands: Command, rounds: int = 7) -> list[Cost]:
    """Returns the median cost of each command, after one round to warm up.

    The commands alternate, so that they share the machine's noise.
    """
    for command in commands:
        run_once(command)
    costs_by_round = [[run_once(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(
            seconds=statistics.median(cost.seconds for cost in costs),
            megabytes=statistics.median(cost.megabytes for cost in costs),
        )
        for costs in zip(*costs_by_round, strict=True)
    ]


def find_program(name: str, remedy: str = "run `make bench`") -> str:
    """Returns the path of a program, or exits with the remedy. The default is for our own."""
    path = shutil.which(name)
    if path is None:
        sys.exit(f"the benchmarks need {name}: {remedy}")
    return path


def peer_python(requirement: str) -> Path:
    """Returns the Python of an environment that holds just these packages, made on first use."""
    home = HERE.parent / "build" / "peers" / re.sub(r"[^\w.]+", "-", requirement)
    if not (home / "ready").exists():
        uv = find_program("uv", "pip install uv")
        python = os.environ.get("PEER_PYTHON", "3.12")
        subprocess.run([uv, "venv", "-q", "--clear", "--python", python, home], check=True)
        install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", home]
        subprocess.run([*install, *requirement.split()], check=True)
        (home / "ready").touch()
    return home / "bin" / "python"


def ask_libtpu(script: str, jobs: Sequence[Mapping[str, object]], flags: str = "") -> list[str]:
    """Gives the jobs to a script in `peers/`, and returns the line that it prints for each.

    libtpu would ask a cloud metadata server about the host, so it gets no network.
    """
    offline = {
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": "v5litepod-4",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_WORKER_ID": "0",
        "JAX_PLATFORMS": "cpu",
        "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        "LIBTPU_INIT_ARGS": flags,
    }
    unshare = [find_program("unshare", "apt-get install util-linux"), "--net", "--map-root-user"]
    command = [*unshare, peer_python("jax[tpu]==0.12.1"), PEERS / script]
    done = subprocess.run(
        command, input=json.dumps(jobs), env=os.environ | offline, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"libtpu stopped with status {done.returncode}: {done.stderr[-500:]}")
    return done.stdout.splitlines()


def format_row(job: str, ours: float, theirs: float, unit: str) -> str:
    """Returns a row of Markdown with both figures and their ratio."""
    decimals = _DECIMALS_BY_UNIT.get(unit, 0)
    figures = " | ".join(f"{figure:.{decimals}f} {unit}" for figure in (ours, theirs))
    return f"| {job} | {figures} | {ours / theirs:.2f} |"
