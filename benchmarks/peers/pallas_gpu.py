"""Three GPU kernels, for us and for Pallas's GPU interpret mode with race detection.

pallas_gpu.py export NAME BLOCKS      prints the program
pallas_gpu.py interpret NAME BLOCKS   runs it, and checks the result
"""

import os
import sys

os.environ["JAX_PLATFORMS"] = "cpu"  # JAX reads this when it is imported.

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

TILE = 64
STEPS = 4
SWIZZLED = (plgpu.TilingTransform((8, TILE)), plgpu.SwizzleTransform(128))
Tile = plgpu.SMEM((TILE, TILE), jnp.float16, transforms=SWIZZLED)


def own_rows() -> pl.Slice:
    return pl.ds(lax.axis_index("block") * TILE, TILE)


def double(x_ref, out_ref, tile, other, barrier):
    """Takes each tile through shared memory, by TMA."""

    @pl.loop(0, STEPS)
    def _(step):
        place = own_rows(), pl.ds(step * TILE, TILE)
        plgpu.copy_gmem_to_smem(x_ref.at[place], tile, barrier)
        plgpu.barrier_wait(barrier)
        other[...] = 2 * tile[...]
        plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(other, out_ref.at[place])
        plgpu.wait_smem_to_gmem(0)


def matmul(x_ref, out_ref, a_tile, b_tile, barrier):
    """Adds up the squares of a row of tiles, with `wgmma`."""

    def with_total(total):
        @pl.loop(0, STEPS)
        def _(step):
            for tile in a_tile, b_tile:
                plgpu.copy_gmem_to_smem(
                    x_ref.at[own_rows(), pl.ds(step * TILE, TILE)], tile, barrier
                )
                plgpu.barrier_wait(barrier)
            plgpu.wgmma(total, a_tile, b_tile)
            plgpu.wgmma_wait(0)

        return total[...]

    out_ref[own_rows()] = pl.run_scoped(with_total, plgpu.ACC((TILE, TILE), jnp.float32))


def add_one(x_ref, out_ref, *unused):
    """Loads and stores global memory directly."""
    out_ref[own_rows()] = x_ref[own_rows()] + 1


action, name, blocks = sys.argv[1:]
x = np.ones((int(blocks) * TILE, STEPS * TILE), np.float16)
body, want = {
    "add_one": (add_one, x + 1),
    "double": (double, 2 * x),
    "matmul": (matmul, np.float32(x[:, :TILE]) * STEPS * TILE),
}[name]
function = jax.jit(
    plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct(want.shape, want.dtype),
        scratch_types=[Tile, Tile, plgpu.Barrier()],
        grid=(int(blocks),),
        grid_names=("block",),
        interpret=InterpretGPUParams(detect_races=True) if action == "interpret" else None,
    )
)
if action == "export":
    print(function.trace(x).lower(lowering_platforms=("cuda",)).as_text())
else:
    np.testing.assert_array_equal(function(x), want)
