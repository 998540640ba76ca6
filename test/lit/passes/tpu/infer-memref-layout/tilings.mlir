// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=5 | FileCheck %s --check-prefixes=CHECK,V5
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=6 | FileCheck %s --check-prefixes=CHECK,V6

// CHECK-LABEL: @operands
// CHECK-SAME: memref<32x256xf32, #tpu.tiled<(8,128),[2,1]>>
// CHECK-SAME: memref<32x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>>
// CHECK-SAME: memref<3x256xf32, #tpu.tiled<(4,128),[2,1]>>
func.func @operands(%usual: memref<32x256xf32>, %packed: memref<32x256xbf16>, %low: memref<3x256xf32>) {
  return
}

// CHECK-LABEL: @scratch
// CHECK-SAME: memref<32x128xf32, #tpu.tiled<(1,128),[1,1]>>
// V5-SAME: memref<32x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>>
// V6-SAME: memref<32x256xbf16, #tpu.tiled<(16,128)(2,1),[2,1]>>
func.func @scratch(%narrow: memref<32x128xf32>, %packed: memref<32x256xbf16>) attributes {scratch_operands = 2 : i64} {
  return
}

// CHECK-LABEL: @operand_that_is_one_tile_wide
// CHECK-SAME: %[[IN:.*]]: memref<32x128xf32, #tpu.tiled<(8,128),[1,1]>>
// CHECK: %[[ROWS:.*]] = tpu.reinterpret_cast %[[IN]] {{.*}} memref<32x128xf32, #tpu.tiled<(1,128),[1,1]>>
// CHECK: %[[PLAIN:.*]] = tpu.erase_memref_layout %[[ROWS]]
// CHECK: vector.load %[[PLAIN]]
func.func @operand_that_is_one_tile_wide(%in: memref<32x128xf32>, %i: index) -> vector<8x128xf32> {
  %x = vector.load %in[%i, %i] : memref<32x128xf32>, vector<8x128xf32>
  return %x : vector<8x128xf32>
}
