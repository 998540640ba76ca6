// This dialect has no types of its own.

include "dialects/triton/ttng/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
