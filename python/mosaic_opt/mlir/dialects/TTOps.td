// MLIR's CMake rules want the definitions beside the Python module that they generate.
include "dialects/triton/tt/Ops.td"
