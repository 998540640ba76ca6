"""Writes the wait for an mbarrier as a loop that gives the hardware no time to sleep for."""

from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm
from mosaic_opt.passes.rewrite import OpWriter, Replacement, RuleSet, apply_rules

_RULES = RuleSet[OpWriter]()
_SHARED = 3
_LOOP = """{{
  .reg .pred is_done;
again:
  mbarrier.try_wait.parity{}.b64 is_done, [$0], $1;
  @is_done bra.uni done;
  bra.uni again;
done:
}}"""
"""The braces make the labels local, so that a kernel can have many of these."""


@_RULES.add("nvvm.mbarrier.try_wait.parity")
def poll(op: ir.OpView, w: OpWriter) -> Replacement:
    barrier, parity, _ = op.operands
    is_shared = isinstance(barrier.type, llvm.PointerType) and barrier.type.address_space == _SHARED
    attributes = {
        "asm_string": ir.StringAttr.get(_LOOP.format(".shared" if is_shared else "")),
        "constraints": ir.StringAttr.get("r,r" if is_shared else "l,r"),
        "has_side_effects": ir.UnitAttr.get(),
    }
    w.create("llvm.inline_asm", [], [barrier, parity], attributes)
    return []


def poll_barriers(module: ir.Operation) -> None:
    apply_rules(module, _RULES, OpWriter)
