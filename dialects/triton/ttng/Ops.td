// All the ops, for the Python classes and the reference.

include "dialects/triton/ttng/HardwareOps.td"
