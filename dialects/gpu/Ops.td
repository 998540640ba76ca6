// Every op of the dialect, in the order of the reference.

include "dialects/gpu/CopyOps.td"
include "dialects/gpu/MatmulOps.td"
include "dialects/gpu/TensorMemoryOps.td"
include "dialects/gpu/VectorOps.td"
include "dialects/gpu/RegionOps.td"
