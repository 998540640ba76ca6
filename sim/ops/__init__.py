"""The rules for MLIR's own dialects."""

from mosaic_opt.sim.rules import RuleSet

RULES = RuleSet()
