"""`mosaic-opt` beside Debian's `mlir-opt`, and beside jaxlib as a reader of kernels."""

import random
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, in_turn, peer_python, program, row

OPS_PER_FUNCTION = 1000


def upstream_module(op_count: int) -> Iterator[str]:
    """Functions of vector and scalar arithmetic, with repeats to merge and constants to fold."""
    chance, vector = random.Random(0), "vector<8x128xf32>"
    for number in range(op_count // OPS_PER_FUNCTION):
        yield f"func.func @f{number}(%v0: {vector}, %n0: i32, %ref: memref<64x128xf32>) {{"
        for i in range(1, OPS_PER_FUNCTION // 8 + 1):
            a, b = (chance.randrange(max(0, i - 8), i) for _ in range(2))
            yield f"  %c{i} = arith.constant {chance.randrange(4)} : i32"
            yield f"  %n{i} = arith.{chance.choice(['addi', 'muli'])} %n{a}, %c{i} : i32"
            yield f"  %i{i} = arith.index_cast %n{i} : i32 to index"
            yield f"  %l{i} = vector.load %ref[%i{i}, %i{i}] : memref<64x128xf32>, {vector}"
            yield f"  %e{i} = math.exp %v{b} : {vector}"
            yield f"  %m{i} = arith.mulf %l{i}, %e{i} : {vector}"
            yield f"  %v{i} = arith.addf %m{i}, %v{a} : {vector}"
            yield f"  vector.store %v{i}, %ref[%i{i}, %i{i}] : memref<64x128xf32>, {vector}"
        yield "  return\n}"


def rows(work: Path) -> Iterator[str]:
    ours = program("mosaic-opt", "run `make bench`")
    theirs = program("mlir-opt-22", "apt-get install mlir-22-tools")
    for op_count in 20_000, 200_000:
        file = work / f"{op_count}.mlir"
        file.write_text("\n".join(upstream_module(op_count)))
        job = [file, "--canonicalize", "--cse"]
        us, them = in_turn([ours, *job], [theirs, *job])
        label = f"`--canonicalize --cse`, {op_count:,} ops, beside `mlir-opt` 22"
        yield row(label, us.seconds, them.seconds, "s")
    yield row("The same, peak memory", us.megabytes, them.megabytes, "MB")

    kernel = HERE / "kernels" / "ragged_paged_attention.mlirbc"
    jaxlib = [peer_python("jax==0.12.1"), HERE / "peers" / "jaxlib_prints.py", kernel]
    us, them = in_turn([ours, kernel, "--mosaic-serde"], jaxlib, rounds=15)
    label = "Deserialize and print ragged paged attention, beside jaxlib 0.12.1"
    yield row(label, us.seconds, them.seconds, "s")
