// The worked example of the layout search: only the load from row 3 has to move.
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=5 --canonicalize %layouts | FileCheck %s

// CHECK: %[[A:.*]] = vector.load {{.*}}out_layout = [#tpu.vpad<"32,{3,0},(8,128)">]
// CHECK: %[[B:.*]] = vector.load {{.*}}out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]
// CHECK: %[[MOVED:.*]] = tpu.relayout %[[A]] {in_layout = [#tpu.vpad<"32,{3,0},(8,128)">], out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]}
// CHECK: arith.addf %[[MOVED]], %[[B]]
// CHECK-NOT: tpu.relayout
func.func @main(%x: memref<16x256xf32>, %y: memref<16x256xf32>, %z: memref<16x256xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %a = vector.load %x[%c3, %c0] : memref<16x256xf32>, vector<8x128xf32>
  %b = vector.load %y[%c0, %c0] : memref<16x256xf32>, vector<8x128xf32>
  %sum = arith.addf %a, %b : vector<8x128xf32>
  %exp = math.exp %sum : vector<8x128xf32>
  vector.store %exp, %z[%c0, %c0] : memref<16x256xf32>, vector<8x128xf32>
  return
}
