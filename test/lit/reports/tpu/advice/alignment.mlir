// RUN: mosaic-explain %s --target v5e | FileCheck %s
func.func @main(%row: memref<1xi32, #tpu.memory_space<smem>>, %x: memref<64x256xbf16>, %out: memref<32x256xbf16>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %any = memref.load %row[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %at = arith.index_cast %any : i32 to index
  // CHECK: alignment.mlir:[[# @LINE + 3]]: the index in dimension 0 is not known to be a multiple of 8, only of 1
  // CHECK-NEXT: say so with pl.multiple_of(..., 8)
  // CHECK-NOT: multiple of
  %a = vector.load %x[%at, %c0] : memref<64x256xbf16>, vector<16x256xbf16>
  %promised = tpu.assume_multiple %at, 16 : index
  %b = vector.load %x[%promised, %c0] : memref<64x256xbf16>, vector<16x256xbf16>
  vector.store %a, %out[%c0, %c0] : memref<32x256xbf16>, vector<16x256xbf16>
  vector.store %b, %out[%c16, %c0] : memref<32x256xbf16>, vector<16x256xbf16>
  return
}
