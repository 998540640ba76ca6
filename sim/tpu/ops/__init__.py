"""What each op computes on a TPU: MLIR's own dialects, the `tpu` dialect, and a few overrides."""

from mosaic_opt.sim import ops as upstream
from mosaic_opt.sim.interpreter import LEGACY  # TRANSITIONAL
from mosaic_opt.sim.rules import RuleSet
from mosaic_opt.sim.tpu.ops import (
    access,
    control,
    conversion,
    debug,
    elementwise,
    matmul,
    movement,
    overrides,
    reduction,
    rolling,
    sync,
    views,
    vreg,
)

RULES = RuleSet(
    upstream.RULES,
    overrides.RULES,
    access.RULES,
    control.RULES,
    conversion.RULES,
    debug.RULES,
    elementwise.RULES,
    matmul.RULES,
    movement.RULES,
    reduction.RULES,
    rolling.RULES,
    getattr(sync, "RULES", LEGACY),  # TRANSITIONAL
    views.RULES,
    vreg.RULES,
)
