"""A Pallas kernel for Hopper, and how gpu_matmul.mlirbc was made from it. Needs JAX, but no GPU."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

import mosaic_opt


def matmul(a_ref, b_ref, out_ref, a_tile, b_tile, barrier):
    rows = pl.ds(64 * jax.lax.axis_index("rows"), 64)
    plgpu.copy_gmem_to_smem(a_ref.at[rows], a_tile, barrier)
    plgpu.copy_gmem_to_smem(b_ref, b_tile, barrier)
    plgpu.barrier_wait(barrier)

    def multiply(accumulator):
        plgpu.wgmma(accumulator, a_tile, b_tile)
        return accumulator[...]

    out_ref[rows] = pl.run_scoped(multiply, plgpu.ACC((64, 64), jnp.float32))


transforms = plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128)
tile = plgpu.SMEM((64, 64), jnp.float16, transforms=transforms)
call = plgpu.kernel(
    matmul,
    out_type=jax.ShapeDtypeStruct((128, 64), jnp.float32),
    scratch_types=[tile, tile, plgpu.Barrier(num_arrivals=2)],
    grid=(2,),
    grid_names=("rows",),
    kernel_name="matmul",
)

if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/(?=examples/)")
    a, b = (jax.ShapeDtypeStruct((rows, 64), jnp.float16) for rows in (128, 64))
    (kernel,) = mosaic_opt.jax_kernels(call, a, b)
    Path(__file__).with_suffix(".mlirbc").write_bytes(mosaic_opt.serialize(kernel))
