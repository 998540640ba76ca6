// Every op of the dialect, in the order of the reference.

include "dialects/tpu/AccessOps.td"
include "dialects/tpu/ViewOps.td"
include "dialects/tpu/MovementOps.td"
include "dialects/tpu/ElementwiseOps.td"
include "dialects/tpu/ReductionOps.td"
include "dialects/tpu/MatmulOps.td"
include "dialects/tpu/VregOps.td"
include "dialects/tpu/SemaphoreOps.td"
include "dialects/tpu/DMAOps.td"
include "dialects/tpu/ControlOps.td"
