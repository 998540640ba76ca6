"""The instructions of PTX that JAX's kernels have. `instruction.py` says how one is defined.

What is not Hopper's rests on the PTX manual and on JAX's lowering, since we have no Blackwell.
"""

from mosaic_opt.sim.gpu.ptx import (  # noqa: F401  # They register their instructions.
    arithmetic,
    conversion,
    copies,
    loads,
    synchronization,
    tcgen05,
    tcgen05_mma,
    tma,
    warpwide,
    wgmma,
)
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS

__all__ = ["INSTRUCTIONS"]
