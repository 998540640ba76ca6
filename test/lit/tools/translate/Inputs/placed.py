"""Writes a module whose result is placed on the host only by a trailing `device_put`."""

import re

import jax

function = jax.jit(lambda x: jax.device_put(x + 1, jax.memory.Space.Host))
exported = jax.export.export(function, platforms=["tpu"])(jax.ShapeDtypeStruct((8,), "float32"))
print(re.sub(r', mhlo.memory_kind = "\w+"', "", exported.mlir_module()))
