// A reduction from a constant stays replicated, so broadcasting it back is free.
// RUN: mosaic-opt %examples/softmax.mlirbc --mosaic-serde --tpu-compile | \
// RUN:   %count-ops exactly 2 all_reduce, 1 divf, 1 exp, 1 load, 1 store, 1 subf
