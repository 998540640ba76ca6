// RUN: mosaic-opt %s --tpu-compile=target=v5e | FileCheck %s
// RUN: not mosaic-opt %s --tpu-compile=target=v6e 2>&1 | FileCheck %s --check-prefix=V6E
// CHECK: tpu.enqueue_dma
// V6E: misaligned: a slice of memory tiled (16,128)(2,1) {{.*}}; it works on v4, v5e and v5p, whose scratch has tiles of 8 rows

!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
!rows = memref<32x256xbf16, #tpu.memory_space<vmem>>
!scratch = memref<64x256xbf16, #tpu.memory_space<vmem>>
func.func @main(%out: !rows, %scratch: !scratch, %sem: !sem) attributes {scratch_operands = 2 : i64} {
  %c0 = arith.constant 0 : i32
  %c8 = arith.constant 8 : i32
  %rows = tpu.memref_slice %scratch[%c8, %c0] : !scratch -> !rows
  tpu.enqueue_dma source(%rows : !rows) target(%out : !rows) target_semaphore(%sem : !sem)
  return
}
