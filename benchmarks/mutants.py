"""Deletes each wait, barrier and fence of some GPU kernels in turn, and counts what is reported.

    python benchmarks/mutants.py first.mlirbc second.mlirbc

The operands of `NAME.mlirbc` are in `NAME.npz`. Each mutant that is not reported gets a line, which
says whether some schedule changed its results.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import click
import numpy as np

import mosaic_opt
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.locations import nearest_location, source_position
from mosaic_opt.core.pipelines import copy_kernel
from mosaic_opt.dialects.gpu.assembly import OP_NAMES, read_assembly
from mosaic_opt.mlir import ir

ORDERING = re.compile(r"\bbar\.sync|^barrier|wait|fence")
SCHEDULES = 4
Arrays = Mapping[str, np.ndarray]


def instruction_of(op: ir.Operation) -> str | None:
    """Returns the instruction of an op that only orders others."""
    if op.name not in OP_NAMES or any(True for result in op.results for _ in result.uses):
        return None
    assembly = read_assembly(op.opview)
    names = [statement.name for statement in assembly.statements] if assembly else []
    name = next(filter(ORDERING.search, names), None)
    return name and re.sub(r"\.(sync\.aligned|aligned|shared.*|b64|release.*)$", "", name)


def without(kernel: mosaic_opt.Kernel, number: int) -> mosaic_opt.Kernel:
    """Returns a copy of a kernel without the op of this number."""
    mutant = copy_kernel(kernel)
    list(nested_ops(mutant.module))[number].erase()
    return mutant


def judge(mutant: mosaic_opt.Kernel, operands: Arrays, right: Arrays) -> str:
    for is_strict in False, True:
        for seed in range(SCHEDULES):
            try:
                results = mosaic_opt.run(
                    mutant, operands, seed=seed, strict_ordering=is_strict, warn=lambda _: None
                )
            except mosaic_opt.MosaicError:
                return "reported by --strict-ordering" if is_strict else "reported"
            if results.findings:
                return "warned of"
            if any(results[name].tobytes() != right[name].tobytes() for name in right):
                return "not reported, and WRONG"
    return "not reported, and right"


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    """Print the mutants that are not reported, and then the counts for each instruction."""
    counts: Counter[tuple[str, str]] = Counter()
    for file in files:
        kernel, arrays = mosaic_opt.load(file), np.load(file.with_suffix(".npz"))
        operands = {name: arrays[name] for name in arrays if name.startswith(("in", "out"))}
        right = mosaic_opt.run(kernel, operands, strict_ordering=True)
        with kernel.module.context:
            for number, op in enumerate(nested_ops(kernel.module)):
                if not (instruction := instruction_of(op)):
                    continue
                verdict = judge(without(kernel, number), operands, right)
                counts[instruction, verdict] += 1
                if verdict.startswith("not"):
                    place = Path(source_position(nearest_location(op)) or "").name
                    print(f"{file.stem}: {instruction} at {place}: {verdict}", flush=True)
    for (instruction, verdict), count in sorted(counts.items()):
        print(f"| `{instruction}` | {verdict} | {count} |")


if __name__ == "__main__":
    main()
