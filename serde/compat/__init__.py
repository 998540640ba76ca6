"""Makes the text and bytecode of other MLIR releases fit for MLIR 22's parsers.

JAX follows MLIR's main branch, so its files may be newer than our MLIR, and MLIR has no hook for
reading them. This package edits the bytes before the parser sees them; `source.prepare` is the way
in. Moving to a newer MLIR deletes parts of it:

| When our MLIR has | Delete |
|---|---|
| Binary codes for small floats, affine maps and strided layouts | Those cases of `bytecode.py` |
| An op's newer syntax | Its rule in `newer_text.py`; older files may then need the reverse |
| A newer property, such as a rounding mode | Its entry in `upstream.py` |
| One byte for each element of a mask in hex | `_repack_masks` in `text.py` |
"""
