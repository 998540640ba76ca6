"""Pallas kernels for a GPU. Two of them can be given a fault that JAX's own kernels have had."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

SWIZZLED = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))


def kernel(body, shape, dtype, scratch=(), **options):
    return plgpu.kernel(
        body, out_type=jax.ShapeDtypeStruct(shape, dtype), scratch_types=scratch, **options
    )


def add_one(x):
    def add_one(x_ref, out_ref):
        row = lax.axis_index("row")
        out_ref[row] = x_ref[row] + 1

    return kernel(add_one, x.shape, x.dtype, grid=x.shape[:1], grid_names=("row",))(x)


def copy_tile(x):
    def body(x_ref, out_ref, tile, barrier):
        plgpu.copy_gmem_to_smem(x_ref.at[64:128, 128:192], tile, barrier)
        plgpu.barrier_wait(barrier)
        out_ref[...] = plgpu.load(tile, (), layout=plgpu.Layout.WGMMA)

    scratch = [plgpu.SMEM((64, 64), x.dtype, transforms=SWIZZLED), plgpu.Barrier()]
    return kernel(body, (64, 64), x.dtype, scratch)(x)


def multicast(x, cluster, axis):
    """Every block loads all of `x`, together with those that differ from it only along `axis`."""
    names = ("a", "b")[: len(cluster)]

    def body(x_ref, out_ref, tile, barrier, everyone):
        plgpu.copy_gmem_to_smem(x_ref, tile, barrier, collective_axes=axis)
        plgpu.barrier_wait(barrier)
        out_ref[tuple(map(lax.axis_index, names))] = tile[...]
        plgpu.barrier_arrive(everyone)
        plgpu.barrier_wait(everyone)

    scratch = [
        plgpu.SMEM(x.shape, x.dtype),
        plgpu.Barrier(),
        plgpu.ClusterBarrier(collective_axes=(names,)),
    ]
    options = {"cluster": cluster, "cluster_names": names}
    return kernel(body, (*cluster, *x.shape), x.dtype, scratch, **options)(x)


def hopper_matmul(a, b):
    (m, k), n = a.shape, b.shape[1]

    def body(a_ref, b_ref, out_ref):
        def with_total(total):
            def step(_, a_tile, b_tile):
                plgpu.wgmma(total, a_tile, b_tile)
                plgpu.wgmma_wait(1)

            spec = functools.partial(plgpu.BlockSpec, transforms=SWIZZLED, delay_release=1)
            specs = [spec((m, 64), lambda i: (0, i)), spec((64, n), lambda i: (i, 0))]
            pipeline = plgpu.emit_pipeline(
                step, grid=(k // 64,), in_specs=specs, max_concurrent_steps=2
            )
            pipeline(a_ref, b_ref)
            return total[...]

        out_ref[...] = pl.run_scoped(with_total, plgpu.ACC((m, n), jnp.float32))

    return kernel(body, (m, n), jnp.float32)(a, b)


def pair_matmul(a, b, *, frees_locally=False):
    """Two blocks compute `a @ b` twice, in one accumulator.

    The first block's MMA writes the tensor memory of both. With `frees_locally`, it waits only for
    its own block to have read the first result.
    """

    def body(a_ref, b_ref, out_ref, a_tile, b_tile, total, loaded, multiplied, was_read):
        rank = lax.axis_index("pair")
        for source, tile, axis in (a_ref, a_tile, 0), (b_ref, b_tile, 1):
            partition = plgpu.CopyPartition.PARTITIONED(axis)
            plgpu.copy_gmem_to_smem(
                source, tile, loaded, collective_axes="pair", leader_tracked=partition
            )
        pl.when(rank == 0)(lambda: plgpu.barrier_wait(loaded))
        for repeat in range(2):

            @pl.when(rank == 0)
            def _():
                plgpu.tcgen05_mma(
                    total, a_tile, b_tile, multiplied, accumulate=False, collective_axis="pair"
                )  # The reuse.

            plgpu.barrier_wait(multiplied)
            out_ref[repeat, pl.ds(rank * 128, 128)] = plgpu.async_load_tmem(total)  # The read.
            plgpu.wait_load_tmem()
            plgpu.barrier_arrive(was_read)
            plgpu.barrier_wait(was_read)

    was_read = plgpu.Barrier(orders_tensor_core=True)
    if not frees_locally:
        was_read = plgpu.ClusterBarrier(collective_axes=("pair",), orders_tensor_core=True)
    scratch = [
        plgpu.SMEM((128, 64), a.dtype, transforms=SWIZZLED),
        plgpu.SMEM((64, 64), b.dtype, transforms=SWIZZLED),
        plgpu.TMEM((128, 128), jnp.float32, collective=True),
        plgpu.Barrier(num_arrivals=2),
        plgpu.Barrier(orders_tensor_core=True),
        was_read,
    ]
    options = {"cluster": (2,), "cluster_names": ("pair",)}
    return kernel(body, (2, 256, 128), jnp.float32, scratch, **options)(a, b)


def steal_rows(x, *, waits_for_readers=True):
    """Two warpgroups add 1 to their halves of each row. A block takes rows until none is left.

    Without `waits_for_readers`, one may ask for the next row while the other has yet to read this.
    """

    def body(x_ref, out_ref, answer, answered, was_read):
        half = pl.ds(lax.axis_index("thread") * 128, 128)

        def step(state):
            row, _ = state
            plgpu.try_cluster_cancel(answer, answered)  # The overwriting.
            out_ref[row, half] = x_ref[row, half] + 1
            plgpu.barrier_wait(answered)
            (row,), is_taken = plgpu.query_cluster_cancel(answer, grid_names=("row",))  # The index.
            if waits_for_readers:
                plgpu.barrier_arrive(was_read)
                plgpu.barrier_wait(was_read)
            return row, is_taken

        lax.while_loop(lambda state: state[1], step, (lax.axis_index("row"), True))

    scratch = [plgpu.TryClusterCancelResult(), *[plgpu.Barrier(num_arrivals=2)] * 2]
    options = {
        "grid": x.shape[:1],
        "grid_names": ("row",),
        "num_threads": 2,
        "thread_name": "thread",
    }
    return kernel(body, x.shape, x.dtype, scratch, **options)(x)
