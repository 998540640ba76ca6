// A tile is 8 rows high, or as low as a short buffer allows. From generation 6, 16-bit scratch has
// tiles of 16 rows, while an operand keeps the tiling that XLA gives it.
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=5 | FileCheck %s --check-prefixes=CHECK,GEN5
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=6 | FileCheck %s --check-prefixes=CHECK,GEN6

// CHECK: memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>>
// CHECK-SAME: memref<3x256xf32, #tpu.tiled<(4,128),[2,1]>>
// CHECK-SAME: memref<512xbf16, #tpu.tiled<(256)(128)(2,1),[1]>>
// CHECK-SAME: memref<32x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>>
// GEN5-SAME: memref<64x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>>
// GEN6-SAME: memref<64x256xbf16, #tpu.tiled<(16,128)(2,1),[2,1]>>
func.func @main(%tall: memref<16x256xf32>, %short: memref<3x256xf32>, %line: memref<512xbf16>, %packed: memref<32x256xbf16>, %scratch: memref<64x256xbf16>) attributes {scratch_operands = 1 : i64} {
  return
}
