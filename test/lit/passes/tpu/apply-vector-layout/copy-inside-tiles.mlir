// Copies of views that start or end inside a tile.
// RUN: mosaic-opt %s --tpu-compile | FileCheck %s
// RUN: %check-values

!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
!wide = memref<21x256xf32, #tpu.memory_space<vmem>>
!narrow = memref<32x128xf32, #tpu.memory_space<vmem>>
!row = memref<1x256xf32, #tpu.memory_space<vmem>>
!rows = memref<8x128xf32, #tpu.memory_space<vmem>>
!tail = memref<5x256xf32, #tpu.memory_space<vmem>>
!short = memref<5x100xf32, #tpu.memory_space<vmem>>
!some = memref<?x128xf32, #tpu.memory_space<vmem>>

// CHECK-LABEL: @main
func.func @main(%at: memref<1xi32, #tpu.memory_space<smem>>, %wide: !wide, %narrow: !narrow,
                %row: !row, %rows: !rows, %tail: !tail, %edge: !rows, %short: !short, %sem: !sem) attributes {scratch_operands = 1 : i64} {
  %first = arith.constant 0 : index
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %c8 = arith.constant 8 : i32
  %c15 = arith.constant 15 : i32
  %c16 = arith.constant 16 : i32

  // The two sublanes of any one row are eight apart.
  // CHECK: %[[ROW:.*]] = tpu.reinterpret_cast {{.*}} -> memref<1x256xf32, #tpu.tiled<(1,128),[{{[0-9]+}},8]>
  // CHECK: tpu.enqueue_dma source(%[[ROW]]
  %word = memref.load %at[%first] : memref<1xi32, #tpu.memory_space<smem>>
  %any = arith.andi %word, %c15 : i32
  %0 = tpu.memref_slice %wide[%any, %c0] : !wide -> !row
  tpu.enqueue_dma source(%0 : !row) target(%row : !row) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%0 : !row) dst(%row : !row)

  // With 128 lanes, each row follows the one before it, across tiles too.
  // CHECK: %[[ROWS:.*]] = tpu.memref_slice {{.*}} -> memref<8x128xf32, #tpu.tiled<(1,128)
  // CHECK: tpu.enqueue_dma source(%[[ROWS]]
  %1 = tpu.memref_slice %narrow[%c3, %c0] : !narrow -> !rows
  tpu.enqueue_dma source(%1 : !rows) target(%rows : !rows) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%1 : !rows) dst(%rows : !rows)

  // The last, partial tile.
  // CHECK: %[[TAIL:.*]] = tpu.reinterpret_cast {{.*}} -> memref<5x256xf32, #tpu.tiled<(8,128)
  // CHECK: tpu.enqueue_dma source(%[[TAIL]]
  %2 = tpu.memref_slice %wide[%c16, %c0] : !wide -> !tail
  tpu.enqueue_dma source(%2 : !tail) target(%tail : !tail) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%2 : !tail) dst(%tail : !tail)

  // A size that turns out constant, as that of a pipeline's edge block does, leaves no cast.
  // CHECK-NOT: memref.cast
  // CHECK: tpu.enqueue_dma source(%{{.*}} : memref<8x128xf32
  %size = arith.subi %c16, %c8 : i32
  %promised = tpu.assume_multiple %size, 8 : i32
  %3 = tpu.memref_slice %narrow[%c8, %c0] <%promised> : !narrow -> !some
  %4 = tpu.memref_slice %edge[%c0, %c0] <%promised> : !rows -> !some
  tpu.enqueue_dma source(%3 : !some) target(%4 : !some) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%3 : !some) dst(%4 : !some)

  // Memory whose padding is used keeps its whole tiles.
  // CHECK: tpu.memref_pad {{.*}} -> memref<8x128xf32, #tpu.tiled<(8,128)
  %5 = tpu.memref_pad %short : !short -> !rows
  tpu.enqueue_dma source(%rows : !rows) target(%5 : !rows) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%rows : !rows) dst(%5 : !rows)
  return
}
