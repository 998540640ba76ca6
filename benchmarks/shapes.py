"""Looks for cliffs: shapes that take much longer to lower than the code they emit explains.

It lowers transposes, reshapes and stacks of rows at seeded random shapes, in this process, and sets
the worst time for each emitted op beside the median. `python benchmarks/shapes.py SEED` lists every
case of another seed.
"""

import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from measure import format_row

import mosaic_opt

CASES_PER_KIND = 100
ELEMENTS = ("f32", "f32", "bf16", "i8", "i4")
TARGETS = ("v5e", "v6e")
MAX_PADDED_ELEMENTS = 1 << 21
NOTICEABLE_SECONDS = 0.1
"""A quicker case is no cliff, however few ops it emits."""


class Case(NamedTuple):
    """A kernel that loads `%v`, makes `%r` of it, and stores that."""

    title: str
    element: str
    source: Sequence[int]
    result: Sequence[int]
    body: str


class Timing(NamedTuple):
    """How long one case took to lower, in seconds of CPU, and how many ops came out."""

    title: str
    seconds: float
    ops: int

    @property
    def milliseconds_per_op(self) -> float:
        return 1000 * self.seconds / self.ops


def _dims(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _vector(shape: Sequence[int], element: str) -> str:
    return f"vector<{_dims(shape)}x{element}>"


def _random_shape(rng: random.Random, rank: int) -> list[int]:
    """Returns sizes from 2 to 600, with each order of magnitude as likely as another."""
    return [round(math.exp(rng.uniform(math.log(2), math.log(600)))) for _ in range(rank)]


def _transpose(rng: random.Random, element: str) -> Case:
    source = _random_shape(rng, rng.choice((2, 3, 3)))
    order = list(range(len(source)))
    while order == sorted(order):
        rng.shuffle(order)
    result = [source[axis] for axis in order]
    types = f"{_vector(source, element)} -> {_vector(result, element)}"
    body = f"%r = tpu.transpose %v, {order} : {types}"
    return Case(f"{_dims(source)} by {order}", element, source, result, body)


def _reshape(rng: random.Random, element: str) -> Case:
    a, b, c = _random_shape(rng, 3)
    source, result = rng.sample([[a, b, c], [a * b, c], [a, b * c], [a * c, b]], 2)
    body = f"%r = tpu.reshape %v : {_vector(source, element)} -> {_vector(result, element)}"
    return Case(f"{_dims(source)} to {_dims(result)}", element, source, result, body)


def _stack(rng: random.Random, element: str) -> Case:
    """Returns a kernel that doubles each row by itself, and stacks the rows in a random order."""
    element = element if element in ("f32", "bf16") else "f32"
    rows, columns = rng.randint(9, 200), rng.randint(100, 4000)
    whole, row = _vector([rows, columns], element), _vector([1, columns], element)
    lines = []
    for number in range(rows):
        place = f"offsets = [{number}, 0], sizes = [1, {columns}], strides = [1, 1]"
        lines.append(
            f"%row{number} = vector.extract_strided_slice %v {{{place}}} : {whole} to {row}"
        )
        lines.append(f"%sum{number} = arith.addf %row{number}, %row{number} : {row}")
    parts = ", ".join(f"%sum{number}" for number in rng.sample(range(rows), rows))
    lines.append(f"%r = tpu.concatenate {parts} in 0 : {', '.join([row] * rows)} -> {whole}")
    shape = [rows, columns]
    return Case(_dims(shape), element, shape, shape, "\n".join(lines))


KINDS: dict[str, Callable[[random.Random, str], Case]] = {
    "transposes": _transpose,
    "reshapes": _reshape,
    "stacks of rows": _stack,
}


def _kernel_text(case: Case) -> str:
    def block(shape: Sequence[int], name: str) -> str:
        memref = f"memref<{_dims(shape)}x{case.element}>"
        start = ", ".join(["%zero"] * len(shape))
        return f"{name}[{start}] : {memref}, {_vector(shape, case.element)}"

    source, result = (f"memref<{_dims(s)}x{case.element}>" for s in (case.source, case.result))
    return f"""
    func.func @kernel(%in: {source}, %out: {result}) {{
      %zero = arith.constant 0 : index
      %v = vector.load {block(case.source, "%in")}
      {case.body}
      vector.store %r, {block(case.result, "%out")}
      return
    }}"""


def _padded_size(shape: Sequence[int]) -> int:
    *leading, rows, columns = shape
    return math.prod(leading) * math.ceil(rows / 8) * 8 * math.ceil(columns / 128) * 128


def sweep(kind: str, seed: int) -> Iterator[Timing]:
    """Lowers random cases of one kind."""
    rng, count = random.Random(seed), 0
    while count < CASES_PER_KIND:
        case = KINDS[kind](rng, rng.choice(ELEMENTS))
        if max(_padded_size(case.source), _padded_size(case.result)) > MAX_PADDED_ELEMENTS:
            continue
        count += 1
        target, kernel = rng.choice(TARGETS), mosaic_opt.parse(_kernel_text(case))
        start = time.process_time()
        lowered = mosaic_opt.run_pipeline(kernel, f"tpu-compile{{target={target}}}")
        seconds = time.process_time() - start
        yield Timing(f"{case.element} {case.title}, {target}", seconds, str(lowered).count("\n"))


def rows(work: Path) -> Iterator[str]:
    for kind in KINDS:
        timings = list(sweep(kind, seed=0))
        noticeable = [timing for timing in timings if timing.seconds > NOTICEABLE_SECONDS]
        worst = max(noticeable or timings, key=lambda timing: timing.milliseconds_per_op)
        median = statistics.median(timing.milliseconds_per_op for timing in timings)
        job = (
            f"Each emitted op of the worst of {len(timings)} {kind} ({worst.title}: "
            f"{worst.seconds:.2f} s), beside the median"
        )
        yield format_row(job, worst.milliseconds_per_op, median, "ms")


if __name__ == "__main__":
    for kind in KINDS:
        for timing in sweep(kind, seed=int(sys.argv[1])):
            figures = f"{timing.milliseconds_per_op:.2f} ms/op {timing.seconds:.2f} s"
            print(f"{figures} {timing.ops} ops: {timing.title}", flush=True)
