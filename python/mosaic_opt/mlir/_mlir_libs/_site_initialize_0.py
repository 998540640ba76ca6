"""What MLIR's bindings ask of a project when they are first imported."""

from ._bridge import register_dialects

__all__ = ["disable_multithreading", "register_dialects"]

# `PassManager.run` keeps the GIL, so a Python pass on a worker thread would wait for ever.
disable_multithreading = True
