// The scalar subcore sends vector subcore 3 + c of its SparseCore c a 7. The vector subcores count
// what they got in the first one's SMEM.

// DEFINE: %{run} = mosaic-run - --random 0 --target v6e --schedules 3
// RUN: %{run} < %s | FileCheck %s
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=4' -o %t.4
// RUN: mosaic-opt %t.4 --mosaic-serde --mosaic-serde='serialize=true target-version=20' -o %t.20
// RUN: grep 'core_type = #tpu.core_type<sc_vector_subcore>, operandSegmentSizes = array<i32: 1, 1, 0, 0, 1>' %t.4
// RUN: grep memory_space_cast %t.20
// RUN: %{run} < %t.4 | FileCheck %s
// RUN: %{run} < %t.20 | FileCheck %s
// CHECK: [21, 28]

// RUN: sed '/loc("counted")/d' %s | not %{run} 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: scratch operand 1 of vector subcore 0 of SparseCore {{.}} in a data race

// RUN: sed 's/subcore_id %%chosen/subcore_id %%seven/' %s | not %{run} 2>&1 | FileCheck %s --check-prefix=HANG
// HANG: error: on vector subcore 3 of SparseCore 0, 'tpu.sem_wait' is in a deadlock: it waits for 7
// HANG: note: on the scalar subcore of SparseCore {{.}}, 'tpu.sem_signal' signalled scratch operand 0 of vector subcore 7
// HANG: note: these wait too: vector subcore 0 of SparseCore 0,

// RUN: not mosaic-run %s --random 0 --target v5e 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: this is a SparseCore kernel, and v5e has no SparseCore; these have: v5p, v6e

!out = memref<2xi32, #tpu.memory_space<hbm>>
!far = memref<1xi32, #tpu.memory_space<hbm>>
!sum = memref<1xi32, #tpu.memory_space<smem>>
!sem = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
!dma = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>

func.func @scalar(%out: !out, %sem: !sem, %sum: !sum, %done: !dma) attributes {scratch_operands = 3, tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  %core = tpu.core_id : i32
  %three = arith.constant 3 : i32
  %seven = arith.constant 7 : i32
  %chosen = arith.addi %core, %three : i32
  tpu.sem_signal %sem, %seven subcore_id %chosen core_type <sc_vector_subcore> : !sem
  return
}

func.func @vector(%out: !out, %sem: !sem, %sum: !sum, %done: !dma) attributes {scratch_operands = 3, tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  %core = tpu.core_id : i32
  %me = tpu.subcore_id : i32
  %id = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %three = arith.constant 3 : i32
  %seven = arith.constant 7 : i32
  %chosen = arith.addi %core, %three : i32
  %is_chosen = arith.cmpi eq, %me, %chosen : i32
  %got = arith.select %is_chosen, %seven, %zero : i32
  memref.store %zero, %sum[%id] : !sum
  tpu.sem_wait %sem, %got : !sem
  tpu.barrier barrier_id(%id)
  %weighted = arith.muli %got, %me : i32
  %old = tpu.fetch_and_add_sync %sum[%zero], %weighted, %zero : !sum, i32 -> i32
  tpu.barrier barrier_id(%id) loc("counted")
  %is_first = arith.cmpi eq, %me, %zero : i32
  scf.if %is_first {
    %slot = tpu.memref_slice %out[%core] : !out -> !far
    tpu.enqueue_dma source(%sum : !sum) target(%slot : !far) target_semaphore(%done : !dma)
    tpu.wait_dma2 semaphore(%done : !dma) src(%sum : !sum) dst(%slot : !far)
  }
  return
}
