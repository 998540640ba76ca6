"""A Pallas kernel, and how softmax.mlirbc was taken from it. Needs JAX, but no TPU."""

import base64
import re
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def softmax(x_ref, out_ref):
    x = x_ref[...]
    exp = jnp.exp(x - x.max(axis=1, keepdims=True))
    out_ref[...] = exp / exp.sum(axis=1, keepdims=True)


array = jax.ShapeDtypeStruct((32, 128), jnp.float32)
block = pl.BlockSpec((8, 128), lambda row: (row, 0))
call = pl.pallas_call(softmax, array, grid=(4,), in_specs=[block], out_specs=block)

if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/(?=examples/)")
    program = jax.export.export(jax.jit(call), platforms=["tpu"])(array).mlir_module()
    body = re.search(r"body\\22: \\22([^\\]+)", program)[1]
    Path(__file__).with_suffix(".mlirbc").write_bytes(base64.b64decode(body))
