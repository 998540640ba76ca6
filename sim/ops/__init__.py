"""The rules for MLIR's own dialects, with the meaning that MLIR gives each op.

There is a module for each dialect. They know no chip: a backend combines `RULES` with its own, and
overrides the ops that mean something else to it. What backends' rules share with these is in
`common`.
"""

from mosaic_opt.sim.ops import arith, cf, func, math, memref, scf, ub, vector
from mosaic_opt.sim.rules import RuleSet

RULES = RuleSet(
    arith.RULES,
    cf.RULES,
    func.RULES,
    math.RULES,
    memref.RULES,
    scf.RULES,
    ub.RULES,
    vector.RULES,
)
