"""The rules for the ops of a GPU's kernel, on values that have an axis for the lanes."""

from mosaic_opt.sim.gpu.ops import assembly, control, gpu, llvm, memref, registers
from mosaic_opt.sim.rules import RuleSet

RULES = RuleSet(assembly.RULES, control.RULES, gpu.RULES, llvm.RULES, memref.RULES, registers.RULES)
