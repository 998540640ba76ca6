"""`mosaic-explain` beside libtpu: do the verdicts on memory agree, and how long does each take?"""

import itertools
import json
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from measure import ask_libtpu, in_turn, program, row

import mosaic_opt

LIMITS = {"v5e": 16 << 20, "v6e": 32 << 20}
WIDTHS = {"f32": 4, "bf16": 2}
SIDES = (128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)
PER_KIND = 40


def _candidates(kernel: str, width: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """Blocks, with about the bytes that they take. That only serves to choose some near a limit."""
    if kernel == "elementwise":
        for rows, columns in itertools.product(range(64, 4097, 64), SIDES[3:]):
            yield (rows, columns), 6 * width * rows * columns
    elif kernel == "matmul":
        for m, k, n in itertools.product(SIDES, repeat=3):
            yield (m, k, n), 2 * width * (m * k + k * n + m * n) + 4 * m * n
    else:
        for q, k, parts, depth in itertools.product(SIDES[1:], SIDES[1:], (1, 2), (128, 256)):
            if k // parts % 128 == 0:
                yield (
                    (q, k, k // parts, depth),
                    4 * (width * depth * (q + k) + q * (256 + depth + k)),
                )


def configurations(work: Path, seed: int) -> Iterator[dict[str, object]]:
    """For each chip and kernel, blocks that take from 0.6 to 1.4 times the default limit."""
    chance = random.Random(seed)
    for (chip, limit), kernel in itertools.product(
        LIMITS.items(), ("elementwise", "matmul", "attention")
    ):
        near = [
            (element, blocks)
            for element, width in WIDTHS.items()
            for blocks, size in _candidates(kernel, width)
            if 0.6 < size / limit < 1.4
        ]
        for element, blocks in chance.sample(near, PER_KIND):
            file = work / f"{chip}.{kernel}.{element}.{'x'.join(map(str, blocks))}.txt"
            yield {
                "chip": chip,
                "kernel": kernel,
                "element": element,
                "blocks": blocks,
                "file": str(file),
            }


def rows(work: Path) -> Iterator[str]:
    jobs = list(configurations(work, seed=0))
    answers = [json.loads(each) for each in ask_libtpu("libtpu_memory.py", jobs)]
    if others := [
        each["error"] for each in answers if each["error"] and "vmem" not in each["error"]
    ]:
        raise SystemExit(f"libtpu failed for another cause than memory: {others[0]}")
    verdicts, seconds = [], []
    for job in jobs:
        kernel = mosaic_opt.load(job["file"])
        verdicts.append(mosaic_opt.explain(kernel, job["chip"])["targets"][0]["memory"]["verdict"])
        start = time.perf_counter()
        mosaic_opt.explain(kernel, job["chip"], memory_only=True)
        seconds.append(time.perf_counter() - start)
    pairs = [(ours, not theirs["error"]) for ours, theirs in zip(verdicts, answers, strict=True)]
    for verdict in "fits", "may not fit", "cannot fit":
        said = [compiles for ours, compiles in pairs if ours == verdict]
        job = f"We say `{verdict}`, beside how many of those libtpu compiles"
        yield f"| {job} | {len(said)} | {sum(said)} | |"
    agreed = sum((ours == "fits") == compiles for ours, compiles in pairs)
    yield row(
        "`fits` or not agrees with libtpu, beside all configurations", agreed, len(pairs), "cases"
    )
    agreed = sum((ours != "cannot fit") == compiles for ours, compiles in pairs)
    yield row(
        "`--check` agrees with libtpu, beside all configurations", agreed, len(pairs), "cases"
    )

    ratios = [ours / theirs["seconds"] for ours, theirs in zip(seconds, answers, strict=True)]
    worst = ratios.index(max(ratios))
    warm = statistics.median(seconds), statistics.median(each["seconds"] for each in answers)
    yield row(
        "A warm `memory_only` call, beside libtpu's compile", *(each * 1000 for each in warm), "ms"
    )
    yield row(
        "The same, for the worst configuration",
        seconds[worst] * 1000,
        answers[worst]["seconds"] * 1000,
        "ms",
    )
    job = jobs[worst]
    command = [
        program("mosaic-explain", "run `make bench`"),
        job["file"],
        "--memory-only",
        "--target",
        job["chip"],
    ]
    (ours,), start = in_turn(command, rounds=3), time.perf_counter()
    ask_libtpu("libtpu_memory.py", [job])
    yield row(
        "That configuration, as whole processes", ours.seconds, time.perf_counter() - start, "s"
    )
