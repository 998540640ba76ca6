"""The passes for Mosaic GPU: lowering its dialect, and compiling a kernel to PTX."""
