"""Builds Pallas kernels with given blocks, and has libtpu compile them. `ask_libtpu` starts it.

Reads a JSON list of jobs. Writes each one's program to its file, and prints a line of JSON with
the seconds that compiling took, and the error if there was one.
"""

import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental import topologies
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import flash_attention as library

SIDE = 12288
"""The arrays' long dimensions. Each block size of the matmul and of attention divides it."""
ELEMENTS = {"f32": jnp.float32, "bf16": jnp.bfloat16}


def build_elementwise(element, rows, columns):
    def kernel(x, y, out):
        out[...] = x[...] * y[...] + x[...]

    block, whole = pl.BlockSpec((rows, columns), lambda i, j: (i, j)), (SIDE, SIDE)
    grid, out = (pl.cdiv(SIDE, rows), pl.cdiv(SIDE, columns)), jax.ShapeDtypeStruct(whole, element)
    call = pl.pallas_call(kernel, out, grid=grid, in_specs=[block, block], out_specs=block)
    return call, [whole, whole]


def build_matmul(element, m, k, n):
    def kernel(x, y, out, total):
        @pl.when(pl.program_id(2) == 0)
        def _():
            total[...] = jnp.zeros_like(total)

        total[...] += jnp.dot(x[...], y[...], preferred_element_type=jnp.float32)

        @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
        def _():
            out[...] = total[...].astype(out.dtype)

    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((SIDE, SIDE), element),
        grid=(SIDE // m, SIDE // n, SIDE // k),
        in_specs=[
            pl.BlockSpec((m, k), lambda i, j, step: (i, step)),
            pl.BlockSpec((k, n), lambda i, j, step: (step, j)),
        ],
        out_specs=pl.BlockSpec((m, n), lambda i, j, step: (i, j)),
        scratch_shapes=[pltpu.VMEM((m, n), jnp.float32)],
    )
    return call, [(SIDE, SIDE)] * 2


def build_attention(element, queries, keys, keys_at_once, depth):
    blocks = library.BlockSizes(queries, keys, keys_at_once, block_b=1)
    return lambda *qkv: library.flash_attention(*qkv, block_sizes=blocks), [(1, 8, SIDE, depth)] * 3


BUILDERS = {"elementwise": build_elementwise, "matmul": build_matmul, "attention": build_attention}
"""Each takes an element type and block sizes, and returns a function and its operands' shapes."""

for job in json.load(sys.stdin):
    device = topologies.get_topology_desc(f"{job['chip']}:2x2", "tpu").devices[0]
    sharding = jax.sharding.NamedSharding(jax.sharding.Mesh(np.array([device]), "chip"), jax.P())
    element = ELEMENTS[job["element"]]
    function, shapes = BUILDERS[job["kernel"]](element, *job["blocks"])
    operands = (jax.ShapeDtypeStruct(shape, element, sharding=sharding) for shape in shapes)
    lowered, problem = jax.jit(function).lower(*operands), None
    Path(job["file"]).write_text(lowered.as_text())
    start = time.perf_counter()
    try:
        lowered.compile()
    except jax.errors.JaxRuntimeError as error:
        problem = " ".join(str(error).split())
    print(json.dumps({"seconds": time.perf_counter() - start, "error": problem}), flush=True)
