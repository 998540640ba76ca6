"""The bridge to MLIR, the pass registry, diagnostics and `Kernel`."""
