// On a SparseCore, the enabled lanes of a load or store lie side by side in memory.
// RUN: mosaic-run %s --random 0 --print | FileCheck %s
// CHECK: out0: 8 int32
// CHECK-NEXT: [1, 3, 5, 7, 0, 0, 0, 0]
// CHECK: out1: 8 int32
// CHECK-NEXT: [0, 1, 0, 3, 0, 5, 0, 7]

!ref = memref<8xi32, #tpu.memory_space<vmem>>

func.func @main(%packed: !ref, %spread: !ref) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0> : vector<8xi32>
  %lanes = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>
  %odd = arith.constant dense<[false, true, false, true, false, true, false, true]> : vector<8xi1>
  tpu.vector_store %packed[%c0], %lanes masked %odd {strides = array<i32>} : !ref, vector<8xi32>, vector<8xi1>
  %loaded = tpu.vector_load %packed[%c0] masked %odd {strides = array<i32>} : !ref, vector<8xi32>, vector<8xi1>
  %cleaned = arith.select %odd, %loaded, %zeros : vector<8xi1>, vector<8xi32>
  vector.store %cleaned, %spread[%c0] : !ref, vector<8xi32>
  return
}
