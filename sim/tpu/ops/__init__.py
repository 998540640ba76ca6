"""What each op computes. Importing this package registers the rules."""

from mosaic_opt.sim.interpreter import LEGACY  # TRANSITIONAL
from mosaic_opt.sim.rules import RuleSet
from mosaic_opt.sim.tpu.ops import (  # noqa: F401
    access,
    control,
    conversion,
    debug,
    floating,
    integer,
    matmul,
    movement,
    reduction,
    sync,
    view,
    vreg,
)

RULES = RuleSet(LEGACY, getattr(sync, "RULES", RuleSet()))
