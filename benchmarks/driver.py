"""`mosaic-opt` beside Debian's `mlir-opt`, and beside jaxlib as a reader of kernels."""

import random
from collections.abc import Iterator
from pathlib import Path

from measure import KERNELS, PEERS, find_program, format_row, measure_in_turn, peer_python

OPS_PER_FUNCTION = 1000
OPS_PER_GROUP = 8
GROUPS_IN_REACH = 8
"""A group of ops takes its operands from this many groups before it."""


def generate_upstream_module(op_count: int) -> Iterator[str]:
    """Yields lines of vector and scalar arithmetic, with repeats to merge and constants to fold."""
    rng, vector, memref = random.Random(0), "vector<8x128xf32>", "memref<64x128xf32>"
    for number in range(op_count // OPS_PER_FUNCTION):
        yield f"func.func @f{number}(%v0: {vector}, %n0: i32, %ref: {memref}) {{"
        for i in range(1, OPS_PER_FUNCTION // OPS_PER_GROUP + 1):
            first, second = (rng.randrange(max(0, i - GROUPS_IN_REACH), i) for _ in range(2))
            yield f"  %c{i} = arith.constant {rng.randrange(4)} : i32"
            yield f"  %n{i} = arith.{rng.choice(['addi', 'muli'])} %n{first}, %c{i} : i32"
            yield f"  %i{i} = arith.index_cast %n{i} : i32 to index"
            yield f"  %l{i} = vector.load %ref[%i{i}, %i{i}] : {memref}, {vector}"
            yield f"  %e{i} = math.exp %v{second} : {vector}"
            yield f"  %m{i} = arith.mulf %l{i}, %e{i} : {vector}"
            yield f"  %v{i} = arith.addf %m{i}, %v{first} : {vector}"
            yield f"  vector.store %v{i}, %ref[%i{i}, %i{i}] : {memref}, {vector}"
        yield "  return\n}"


def rows(work: Path) -> Iterator[str]:
    mosaic_opt = find_program("mosaic-opt")
    mlir_opt = find_program("mlir-opt-22", "apt-get install mlir-22-tools")
    for op_count in 20_000, 200_000:
        file = work / f"{op_count}.mlir"
        file.write_text("\n".join(generate_upstream_module(op_count)))
        arguments = [file, "--canonicalize", "--cse"]
        ours, theirs = measure_in_turn([mosaic_opt, *arguments], [mlir_opt, *arguments])
        job = f"`--canonicalize --cse`, {op_count:,} ops, beside `mlir-opt` 22"
        yield format_row(job, ours.seconds, theirs.seconds, "s")
    yield format_row("The same, peak memory", ours.megabytes, theirs.megabytes, "MB")

    kernel = KERNELS / "ragged_paged_attention.mlirbc"
    jaxlib = [peer_python("jax==0.12.1"), PEERS / "jaxlib_prints.py", kernel]
    ours, theirs = measure_in_turn([mosaic_opt, kernel, "--mosaic-serde"], jaxlib, rounds=15)
    job = "Deserialize and print ragged paged attention, beside jaxlib 0.12.1"
    yield format_row(job, ours.seconds, theirs.seconds, "s")
