"""Improves Triton's own TTGIR, and leaves it alone wherever that is in doubt."""

from mosaic_opt.mlir import ir
from mosaic_opt.passes.triton.allocation import Allocation
from mosaic_opt.passes.triton.choosing import choose_layouts
from mosaic_opt.passes.triton.kinds import find_unknown
from mosaic_opt.passes.triton.printing import say

_LEAST_GAIN = 0.05
"""A smaller share of the modelled time is within the model's error."""
_HARMLESS_SHARED_BYTES = 12 << 10
"""With this much, an H100's processor still has room for its most programs of 4 warps."""


def optimize(module: ir.Operation) -> None:
    if "ttg.num-warps" in module.attributes and (unknown := find_unknown(module)):
        say(module, "warning", f"is left as it is, since it {unknown[1]}")
        return
    original = module.clone(ip=False).operation
    choose_layouts(module, _LEAST_GAIN)
    total = Allocation(module).total
    if total > _HARMLESS_SHARED_BYTES and total > Allocation(original).total:
        body = module.regions[0].blocks[0]
        for op in list(body):
            op.erase()
        for op in list(original.regions[0].blocks[0]):
            body.append(op)
