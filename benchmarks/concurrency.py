"""Many devices, beside Pallas's interpret mode with race detection."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, Command, in_turn, peer_python, program, row, run_once

WAITS = {
    "all_gather": ("entry", "own", "send", "receive"),
    "reduce_scatter": ("entry", "room", "send", "receive"),
    "gather_then_add": ("entry", "send", "receive", "between"),
}
PATIENCE = 60
"""The seconds after which the peer counts as hung, which is no report."""


def reports(command: Command) -> bool:
    """The peer only prints that a semaphore is not zero, so any output counts."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return False
    return bool(done.returncode or done.stdout)


def rows(work: Path) -> Iterator[str]:
    peer = [peer_python("jax==0.12.1"), HERE / "peers" / "pallas_devices.py"]

    def ours(name: str, devices: str, *skip: str) -> Command:
        file = work / f"{name}.{devices}.{''.join(skip)}.mlir"
        file.write_bytes(subprocess.check_output([*peer, "export", name, devices, *skip]))
        run = program("mosaic-run", "run `make bench`")
        return [run, file, "--devices", devices, "--random", "0", "-o", work / "results.npz"]

    def verdicts(cases: list[tuple[str, ...]]) -> list[tuple[bool, bool]]:
        return [
            (
                reports(ours(*each)),
                any(reports([*peer, mode, *each]) for mode in ("on_wait", "eager")),
            )
            for each in cases
        ]

    right = verdicts([(name, "4") for name in WAITS])
    wrong = verdicts([(name, "4", skip) for name in WAITS for skip in WAITS[name]])
    for job, found in (
        (f"Of {len(right)} right kernels on 4 devices, those reported", right),
        (f"Of {len(wrong)} with a wait or barrier left out, those reported", wrong),
        ("Those that the other does not report", [(a > b, b > a) for a, b in wrong]),
    ):
        yield f"| {job} | {sum(a for a, _ in found)} | {sum(b for _, b in found)} | |"

    us, them = in_turn(ours("all_gather", "32"), [*peer, "on_wait", "all_gather", "32"], rounds=1)
    yield row("All-gather on 32 devices", us.seconds, them.seconds, "s")
    cost = run_once(ours("all_gather", "256"))
    yield f"| All-gather on 256 devices | {cost.seconds:.0f} s, {cost.megabytes:.0f} MB | | |"
