// RUN: mosaic-opt %s | mosaic-opt | FileCheck %s
// RUN: mosaic-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC

!sem = memref<!tpu.semaphore>

// CHECK-LABEL: @ids_keep_their_roles
// CHECK-SAME: %[[SEM:.*]]: memref<{{.*}}>, %[[N:.*]]: i32, %[[ID:.*]]: i32)
func.func @ids_keep_their_roles(%sem: !sem, %n: i32, %id: i32)
    attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // CHECK: tpu.sem_signal %[[SEM]], %[[N]] device_id %[[ID]] :
  // GENERIC: array<i32: 1, 1, 1, 0, 0>
  tpu.sem_signal %sem, %n device_id %id : !sem
  // CHECK: tpu.sem_signal %[[SEM]], %[[N]] core_id %[[ID]] :
  // GENERIC: array<i32: 1, 1, 0, 1, 0>
  tpu.sem_signal %sem, %n core_id %id : !sem
  // CHECK: tpu.sem_signal %[[SEM]], %[[N]] subcore_id %[[ID]] :
  // GENERIC: array<i32: 1, 1, 0, 0, 1>
  tpu.sem_signal %sem, %n subcore_id %id : !sem
  // CHECK: tpu.sem_signal %[[SEM]], %[[N]] core_id %[[ID]] core_type <tc> :
  tpu.sem_signal %sem, %n core_id %id core_type <tc> : !sem
  return
}

// CHECK-LABEL: @a_tensor_core_may_signal_a_remote_vector_subcore
func.func @a_tensor_core_may_signal_a_remote_vector_subcore(%sem: !sem, %n: i32) {
  // CHECK: device_id %{{.*}} core_id %{{.*}} subcore_id %{{.*}} core_type <sc_vector_subcore> :
  tpu.sem_signal %sem, %n device_id %n core_id %n subcore_id %n core_type <sc_vector_subcore> : !sem
  return
}
