// RUN: not mosaic-explain %s --target v5e --check 2>&1 | FileCheck %s --check-prefix=TABLE
// TABLE: memory cannot fit
// TABLE: SMEM, of 1 MiB 1.125 MiB
// TABLE: in0 smem, kernel 64x4608xi32 1.125 MiB 1.125 MiB 1 1.125 MiB
// TABLE: SMEM cannot fit: 1.125 MiB of buffers, against 1 MiB
// TABLE-NEXT: shrink dimension 0 of in0 from 64 to 56 or less; or keep it in HBM
// TABLE: error: the kernel cannot fit on v5e

func.func @main(%i: i32, %table: memref<64x4608xi32, #tpu.memory_space<smem>>, %out: memref<8x128xi32>)
    attributes {iteration_bounds = array<i64: 4>, scalar_prefetch = 1} {
  %c0 = arith.constant 0 : index
  %entry = memref.load %table[%c0, %c0] : memref<64x4608xi32, #tpu.memory_space<smem>>
  %all = vector.broadcast %entry : i32 to vector<8x128xi32>
  vector.store %all, %out[%c0, %c0] : memref<8x128xi32>, vector<8x128xi32>
  return
}
