// RUN: mosaic-explain %s | FileCheck %s
func.func @main(%x: memref<16x128xbf16>, %out: memref<16x128xbf16>) {
  %c0 = arith.constant 0 : index
  %a = vector.load %x[%c0, %c0] : memref<16x128xbf16>, vector<16x128xbf16>
  // CHECK: widened-type.mlir:[[# @LINE + 3]]: [v4] v4 has no arith.mulf of bf16, so it is widened
  // CHECK-NEXT: cast to f32 once, and back after the last op; it is native on v6e, 7x
  // CHECK-NOT: v6e has no
  %b = arith.mulf %a, %a : vector<16x128xbf16>
  vector.store %b, %out[%c0, %c0] : memref<16x128xbf16>, vector<16x128xbf16>
  return
}
