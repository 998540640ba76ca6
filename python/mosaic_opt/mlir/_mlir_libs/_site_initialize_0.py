"""What MLIR's bindings ask of a project when they are first imported."""

from . import append_load_on_create_dialect
from ._bridge import register_dialects

__all__ = ["disable_load_all_available_dialects", "disable_multithreading", "register_dialects"]

# `PassManager.run` keeps the GIL, so a Python pass on a worker thread would wait for ever.
disable_multithreading = True

# These are the dialects of `registerCommonDialects`. The GPU's load when an input has them.
disable_load_all_available_dialects = True
for _name in "arith", "cf", "func", "math", "memref", "scf", "stable_mosaic", "tpu", "ub", "vector":
    append_load_on_create_dialect(_name)
