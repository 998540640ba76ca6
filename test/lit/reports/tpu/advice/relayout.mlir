// RUN: mosaic-explain %s --target v5e | FileCheck %s
func.func @main(%x: memref<64x256xf32>, %out: memref<56x128xf32>) {
  %c0 = arith.constant 0 : index
  %a = vector.load %x[%c0, %c0] : memref<64x256xf32>, vector<64x256xf32>
  %e = math.exp %a : vector<64x256xf32>
  %left = vector.extract_strided_slice %e {offsets = [0, 0], sizes = [56, 128], strides = [1, 1]} : vector<64x256xf32> to vector<56x128xf32>
  %right = vector.extract_strided_slice %e {offsets = [3, 5], sizes = [56, 128], strides = [1, 1]} : vector<64x256xf32> to vector<56x128xf32>
  %sum = arith.addf %left, %right : vector<56x128xf32>
  vector.store %sum, %out[%c0, %c0] : memref<56x128xf32>, vector<56x128xf32>
  return
}
// CHECK: relayout of vector<56x128xf32>, {{[0-9]+}} ops: vector.extract_strided_slice at relayout.mlir:7 (32,{3,5},(8,128)) to arith.addf at relayout.mlir:8 (32,{0,0},(8,128))
// CHECK: relayout.mlir:8: {{[0-9]+}} ops move a vector<56x128xf32> from how vector.extract_strided_slice at line 7 leaves it to how arith.addf needs it
// CHECK-NEXT: at multiples of 8 rows and 128 lanes
