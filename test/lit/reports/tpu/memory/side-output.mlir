// RUN: mosaic-explain %s --memory-only | FileCheck %s --check-prefix=BATCH
// BATCH: v4 v5e v5p v6e 7x
// BATCH-NEXT: memory cannot fit cannot fit cannot fit cannot fit cannot fit
// BATCH: in0 vmem, pipeline 8x8192x256xbf16 32 MiB 32 MiB 2 64 MiB
// BATCH: [v6e] VMEM cannot fit: 64.008 MiB of buffers, against 32 MiB
// BATCH-NEXT: shrink dimension 0 of in0 from 8 to 3 or less, and with it out0; out0 (8x128) holds it at a multiple of 8, so first give that array a dimension of size 1 before its last; or set vmem_limit_bytes to 65 MiB

// RUN: mosaic-explain %s --memory-only --check --target v6e --vmem-limit 68157440 | FileCheck %s --check-prefix=RAISED
// RAISED: memory fits
// RAISED: kernel's limit 65 MiB

func.func @main(%i: i32, %x: memref<8x8192x256xbf16>, %side: memref<8x128xf32>) attributes {
    iteration_bounds = array<i64: 4>,
    window_params = [{transform_indices = @three}, {transform_indices = @two}]} {
  %c0 = arith.constant 0 : index
  %part = vector.load %x[%c0, %c0, %c0] : memref<8x8192x256xbf16>, vector<1x8x128xbf16>
  %rows = vector.shape_cast %part : vector<1x8x128xbf16> to vector<8x128xbf16>
  %wide = arith.extf %rows : vector<8x128xbf16> to vector<8x128xf32>
  vector.store %wide, %side[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
func.func @three(%i: i32) -> (i32, i32, i32) {
  %c0 = arith.constant 0 : i32
  return %i, %c0, %c0 : i32, i32, i32
}
func.func @two(%i: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  return %i, %c0 : i32, i32
}
