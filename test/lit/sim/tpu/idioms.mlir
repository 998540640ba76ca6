// What real kernels do on purpose, and chips tolerate, is no error.
// DEFINE: %{run} = mosaic-run %s --random 0 --print --function
// DEFINE: %{fail} = not %{run}

!table = memref<4xi32, #tpu.memory_space<smem>>
!ref = memref<8xf32>
!dma = memref<!tpu.dma_semaphore>

// RUN: %{run} discarded_read 2>&1 | FileCheck %s --check-prefix=DISCARDED
// DISCARDED-NOT: warning
// DISCARDED: [42, 0, 0, 0]
func.func @discarded_read(%x: !table, %out: !table) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %false = arith.constant false
  %fallback = arith.constant 42 : i32
  %past = memref.load %x[%c4] : !table
  %chosen = arith.select %false, %past, %fallback : i32
  memref.store %chosen, %out[%c0] : !table
  return
}

// RUN: %{fail} used_read 2>&1 | FileCheck %s --check-prefix=USED
// USED: kernel.py:2:1: error: 'memref.store' stores undefined data that reaches out0
// USED: kernel.py:1:1: note: the undefined data comes from 'memref.load'{{.*}}out of bounds
func.func @used_read(%x: !table, %out: !table) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %past = memref.load %x[%c4] : !table loc("kernel.py":1:1)
  memref.store %past, %out[%c0] : !table loc("kernel.py":2:1)
  return
}

// RUN: %{run} copy_onto_itself 2>&1 | FileCheck %s --check-prefix=SELF
// SELF-NOT: warning
// SELF: out0: 8 float32
func.func @copy_onto_itself(%out: !ref, %sem: !dma) attributes {scratch_operands = 1} {
  tpu.enqueue_dma source(%out : !ref) target(%out : !ref) target_semaphore(%sem : !dma)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%out : !ref) dst(%out : !ref)
  return
}

// RUN: %{run} equal_writes 2>&1 | FileCheck %s --check-prefix=EQUAL
// EQUAL: warning: 'tpu.enqueue_dma' writes out0{{.*}}[race]
func.func @equal_writes(%x: !ref, %out: !ref, %one: !dma, %two: !dma) attributes {scratch_operands = 2} {
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%one : !dma)
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%two : !dma)
  tpu.wait_dma2 semaphore(%one : !dma) src(%x : !ref) dst(%out : !ref)
  tpu.wait_dma2 semaphore(%two : !dma) src(%x : !ref) dst(%out : !ref)
  return
}

// RUN: %{fail} different_writes 2>&1 | FileCheck %s --check-prefix=DIFFERENT
// DIFFERENT: error: 'tpu.enqueue_dma' writes out0{{.*}}[race]
func.func @different_writes(%x: !ref, %y: !ref, %out: !ref, %one: !dma, %two: !dma) attributes {scratch_operands = 2} {
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%one : !dma)
  tpu.enqueue_dma source(%y : !ref) target(%out : !ref) target_semaphore(%two : !dma)
  tpu.wait_dma2 semaphore(%one : !dma) src(%x : !ref) dst(%out : !ref)
  tpu.wait_dma2 semaphore(%two : !dma) src(%y : !ref) dst(%out : !ref)
  return
}

!rows = memref<13x128xf32, #tpu.memory_space<hbm>>
!block = memref<8x128xf32, #tpu.memory_space<vmem>>
!slice = memref<8x128xf32, #tpu.memory_space<hbm>>

// Rows 13 to 15 are the padding of the last tile, and row 16 is beyond it.
// RUN: %{run} covers_the_padding | FileCheck %s --check-prefix=SELF
func.func @covers_the_padding(%x: !rows, %out: !ref, %block: !block, %sem: !dma) attributes {scratch_operands = 2} {
  %start = arith.constant 8 : i32
  func.call @fetch(%x, %start, %block, %sem) : (!rows, i32, !block, !dma) -> ()
  return
}

// RUN: %{fail} passes_the_padding 2>&1 | FileCheck %s --check-prefix=PAST
// PAST: error: 'tpu.enqueue_dma'{{.*}}out of bounds{{.*}}[bounds]
func.func @passes_the_padding(%x: !rows, %out: !ref, %block: !block, %sem: !dma) attributes {scratch_operands = 2} {
  %start = arith.constant 9 : i32
  func.call @fetch(%x, %start, %block, %sem) : (!rows, i32, !block, !dma) -> ()
  return
}

func.func private @fetch(%x: !rows, %start: i32, %block: !block, %sem: !dma) {
  %c0 = arith.constant 0 : i32
  %slice = tpu.memref_slice %x[%start, %c0] : !rows -> !slice
  tpu.enqueue_dma source(%slice : !slice) target(%block : !block) target_semaphore(%sem : !dma)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%slice : !slice) dst(%block : !block)
  return
}
