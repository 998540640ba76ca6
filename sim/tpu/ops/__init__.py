"""What each op computes on a TPU: MLIR's own dialects, the `tpu` dialect, and a few overrides."""

from mosaic_opt.sim import ops as upstream
from mosaic_opt.sim.rules import RuleSet
from mosaic_opt.sim.tpu.ops import (
    access,
    control,
    conversion,
    debug,
    dma,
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
    dma.RULES,
    elementwise.RULES,
    matmul.RULES,
    movement.RULES,
    reduction.RULES,
    rolling.RULES,
    sync.RULES,
    views.RULES,
    vreg.RULES,
)
