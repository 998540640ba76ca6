// A contraction that ends between words has its padding zeroed by selects alone, with no AND.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 3 create_mask, 2 load, 1 matmul, 2 select, 1 store
// RUN: %check-values --atol 1e-4

func.func @main(%lhs: memref<5x12xbf16, #tpu.memory_space<vmem>>, %rhs: memref<12x7xbf16, #tpu.memory_space<vmem>>, %out: memref<5x7xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %a = vector.load %lhs[%c0, %c0] : memref<5x12xbf16, #tpu.memory_space<vmem>>, vector<5x12xbf16>
  %b = vector.load %rhs[%c0, %c0] : memref<12x7xbf16, #tpu.memory_space<vmem>>, vector<12x7xbf16>
  %zero = arith.constant dense<0.0> : vector<5x7xf32>
  %y = tpu.matmul %a, %b, %zero {transpose_lhs_hint = false} : vector<5x12xbf16>, vector<12x7xbf16>, vector<5x7xf32> -> vector<5x7xf32>
  vector.store %y, %out[%c0, %c0] : memref<5x7xf32, #tpu.memory_space<vmem>>, vector<5x7xf32>
  return
}
