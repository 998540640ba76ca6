"""Many devices, beside Pallas's interpret mode with race detection."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure import HERE, Command, find_program, format_row, measure_in_turn, peer_python, run_once

WAITS = {
    "all_gather": ("entry", "own", "send", "receive"),
    "reduce_scatter": ("entry", "room", "send", "receive"),
    "gather_then_add": ("entry", "send", "receive", "between"),
}
"""For each kernel of examples/distributed, the waits and barriers that can be left out."""
PATIENCE = 60
"""The seconds after which the peer counts as hung, which is no report."""


class Verdicts(NamedTuple):
    """Whether each of the two tools reports a kernel."""

    ours: bool
    theirs: bool


def reports(command: Command) -> bool:
    """Says whether a run reports a fault. The peer prints some, so any output counts."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return False
    return bool(done.returncode or done.stdout)


def format_counts(job: str, found: list[Verdicts]) -> str:
    ours, theirs = map(sum, zip(*found, strict=True))
    return f"| {job} | {ours} | {theirs} | |"


def rows(work: Path) -> Iterator[str]:
    peer = [peer_python("jax==0.12.1"), HERE / "peers" / "pallas_devices.py"]

    def our_command(name: str, devices: str, *skip: str) -> Command:
        file = work / f"{name}.{devices}.{''.join(skip)}.mlir"
        file.write_bytes(subprocess.check_output([*peer, "export", name, devices, *skip]))
        run = find_program("mosaic-run", "run `make bench`")
        return [run, file, "--devices", devices, "--random", "0", "-o", work / "results.npz"]

    def judge(*case: str) -> Verdicts:
        theirs = any(reports([*peer, mode, *case]) for mode in ("on_wait", "eager"))
        return Verdicts(ours=reports(our_command(*case)), theirs=theirs)

    right = [judge(name, "4") for name in WAITS]
    wrong = [judge(name, "4", skip) for name in WAITS for skip in WAITS[name]]
    alone = [Verdicts(ours and not theirs, theirs and not ours) for ours, theirs in wrong]
    yield format_counts(f"Of {len(right)} right kernels on 4 devices, those reported", right)
    yield format_counts(f"Of {len(wrong)} with a wait or barrier left out, those reported", wrong)
    yield format_counts("Those that the other does not report", alone)

    peer_command = [*peer, "on_wait", "all_gather", "32"]
    us, them = measure_in_turn(our_command("all_gather", "32"), peer_command, rounds=1)
    yield format_row("All-gather on 32 devices", us.seconds, them.seconds, "s")
    cost = run_once(our_command("all_gather", "256"))
    yield f"| All-gather on 256 devices | {cost.seconds:.0f} s, {cost.megabytes:.0f} MB | | |"
