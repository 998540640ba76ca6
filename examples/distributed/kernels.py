"""Pallas kernels that talk between devices and cores. Run this to write them out; it needs no TPU.

Each takes `skip`, the name of a wait or barrier to leave out.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import tpu_sc as plsc
from jax.sharding import AbstractDevice, AbstractMesh, NamedSharding, PartitionSpec

CHUNK = (8, 128)
HBM, VMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.VMEM)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR


def barrier(semaphore, *devices):
    for device in devices:
        pl.semaphore_signal(semaphore, device_id=device)
    pl.semaphore_wait(semaphore, len(devices))


def ring(count):
    me = lax.axis_index("x")
    return lax.rem(me + count - 1, count), me, lax.rem(me + 1, count)


def call(kernel, shape, spec, scratch, skip, interpret):
    own_barrier = {"skip_device_barrier": True} if skip == "entry" else {"collective_id": 0}
    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(shape, jnp.float32),
        in_specs=[spec],
        out_specs=spec,
        scratch_shapes=scratch,
        compiler_params=pltpu.CompilerParams(**own_barrier),
        interpret=interpret,
    )


def all_gather(count, skip=None, interpret=False):
    """Every device passes on to the right the chunk that it got last."""

    def all_gather(x, out, own, sent, received):
        left, me, right = ring(count)
        if skip != "entry":
            barrier(pltpu.get_barrier_semaphore(), left, right)
        copy = pltpu.async_copy(x, out.at[me], own)
        if skip != "own":
            copy.wait()

        @pl.loop(0, count - 1)
        def _(step):
            chunk = out.at[lax.rem(me + count - step, count)]
            # A device can be rounds ahead of the next, so each round has a semaphore.
            copy = pltpu.async_remote_copy(chunk, chunk, sent, received.at[step], right)
            if skip != "send":
                copy.wait_send()
            if skip != "receive":
                copy.wait_recv()

    return call(all_gather, (count, *CHUNK), HBM, [DMA, DMA, DMA((count - 1,))], skip, interpret)


def reduce_scatter(count, skip=None, interpret=False):
    """A partial sum goes round the ring, and ends on the device that it is for."""

    def reduce_scatter(x, out, inbox, sent, received, room):
        left, me, right = ring(count)
        if skip != "entry":
            barrier(pltpu.get_barrier_semaphore(), left, right)
        out[...] = x[left]

        @pl.loop(0, count - 1)
        def _(step):
            @pl.when(step > 0)
            def _():
                if skip != "room":
                    pl.semaphore_wait(room)

            copy = pltpu.async_remote_copy(out, inbox, sent, received, right)
            if skip != "send":
                copy.wait_send()
            if skip != "receive":
                copy.wait_recv()
            out[...] = inbox[...] + x[lax.rem(me + 2 * count - 2 - step, count)]

            @pl.when(step < count - 2)
            def _():
                pl.semaphore_signal(room, device_id=left)

    scratch = [pltpu.VMEM(CHUNK, jnp.float32), DMA, DMA, REGULAR]
    return call(reduce_scatter, CHUNK, VMEM, scratch, skip, interpret)


def gather_then_add(count, skip=None, interpret=False):
    """Each device gathers all chunks and adds them up, twice. It gives `count` times their sum.

    Without the barrier in between, a chunk of the second round can end a wait of the first.
    """

    def gather_then_add(x, out, inbox, sent, received, gathered):
        me = lax.axis_index("x")
        others = [lax.rem(me + shift, count) for shift in range(1, count)]
        if skip != "entry":
            barrier(pltpu.get_barrier_semaphore(), *others)
        out[...] = x[...]
        for round in range(2):
            inbox[round, me] = out[...]
            copies = [
                pltpu.async_remote_copy(out, inbox.at[round, me], sent, received, other)
                for other in others
            ]
            for copy in copies:
                if skip != "send":
                    copy.wait_send()
                if skip != "receive":
                    copy.wait_recv()
            if round == 0 and skip != "between":
                barrier(gathered, *others)
            out[...] = inbox[round].sum(axis=0)

    scratch = [pltpu.VMEM((2, count, *CHUNK), jnp.float32), DMA, DMA, REGULAR]
    return call(gather_then_add, CHUNK, VMEM, scratch, skip, interpret)


def sparse_gather(skip=None):
    """The subcores put a table in their shared memory together. Then each gathers 8 rows of it."""

    def sparse_gather(table, indices, out, shared, mine, rows, done):
        subcore = lax.axis_index("subcore")
        part, own = pl.ds(subcore * 8, 8), pl.ds((lax.axis_index("core") * 16 + subcore) * 8, 8)
        copy = pltpu.async_copy(table.at[part], shared.at[part], done)
        if skip != "table":
            copy.wait()
        if skip != "barrier":
            plsc.subcore_barrier()
        copy = pltpu.async_copy(indices.at[own], mine, done)
        if skip != "indices":
            copy.wait()
        copy = pltpu.async_copy(shared.at[mine], rows, done)
        if skip != "gather":
            copy.wait()
        copy = pltpu.async_copy(rows, out.at[own], done)
        if skip != "store":
            copy.wait()

    scratch = [
        pltpu.VMEM_SHARED((128, 128), jnp.float32),
        pltpu.VMEM((8,), jnp.int32),
        pltpu.VMEM((8, 128), jnp.float32),
        DMA,
    ]
    mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore")
    out = jax.ShapeDtypeStruct((256, 128), jnp.float32)
    return pl.kernel(sparse_gather, out, mesh=mesh, scratch_types=scratch)


def on_devices(make, mesh, **options):
    """A function of the devices' inputs, stacked, and the shape that they have."""
    kernel, split = make(mesh.size, **options), PartitionSpec("x")
    stacked = jax.shard_map(
        lambda x: kernel(x[0])[None], mesh=mesh, in_specs=split, out_specs=split, check_vma=False
    )
    shape = (mesh.size, *[mesh.size] * (make is reduce_scatter), *CHUNK)
    return stacked, jax.ShapeDtypeStruct(shape, jnp.float32, sharding=NamedSharding(mesh, split))


def program(make, count, skip=None):
    """StableHLO text, which every command reads."""
    chip = AbstractDevice("TPU v6 lite", 1, "tpu")
    with jax.sharding.use_abstract_mesh(AbstractMesh((count,), ("x",), abstract_device=chip)):
        if make is sparse_gather:
            table = jax.ShapeDtypeStruct((128, 128), jnp.float32)
            function, shapes = make(skip), [table, jax.ShapeDtypeStruct((256,), jnp.int32)]
        else:
            function, *shapes = on_devices(make, jax.sharding.get_abstract_mesh(), skip=skip)
        return (
            jax.jit(function)
            .trace(*shapes)
            .lower(lowering_platforms=("tpu",))
            .as_text(debug_info=True)
        )


if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/(?=examples/)")
    for make, count in (
        (all_gather, 4),
        (reduce_scatter, 4),
        (gather_then_add, 2),
        (sparse_gather, 1),
    ):
        Path(__file__).with_name(f"{make.__name__}.mlir").write_text(program(make, count))
