"""Checks how many vector ops of each kind the module on stdin has.

    tally.py exactly 1 absf, 1 negf     these ops and no others ("none" if there must be none)
    tally.py at-most 7 select, 8 load   a ceiling, which a better lowering also meets

Under a ceiling, no kind may exceed its count. A kind that is not listed is allowed only if it
brings the total down. Constants, control flow and ops that only retype a vreg are not counted.
"""

import sys
from collections import Counter

from mosaic_opt.mlir import ir

FREE = {
    "arith.constant",
    "func.return",
    "scf.for",
    "scf.yield",
    "tpu.bitcast_vreg",
    "tpu.roll_vectors",
    "tpu.unroll_vectors",
}


def count_ops(module):
    """Returns how many ops take or give a vector of any shape, by name without the dialect."""
    counts = Counter()

    def visit(op):
        values = [*op.operands, *op.results]
        if op.name not in FREE and any(isinstance(value.type, ir.VectorType) for value in values):
            counts[op.name.partition(".")[2]] += 1
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return counts


def parse_counts(text):
    if text == "none":
        return Counter()
    return Counter({name: int(count) for count, name in map(str.split, text.split(","))})


def format_counts(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"


def is_within(found, ceiling):
    if any(found[name] > most for name, most in ceiling.items()):
        return False
    return found.keys() <= ceiling.keys() or found.total() < ceiling.total()


def main(mode, *words):
    module = ir.Module.parse(sys.stdin.read(), ir.Context())
    if not len(module.body.operations):
        sys.exit("the input has no function")
    found, stated = count_ops(module), parse_counts(" ".join(words))
    holds = {"exactly": found == stated, "at-most": is_within(found, stated)}[mode]
    if not holds:
        sys.exit(f"expected {mode} {format_counts(stated)}\nbut found {format_counts(found)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
