"""JAX's causal flash attention at 1x4xLENGTHx128 in bf16, with blocks of 256.

pallas_attention.py export FOLDER LENGTH   writes the kernel and its operands
pallas_attention.py interpret CALLS        runs it in Pallas's TPU interpret mode; prints seconds
"""

import base64
import re
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import flash_attention as library


def attention(q, k, v):
    blocks = library.BlockSizes(block_q=256, block_k_major=256, block_k=256, block_b=1)
    return library.flash_attention(q, k, v, causal=True, block_sizes=blocks)


def make_operands(length):
    rng = np.random.default_rng(0)
    return [(rng.standard_normal((1, 4, length, 128)) / 3).astype(jnp.bfloat16) for _ in "qkv"]


def export(folder, length):
    arrays = make_operands(length)
    program = jax.export.export(jax.jit(attention), platforms=["tpu"])(*arrays).mlir_module()
    body = re.search(r"body\\22: \\22([^\\]+)", program)[1]  # MLIR writes a quote as \22.
    (folder / "attention.mlirbc").write_bytes(base64.b64decode(body))
    inputs = {f"in{number}": array.astype(np.float32) for number, array in enumerate(arrays)}
    np.savez(folder / "attention.npz", **inputs, out0=np.zeros_like(inputs["in0"]))


def interpret(call_count):
    arrays = make_operands(1024)
    with pltpu.force_tpu_interpret_mode():
        for _ in range(call_count):
            start = time.perf_counter()
            attention(*arrays).block_until_ready()
            print(time.perf_counter() - start)


if sys.argv[1] == "export":
    export(Path(sys.argv[2]), int(sys.argv[3]))
else:
    interpret(int(sys.argv[2]))
