// RUN: mosaic-opt %s --tpu-compile | FileCheck %s

// CHECK: (%{{.*}}: memref<16xf32>)
// CHECK: vector.load {{.*}} : memref<16xf32>, vector<8xf32>
// CHECK-NEXT: math.exp %{{[0-9]+}} : vector<8xf32>
func.func @main(%ref: memref<16xf32>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  %c0 = arith.constant 0 : index
  %x = vector.load %ref[%c0] : memref<16xf32>, vector<8xf32>
  %y = math.exp %x : vector<8xf32>
  vector.store %y, %ref[%c0] : memref<16xf32>, vector<8xf32>
  return
}
