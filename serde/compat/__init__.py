"""Makes the bytecode and text of other MLIR versions readable by MLIR 22."""
