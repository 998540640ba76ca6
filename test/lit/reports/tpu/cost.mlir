// RUN: mosaic-explain %s --target v5e | FileCheck %s
// RUN: mosaic-opt %s --strip-debuginfo --mlir-print-debuginfo | mosaic-explain - --target v5e | FileCheck %s --check-prefix=BARE

// CHECK: vreg ops a step 41
// CHECK: matrix FLOPs a step 262,144
// CHECK: vector FLOPs a step 5,120
// CHECK: bytes moved a step 72 KiB
// CHECK: line matrix vector x-lane load store padding source
// BARE: line matrix vector x-lane load store padding source
// BARE: math.exp 5
func.func @main(%x: memref<8x128xf32>, %w: memref<128x128xf32>, %out: memref<8x128xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  // CHECK: cost.mlir:[[# @LINE + 1]] 1 %a = vector.load
  %a = vector.load %x[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  // CHECK: cost.mlir:[[# @LINE + 1]] 16 %b = vector.load
  %b = vector.load %w[%c0, %c0] : memref<128x128xf32>, vector<128x128xf32>
  %zero = arith.constant dense<0.0> : vector<8x128xf32>
  // CHECK: cost.mlir:[[# @LINE + 1]] 18 %product = tpu.matmul
  %product = tpu.matmul %a, %b, %zero : vector<8x128xf32>, vector<128x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  %result = scf.for %i = %c0 to %c5 step %c1 iter_args(%v = %product) -> vector<8x128xf32> {
    // CHECK: cost.mlir:[[# @LINE + 1]] 5 %next = math.exp
    %next = math.exp %v : vector<8x128xf32>
    scf.yield %next : vector<8x128xf32>
  }
  vector.store %result, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
