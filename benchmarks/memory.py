"""`mosaic-explain` beside libtpu: do the verdicts on memory agree, and how long does each take?"""

import itertools
import json
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

from measure import MIB, ask_libtpu, find_program, format_row, measure_in_turn

import mosaic_opt

DEFAULT_LIMITS = {"v5e": 16 * MIB, "v6e": 32 * MIB}
ELEMENT_BYTES = {"f32": 4, "bf16": 2}
BLOCK_SIZES = (128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)
JOBS_PER_KERNEL_AND_CHIP = 40

Candidates = Iterator[tuple[tuple[int, ...], int]]
"""Block sizes, with about the bytes that they take: enough to choose some near a limit."""


class Job(TypedDict):
    """A kernel for `peers/libtpu_memory.py` to build, write to `file`, and compile."""

    chip: str
    kernel: str
    element: str
    blocks: tuple[int, ...]
    file: str


class Outcome(NamedTuple):
    """What we and libtpu made of one job, and how long each took."""

    job: Job
    verdict: str
    compiles: bool
    our_seconds: float
    their_seconds: float


def _elementwise_blocks(element_bytes: int) -> Candidates:
    """Two inputs and an output have two buffers each."""
    for rows, columns in itertools.product(range(64, 4097, 64), BLOCK_SIZES[3:]):
        yield (rows, columns), 3 * 2 * element_bytes * rows * columns


def _matmul_blocks(element_bytes: int) -> Candidates:
    """The three matrices have two buffers each, and there is an accumulator of `f32`."""
    for m, k, n in itertools.product(BLOCK_SIZES, repeat=3):
        yield (m, k, n), 2 * element_bytes * (m * k + k * n + m * n) + 4 * m * n


def _attention_blocks(element_bytes: int) -> Candidates:
    """Q, K, V and the output have two buffers each. The statistics and the scores are `f32`."""
    sizes = BLOCK_SIZES[1:]
    for queries, keys, parts, depth in itertools.product(sizes, sizes, (1, 2), (128, 256)):
        keys_at_once = keys // parts
        if keys_at_once % 128 == 0:
            windows = 2 * 2 * element_bytes * depth * (queries + keys)
            temporaries = 4 * queries * (2 * 128 + depth + keys)
            yield (queries, keys, keys_at_once, depth), windows + temporaries


CANDIDATES = {
    "elementwise": _elementwise_blocks,
    "matmul": _matmul_blocks,
    "attention": _attention_blocks,
}


def draw_jobs(work: Path, seed: int) -> Iterator[Job]:
    """Yields, for each chip and kernel, blocks that take 0.6 to 1.4 times the default limit."""
    rng = random.Random(seed)
    for (chip, limit), kernel in itertools.product(DEFAULT_LIMITS.items(), CANDIDATES):
        near_limit = [
            (element, blocks)
            for element, element_bytes in ELEMENT_BYTES.items()
            for blocks, size in CANDIDATES[kernel](element_bytes)
            if 0.6 < size / limit < 1.4
        ]
        for element, blocks in rng.sample(near_limit, JOBS_PER_KERNEL_AND_CHIP):
            file = work / f"{chip}.{kernel}.{element}.{'x'.join(map(str, blocks))}.txt"
            yield Job(chip=chip, kernel=kernel, element=element, blocks=blocks, file=str(file))


def _compare(jobs: list[Job]) -> Iterator[Outcome]:
    for job, line in zip(jobs, ask_libtpu("libtpu_memory.py", jobs), strict=True):
        answer = json.loads(line)
        if answer["error"] and "vmem" not in answer["error"]:
            raise SystemExit(f"libtpu failed for another cause than memory: {answer['error']}")
        kernel = mosaic_opt.load(job["file"])
        (report,) = mosaic_opt.explain(kernel, job["chip"])["targets"]
        start = time.perf_counter()
        mosaic_opt.explain(kernel, job["chip"], memory_only=True)
        yield Outcome(
            job=job,
            verdict=report["memory"]["verdict"],
            compiles=not answer["error"],
            our_seconds=time.perf_counter() - start,
            their_seconds=answer["seconds"],
        )


def _agreement_rows(outcomes: list[Outcome]) -> Iterator[str]:
    for verdict in "fits", "may not fit", "cannot fit":
        compiled = [outcome.compiles for outcome in outcomes if outcome.verdict == verdict]
        label = f"We say `{verdict}`, beside how many of those libtpu compiles"
        yield f"| {label} | {len(compiled)} | {sum(compiled)} | |"
    for test, passing in ("`fits` or not", {"fits"}), ("`--check`", {"fits", "may not fit"}):
        agreed = sum((outcome.verdict in passing) == outcome.compiles for outcome in outcomes)
        label = f"{test} agrees with libtpu, beside all configurations"
        yield format_row(label, agreed, len(outcomes), "cases")


def _speed_rows(outcomes: list[Outcome]) -> Iterator[str]:
    ours = statistics.median(outcome.our_seconds for outcome in outcomes)
    theirs = statistics.median(outcome.their_seconds for outcome in outcomes)
    label = "A warm `memory_only` call, beside libtpu's compile"
    yield format_row(label, ours * 1000, theirs * 1000, "ms")

    worst = max(outcomes, key=lambda outcome: outcome.our_seconds / outcome.their_seconds)
    label = "The same, for the worst configuration"
    yield format_row(label, worst.our_seconds * 1000, worst.their_seconds * 1000, "ms")

    arguments = [worst.job["file"], "--memory-only", "--target", worst.job["chip"]]
    (process,) = measure_in_turn([find_program("mosaic-explain"), *arguments], rounds=3)
    start = time.perf_counter()
    ask_libtpu("libtpu_memory.py", [worst.job])
    theirs = time.perf_counter() - start
    yield format_row("That configuration, as whole processes", process.seconds, theirs, "s")


def rows(work: Path) -> Iterator[str]:
    outcomes = list(_compare(list(draw_jobs(work, seed=0))))
    yield from _agreement_rows(outcomes)
    yield from _speed_rows(outcomes)
