"""Runs a sample of another project's tests on the simulator, and counts how they end.

    python benchmarks/suites.py results/ tests/pallas/tpu_*_test.py --flags=--mosaic-target=v6e

Each file gets a process of its own. Given the same folder again, it goes on where it stopped.
With `--beside-interpret`, it also times the same tests in Pallas's interpret mode.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import click
from measure import PEERS, format_row


class Result(NamedTuple):
    """How one test ended: `passed`, `failed`, `skipped`, `too large` or `crashed`."""

    test: str
    outcome: str
    seconds: float
    why: str


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Which of each file's tests to run, and how. The files are named from `root`."""

    root: Path
    flags: Sequence[str]
    size: int
    seconds: float
    python: Path = Path(sys.executable)
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self, file: str, folder: Path) -> dict[str, Result]:
        """Runs one file's sample, with a new process after each that a test ends."""
        results = folder.resolve() / f"{file.replace('/', '.')}.jsonl"
        results.touch()
        command = [self.python, "-m", "pytest", file, "--rootdir=.", "--tb=short", "-q"]
        command += ["-p", "sampling", "-p", "no:cacheprovider", f"--sample-results={results}"]
        command += [f"--sample-size={self.size}", f"--sample-seconds={self.seconds}", *self.flags]
        environment = {**os.environ, **self.environment}
        environment["PYTHONPATH"] = f"{environment.get('PYTHONPATH', '')}:{PEERS.resolve()}"
        while True:
            size_before = results.stat().st_size
            with results.with_suffix(".log").open("a") as log:
                status = subprocess.call(
                    command, cwd=self.root, env=environment, stdout=log, stderr=log
                )
            ran_to_its_end = status in (0, 1)
            if ran_to_its_end or results.stat().st_size == size_before:
                break
        lines = [Result(**json.loads(line)) for line in results.read_text().splitlines()]
        return {result.test: result for result in lines}


def compare_with_interpret_mode(sample: Sample, files: Sequence[str], folder: Path) -> str:
    """Returns a row of Markdown, with the total times of the tests that both pass."""
    peer, peer_folder = replace(sample, flags=[*sample.flags, "--interpret"]), folder / "interpret"
    peer_folder.mkdir(exist_ok=True)
    pairs = []
    for file in files:
        ours, theirs = sample.run(file, folder), peer.run(file, peer_folder)
        pairs += [(ours[test], theirs[test]) for test in ours.keys() & theirs.keys()]
    passed = [pair for pair in pairs if all(result.outcome == "passed" for result in pair)]
    if not passed:
        return "no test passes in both"
    us, them = (sum(result.seconds for result in side) for side in zip(*passed, strict=True))
    return format_row(f"The {len(passed)} of {len(pairs)} tests that both pass", us, them, "s")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False))
@click.option("--flags", required=True, help="For pytest, such as --mosaic-target=v6e.")
@click.option("--size", default=36, help="How many tests of each file to run.")
@click.option("--seconds", default=60.0, help="The limit for each test.")
@click.option("--jobs", default=os.cpu_count(), help="How many files to run at once.")
@click.option("--beside-interpret", is_flag=True, help="Also time Pallas's interpret mode.")
def main(
    *,
    folder: Path,
    files: tuple[str, ...],
    flags: str,
    size: int,
    seconds: float,
    jobs: int,
    beside_interpret: bool,
) -> None:
    """Run a seeded sample of the tests in FILES, and keep the results and logs in FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    sample = Sample(root=Path.cwd(), flags=shlex.split(flags), size=size, seconds=seconds)
    total: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        by_file = pool.map(lambda file: sample.run(file, folder), files)
        for file, results in zip(files, by_file, strict=True):
            counts = Counter(result.outcome for result in results.values())
            print(f"{file}: {dict(counts) or 'no tests; see its log'}", flush=True)
            total += counts
    print(f"all: {dict(total)}")
    if beside_interpret:
        print(compare_with_interpret_mode(sample, files, folder))


if __name__ == "__main__":
    main()
