// RUN: mosaic-opt %s --cse | FileCheck %s
// RUN: mosaic-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=LICM
// RUN: mosaic-opt %s --inline | FileCheck %s --check-prefix=INLINE

!v = vector<8xf32>
!ref = memref<8xf32>

// CHECK-LABEL: @loads_merge_until_something_may_write
func.func @loads_merge_until_something_may_write(%ref: !ref, %i: index, %sem: memref<!tpu.dma_semaphore>) -> (!v, !v, !v) {
  // CHECK: %[[BEFORE:.*]] = tpu.vector_load
  // CHECK-NEXT: tpu.wait_dma2
  // CHECK-NEXT: %[[AFTER:.*]] = tpu.vector_load
  // CHECK-NEXT: return %[[BEFORE]], %[[BEFORE]], %[[AFTER]]
  %a = tpu.vector_load %ref[%i] {strides = array<i32>} : !ref, !v,
  %b = tpu.vector_load %ref[%i] {strides = array<i32>} : !ref, !v,
  tpu.wait_dma2 semaphore(%sem : memref<!tpu.dma_semaphore>) src(%ref : !ref) dst(%ref : !ref)
  %c = tpu.vector_load %ref[%i] {strides = array<i32>} : !ref, !v,
  return %a, %b, %c : !v, !v, !v
}

// CHECK-LABEL: @only_pure_ops_go_when_unused
func.func @only_pure_ops_go_when_unused(%x: !v) {
  // CHECK-NEXT: tpu.prng_random_bits
  // CHECK-NEXT: tpu.prng_random_bits
  // CHECK-NEXT: tpu.sem_alloc
  // CHECK-NEXT: return
  %0 = tpu.logistic %x : !v -> !v
  %1 = "tpu.prng_random_bits"() : () -> vector<8xi32>
  %2 = "tpu.prng_random_bits"() : () -> vector<8xi32>
  %3 = tpu.sem_alloc : memref<!tpu.semaphore>
  return
}

// LICM-LABEL: @pure_ops_leave_loops
func.func @pure_ops_leave_loops(%x: !v, %ref: !ref, %n: index) {
  // LICM-NEXT: tpu.logistic
  // LICM-NEXT: scf.for
  // LICM-NEXT: tpu.vector_store
  scf.for %i = %n to %n step %n {
    %y = tpu.logistic %x : !v -> !v
    tpu.vector_store %ref[%n], %y {strides = array<i32>} : !ref, !v,
  }
  return
}

func.func private @helper() -> i32 {
  %id = tpu.device_id : i32
  return %id : i32
}

// INLINE-LABEL: @calls_inline_into_regions
func.func @calls_inline_into_regions() -> i32 {
  // INLINE-NEXT: "tpu.region"
  // INLINE-NEXT: tpu.device_id
  %r = "tpu.region"() ({
    %id = func.call @helper() : () -> i32
    tpu.yield %id : i32
  }) : () -> i32
  return %r : i32
}
