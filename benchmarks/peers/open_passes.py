"""Lowers a kernel for v5e with jaxlib 0.8.1, the last with the C++ passes, and prints it."""

import sys
from pathlib import Path

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.passmanager import PassManager
from jaxlib.mosaic.python import tpu

CHIP = "hardware-generation=5 sublane-count=8 lane-count=128"
UNITS = "mxu-contracting-size=128 mxu-noncontracting-size=128 max-sublanes-in-scratch=72"
STAGES = (
    f"mosaic-serde{{serialize=false}},func.func(tpu-infer-memref-layout{{{CHIP}}}),canonicalize,cse,"
    f"func.func(tpu-canonicalize-mosaic{{{CHIP}}}),canonicalize,cse,"
    f"func.func(tpu-infer-vector-layout{{{CHIP}}},tpu-relayout-insertion{{{CHIP}}},"
    f"tpu-apply-vector-layout{{{CHIP} {UNITS}}}),canonicalize,cse"
)

dialects, context = ir.DialectRegistry(), ir.Context()
_jax_mlir_ext.register_dialects(dialects)
context.append_dialect_registry(dialects)
context.load_all_available_dialects()
tpu.register_dialect(context)
context.allow_unregistered_dialects = True
module = ir.Module.parse(Path(sys.argv[1]).read_bytes(), context)
PassManager.parse(f"builtin.module({STAGES})", context).run(module.operation)
print(module)
