// Loads and stores go to the memory under their views, and leave none behind.
// RUN: mosaic-opt %s --tpu-compile | FileCheck %s
// RUN: %check-values
// RUN: mosaic-opt %s --tpu-compile --verify-by-execution -o %t
// CHECK-NOT: tpu.memref_
// CHECK: tpu.load
// CHECK-NOT: tpu.memref_
// CHECK: tpu.store

!small = memref<5x100xf32>
func.func @main(%in: memref<32x256xf32>, %out: !small) {
  %first = arith.constant 0 : index
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %outer = tpu.memref_slice %in[%c3, %c0] : memref<32x256xf32> -> memref<20x256xf32>
  %inner = tpu.memref_slice %outer[%c3, %c3] : memref<20x256xf32> -> memref<8x128xf32>
  %padded = tpu.memref_pad %out : !small -> memref<8x128xf32>
  %x = vector.load %inner[%first, %first] : memref<8x128xf32>, vector<8x128xf32>
  vector.store %x, %padded[%first, %first] : memref<8x128xf32>, vector<8x128xf32>
  return
}
