// A signal's target defaults to its issuer, and any other target needs an id.
// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --tpu-compile | FileCheck %s

!theirs = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
func.func @signals(%own: memref<!tpu.semaphore>, %theirs: !theirs, %n: i32, %id: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // CHECK: tpu.sem_signal %{{[^ ]*}}, %{{[^ ]*}} : memref<!tpu.semaphore>
  tpu.sem_signal %own, %n : memref<!tpu.semaphore>
  // CHECK-NEXT: tpu.sem_signal {{.*}} core_id {{.*}} subcore_id {{.*}} sc_vector_subcore
  tpu.sem_signal %theirs, %n core_id %id subcore_id %id : !theirs
  return
}

// -----

!theirs = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
func.func @no_id(%theirs: !theirs, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{needs a device_id or a core_id to signal sc_vector_subcore from sc_scalar_subcore}}
  tpu.sem_signal %theirs, %n : !theirs
  return
}
