// All the ops, for the Python classes and the reference.

include "dialects/triton/ttg/SharedOps.td"
