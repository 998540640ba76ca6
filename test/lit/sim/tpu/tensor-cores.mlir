// DEFINE: %{run} = mosaic-run %s --random 0 --function

!ref = memref<1xi32>
!sem = memref<!tpu.semaphore>

func.func @own(%i: i32) -> i32 {
  return %i : i32
}
func.func @first(%i: i32) -> i32 {
  %zero = arith.constant 0 : i32
  return %zero : i32
}

// RUN: %{run} halves --target v5p | FileCheck %s --check-prefix=HALVES
// HALVES-DAG: [TensorCore 0] step 1
// HALVES-DAG: [TensorCore 1] step 2
// HALVES: [0, 1, 2]
func.func @halves(%i: i32, %out: !ref) attributes {iteration_bounds = array<i64: 3>,
    dimension_semantics = [#tpu.dimension_semantics<parallel>], window_params = [{transform_indices = @own}]} {
  %zero = arith.constant 0 : index
  tpu.log "step" : [%i] : i32
  memref.store %i, %out[%zero] : !ref
  return
}

// RUN: %{run} one_block --target v6e | FileCheck %s --check-prefix=ALONE
// RUN: not %{run} one_block --target v4 2>&1 | FileCheck %s --check-prefix=SHARED
// ALONE: [1]
// SHARED: error: on TensorCore {{.}}, at grid step ({{.}}), the pipeline writes out0 in a data race
// SHARED-NEXT: note: on TensorCore {{.}}, at grid step ({{.}}), the pipeline writes it
// SHARED-NEXT: note: nothing orders the two
func.func @one_block(%i: i32, %out: !ref) attributes {iteration_bounds = array<i64: 2>,
    dimension_semantics = [#tpu.dimension_semantics<parallel>], window_params = [{transform_indices = @first}]} {
  %zero = arith.constant 0 : index
  memref.store %i, %out[%zero] : !ref
  return
}

// RUN: %{run} core_barrier --target v4 --schedules 3 | FileCheck %s --check-prefix=MET
// RUN: not %{run} core_barrier --target v5e 2>&1 | FileCheck %s --check-prefix=MISSING
// MET-COUNT-2: met
// MISSING: error: 'tpu.sem_signal' reaches TensorCore 1, which does not exist on v5e or does not run the kernel: the last that does is TensorCore 0
func.func @core_barrier(%i: i32, %sem: !sem) attributes {iteration_bounds = array<i64: 2>,
    dimension_semantics = [#tpu.dimension_semantics<parallel>], scratch_operands = 1} {
  %one = arith.constant 1 : i32
  %other = arith.subi %one, %i : i32
  tpu.sem_signal %sem, %one core_id %other : !sem
  tpu.sem_wait %sem, %one : !sem
  tpu.log "met" : [%i] : i32
  return
}

// RUN: not %{run} crowd --target v5p 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not %{run} crowd 2>&1 | FileCheck %s --check-prefix=LIMIT
// CHIP: error: the kernel needs 1000000 of the chip's TensorCores, but v5p has 2; choose another --target
// LIMIT: error: the call needs more than 4096 cores, which is the limit
func.func @crowd(%i: i32) attributes {iteration_bounds = array<i64: 1000000>, dimension_semantics = [#tpu.dimension_semantics<core_parallel>]} {
  return
}
