// RUN: mosaic-explain %s --target v5e | FileCheck %s
func.func @main(%x: memref<128x128xf32>, %out: memref<128x128xf32>) {
  %c0 = arith.constant 0 : index
  %a = vector.load %x[%c0, %c0] : memref<128x128xf32>, vector<128x128xf32>
  %zero = arith.constant dense<0.0> : vector<128x128xf32>
  // CHECK: hidden-transpose.mlir:[[# @LINE + 2]]: this line needs the transpose unit, as rows become lanes
  // CHECK-NEXT: contract the left operand's last
  %gram = tpu.matmul %a, %a, %zero {dimension_numbers = #tpu.dot_dimension_numbers<[0], [0], [1], [1], [0, 1, 1, 1], [], []>} : vector<128x128xf32>, vector<128x128xf32>, vector<128x128xf32> -> vector<128x128xf32>
  vector.store %gram, %out[%c0, %c0] : memref<128x128xf32>, vector<128x128xf32>
  return
}
