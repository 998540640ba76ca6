"""The rules for `tt`, `ttg` and `ttng`, with those of MLIR's own dialects."""

from mosaic_opt.sim import ops
from mosaic_opt.sim.interpreter import RuleSet
from mosaic_opt.sim.triton.ops import (
    asynchronous,
    atomics,
    combining,
    control,
    memory,
    numbers,
    shared,
    tensors,
)

RULES = RuleSet(
    ops.arith.RULES,
    ops.cf.RULES,
    ops.math.RULES,
    ops.scf.RULES,
    ops.ub.RULES,
    asynchronous.RULES,
    atomics.RULES,
    combining.RULES,
    control.RULES,
    memory.RULES,
    numbers.RULES,
    shared.RULES,
    tensors.RULES,
)
