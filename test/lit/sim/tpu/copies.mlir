// DEFINE: %{run} = mosaic-run %s --random 0 --schedules 4 --function
// DEFINE: %{fail} = not %{run}

!ref = memref<8xf32>
!half = memref<4xf32>
!dma = memref<!tpu.dma_semaphore>

// RUN: %{fail} source_overwritten 2>&1 | FileCheck %s --check-prefix=SOURCE
// SOURCE: kernel.py:2:1: error: 'memref.store' writes in0 in a data race
// SOURCE-NEXT: kernel.py:1:1: note: 'tpu.enqueue_dma' reads it
func.func @source_overwritten(%x: !ref, %out: !ref, %sem: !dma) attributes {scratch_operands = 1} {
  %at = arith.constant 7 : index
  %zero = arith.constant 0.0 : f32
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%sem : !dma) loc("kernel.py":1:1)
  func.call @spoil(%x) : (!ref) -> ()
  tpu.wait_dma2 semaphore(%sem : !dma) src(%x : !ref) dst(%out : !ref)
  return
}
func.func private @spoil(%x: !ref) {
  %at = arith.constant 7 : index
  %zero = arith.constant 0.0 : f32
  memref.store %zero, %x[%at] : !ref loc("kernel.py":2:1)
  return
}

// One wait may stand for two copies.
// RUN: %{run} one_wait_for_both | FileCheck %s --check-prefix=FINE
// FINE: out0: 8 float32
func.func @one_wait_for_both(%x: !half, %out: !ref, %sem: !dma) attributes {scratch_operands = 1} {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %low = tpu.memref_slice %out[%c0] : !ref -> !half
  %high = tpu.memref_slice %out[%c4] : !ref -> !half
  tpu.enqueue_dma source(%x : !half) target(%low : !half) target_semaphore(%sem : !dma)
  tpu.enqueue_dma source(%x : !half) target(%high : !half) target_semaphore(%sem : !dma)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%out : !ref) dst(%out : !ref)
  func.call @spoil(%out) : (!ref) -> ()
  return
}

// RUN: %{fail} either_may_end_first 2>&1 | FileCheck %s --check-prefix=EITHER
// EITHER: error: 'memref.store' writes out0 in a data race
// EITHER: note: 'tpu.wait_dma2' waits for 32 bytes, which leaves 32 outstanding on scratch operand 1, so no copy need be done
func.func @either_may_end_first(%x: !ref, %out: !ref, %other: !ref, %sem: !dma) attributes {scratch_operands = 2} {
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%sem : !dma)
  tpu.enqueue_dma source(%x : !ref) target(%other : !ref) target_semaphore(%sem : !dma)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%x : !ref) dst(%out : !ref)
  func.call @spoil(%out) : (!ref) -> ()
  tpu.wait_dma2 semaphore(%sem : !dma) src(%x : !ref) dst(%other : !ref)
  return
}

// RUN: %{fail} wait_too_small 2>&1 | FileCheck %s --check-prefix=SMALL
// SMALL: kernel.py:2:1: error: 'tpu.wait_dma2' waits for 16 bytes on scratch operand 1, but its copy has 32
// SMALL-NEXT: kernel.py:1:1: note: 'tpu.enqueue_dma' starts that copy
// SMALL-NEXT: note: a wait needs refs of the same size as its copy's
func.func @wait_too_small(%x: !ref, %out: !ref, %half: !half, %sem: !dma) attributes {scratch_operands = 2} {
  tpu.enqueue_dma source(%x : !ref) target(%out : !ref) target_semaphore(%sem : !dma) loc("kernel.py":1:1)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%half : !half) dst(%half : !half) loc("kernel.py":2:1)
  return
}

// RUN: %{fail} wait_too_large 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: error: 'tpu.wait_dma2' waits for 32 bytes on scratch operand 1, but its copy has 16
func.func @wait_too_large(%x: !half, %out: !half, %whole: !ref, %sem: !dma) attributes {scratch_operands = 2} {
  tpu.enqueue_dma source(%x : !half) target(%out : !half) target_semaphore(%sem : !dma)
  tpu.wait_dma2 semaphore(%sem : !dma) src(%whole : !ref) dst(%whole : !ref)
  return
}

// RUN: %{fail} copy_outlives_its_buffer 2>&1 | FileCheck %s --check-prefix=SCOPE
// SCOPE: error: the end of a scope writes the buffer of 'memref.alloca' in a data race
func.func @copy_outlives_its_buffer(%x: !ref, %out: !ref, %sem: !dma) attributes {scratch_operands = 1} {
  "tpu.region"() ({
    %buffer = memref.alloca() : !ref
    tpu.enqueue_dma source(%x : !ref) target(%buffer : !ref) target_semaphore(%sem : !dma)
    tpu.yield
  }) : () -> ()
  tpu.wait_dma2 semaphore(%sem : !dma) src(%x : !ref) dst(%out : !ref)
  return
}

// RUN: %{fail} index_map_that_waits 2>&1 | FileCheck %s --check-prefix=MAP
// MAP: error: the index map of out0 must not wait
func.func @index_map_that_waits(%i: i32, %out: !ref) attributes {iteration_bounds = array<i64: 1>, window_params = [{transform_indices = @waiting}]} {
  return
}
func.func @waiting(%i: i32) -> i32 {
  %sem = tpu.sem_barrier : memref<!tpu.semaphore>
  tpu.sem_wait %sem, %i : memref<!tpu.semaphore>
  return %i : i32
}

// A slice as JAX 0.7 and 0.8 write it.
// RUN: %{run} strided_slice | FileCheck %s --check-prefix=STRIDED
// STRIDED: [0.0, 0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 2.0]
func.func @strided_slice(%out: !ref) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : i32
  %twos = arith.constant dense<2.0> : vector<4xf32>
  %high = tpu.memref_slice %out[%c4] : !ref -> memref<4xf32, strided<[1], offset: 4>>
  vector.store %twos, %high[%c0] : memref<4xf32, strided<[1], offset: 4>>, vector<4xf32>
  return
}
