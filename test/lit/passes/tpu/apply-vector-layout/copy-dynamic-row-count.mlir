// A copy of a run-time count of rows of an untiled ref needs no proof of alignment.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly none
// RUN: %check-values

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<64x128xf32, #tpu.memory_space<vmem>>, %out: memref<64x128xf32, #tpu.memory_space<vmem>>, %sem: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {scratch_operands = 1 : i64} {
  %c0 = arith.constant 0 : index
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %mask = arith.constant 7 : i32
  %n = arith.andi %word, %mask : i32
  %unit = arith.constant 1 : i32
  %one = arith.constant 1 : i32
  %some = arith.addi %n, %one : i32
  %count = arith.muli %some, %unit : i32
  %zero = arith.constant 0 : i32
  %rows = tpu.memref_slice %in[%count, %zero] <%count> : memref<64x128xf32, #tpu.memory_space<vmem>> -> memref<?x128xf32, #tpu.memory_space<vmem>>
  %room = tpu.memref_slice %out[%zero, %zero] <%count> : memref<64x128xf32, #tpu.memory_space<vmem>> -> memref<?x128xf32, #tpu.memory_space<vmem>>
  tpu.enqueue_dma source(%rows : memref<?x128xf32, #tpu.memory_space<vmem>>) target(%room : memref<?x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
  tpu.wait_dma2 semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%rows : memref<?x128xf32, #tpu.memory_space<vmem>>) dst(%room : memref<?x128xf32, #tpu.memory_space<vmem>>)
  return
}
