"""Timing whole processes beside their peers."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts at its parent's, so a small process starts and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def run_once(command: Command) -> Cost:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{command[0]} failed with status {done.returncode}")
    return Cost(*map(float, done.stdout.split()))


def in_turn(*commands: Command, rounds: int = 7) -> list[Cost]:
    """The median cost of each. They alternate, after one round to warm up, to share the noise."""
    costs = [[run_once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(*map(statistics.median, zip(*samples, strict=True)))
        for samples in zip(*costs, strict=True)
    ]


def program(name: str, remedy: str) -> str:
    return shutil.which(name) or sys.exit(f"the benchmarks need {name}: {remedy}")


def peer_python(requirement: str) -> Path:
    """The Python of an environment, made on first use, that holds just this package."""
    home = HERE.parent / "build" / "peers" / re.sub(r"[^\w.]+", "-", requirement)
    if not (home / "ready").exists():
        uv = program("uv", "pip install uv")
        python = os.environ.get("PEER_PYTHON", "3.12")
        subprocess.run([uv, "venv", "-q", "--clear", "--python", python, home], check=True)
        install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", home, requirement]
        subprocess.run(install, check=True)
        (home / "ready").touch()
    return home / "bin" / "python"


def ask_libtpu(script: str, jobs: list[dict[str, object]], flags: str = "") -> list[str]:
    """libtpu would ask a cloud metadata server about the host, so it gets no network."""
    offline = {
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": "v5litepod-4",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_WORKER_ID": "0",
        "JAX_PLATFORMS": "cpu",
        "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        "LIBTPU_INIT_ARGS": flags,
    }
    unshare = [program("unshare", "apt-get install util-linux"), "--net", "--map-root-user"]
    command = [*unshare, peer_python("jax[tpu]==0.12.1"), HERE / "peers" / script]
    done = subprocess.run(
        command, input=json.dumps(jobs), env=os.environ | offline, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"libtpu stopped with status {done.returncode}: {done.stderr[-500:]}")
    return done.stdout.splitlines()


def row(job: str, ours: float, theirs: float, unit: str) -> str:
    digits = {"s": 2, "ms": 1}.get(unit, 0)
    return (
        f"| {job} | {ours:.{digits}f} {unit} | {theirs:.{digits}f} {unit} | {ours / theirs:.2f} |"
    )
