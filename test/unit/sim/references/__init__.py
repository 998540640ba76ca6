"""The table of numpy references: at least one row for every op that the simulator runs.

Comparing a kernel before and after a pass cannot see a wrong rule that both sides use. So each
reference here is written from the op's definition (docs/ops.md, or MLIR's), and uses none of our
code. `row.py` says how to write a row.
"""

from collections import defaultdict

import numpy as np

from references import arith, control, conversions, math, memory, reductions, sync, vector, vregs

TABLE = defaultdict(list)
"""The rows of each op, by the op's name."""

with np.errstate(all="ignore"):  # References overflow and divide by zero on purpose.
    for family in arith, math, conversions, vector, reductions, memory, vregs, control, sync:
        for row in family.rows():
            for name in row.ops.split():
                TABLE[name].append(row)
