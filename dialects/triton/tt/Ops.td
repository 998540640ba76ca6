// All the ops, for the Python classes and the reference.

include "dialects/triton/tt/FunctionOps.td"
include "dialects/triton/tt/MemoryOps.td"
include "dialects/triton/tt/TensorOps.td"
