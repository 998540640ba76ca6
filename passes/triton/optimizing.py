"""Improves Triton's own TTGIR, and leaves it alone wherever that is in doubt."""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.triton.encodings import EncodingError, encoding_of, is_tensor
from mosaic_opt.mlir import ir
from mosaic_opt.passes.triton.allocation import Allocation
from mosaic_opt.passes.triton.choosing import choose_layouts
from mosaic_opt.passes.triton.kinds import threads_of_module
from mosaic_opt.passes.triton.printing import say

_LEAST_GAIN = 0.05
"""A smaller share of the modelled time is within the model's error."""
_HARMLESS_SHARED_BYTES = 12 << 10
"""With this much, an H100's processor still has room for its most programs of 4 warps."""


def _find_obstacle(module: ir.Operation) -> str | None:
    for op in nested_ops(module):
        if op.name.startswith(("ttng.tc_gen5", "ttng.tmem")):
            return "uses tensor memory, which is only read and written"
        try:
            for result in filter(is_tensor, op.results):
                encoding_of(result)
        except EncodingError as error:
            return str(error)
    return None


def optimize(module: ir.Operation) -> None:
    threads_of_module(module)
    if obstacle := _find_obstacle(module):
        say(module, "warning", f"is left as it is, since it {obstacle}")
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
