"""Writes an export with two symbolic sizes and a constraint."""

import sys

import jax

shape = jax.export.symbolic_shape("2*b, k", constraints=["b >= 4"])
exported = jax.export.export(jax.jit(lambda x: x + 1), platforms=["tpu", "cpu"])(
    jax.ShapeDtypeStruct(shape, "float32")
)
sys.stdout.buffer.write(exported.serialize())
