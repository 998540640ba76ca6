"""Deserializes and prints a kernel with jaxlib alone; importing JAX would only slow it down."""

import sys
from pathlib import Path

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.passmanager import PassManager
from jaxlib.mosaic.python import tpu

registry = ir.DialectRegistry()
_jax_mlir_ext.register_dialects(registry)
with ir.Context() as context:
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    tpu.register_dialect(context)
    context.allow_unregistered_dialects = True
    module = ir.Module.parse(Path(sys.argv[1]).read_bytes())
    PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
    print(module)
