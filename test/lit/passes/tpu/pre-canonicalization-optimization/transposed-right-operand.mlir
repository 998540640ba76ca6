// A transpose of the right operand becomes the matmul's dimension numbers.
// RUN: mosaic-opt %s --pre-canonicalization-optimization --canonicalize | FileCheck %s

// CHECK: func.func @subject(%[[LEFT:[^:]*]]: {{[^,]*}}, %[[RIGHT:[^:]*]]:
// CHECK-NOT: tpu.transpose
// CHECK: tpu.matmul %[[LEFT]], %[[RIGHT]], {{.*}}<[1], [1], [0], [0]
func.func @subject(%left: vector<8x256xf32>, %right: vector<128x256xf32>, %sum: vector<8x128xf32>) -> vector<8x128xf32> {
  %turned = tpu.transpose %right, [1, 0] : vector<128x256xf32> -> vector<256x128xf32>
  %result = tpu.matmul %left, %turned, %sum {transpose_lhs_hint = false} : vector<8x256xf32>, vector<256x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return %result : vector<8x128xf32>
}
