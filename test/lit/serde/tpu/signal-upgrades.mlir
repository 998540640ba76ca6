// RUN: mosaic-opt %s --split-input-file --mosaic-serde | FileCheck %s

// In version 1, a third operand is the device.
module attributes {stable_mosaic.version = 1 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: tpu.sem_signal %arg0, %arg1 :
    "stable_mosaic.tpu.sem_signal"(%sem, %n) : (memref<!tpu.semaphore>, i32) -> ()
    // CHECK: tpu.sem_signal %arg0, %arg1 device_id %arg2 :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 2 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: tpu.sem_signal %arg0, %arg1 core_id %arg2 :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

// The core of a scalar subcore is no count of vector subcores.
module attributes {stable_mosaic.version = 3 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: tpu.sem_signal %arg0, %arg1 core_id %arg2 core_type <sc_scalar_subcore> :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {core_type = #tpu.core_type<sc_scalar_subcore>, operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_vector_subcore>} : () -> ()
}

// -----

// Four segments, as released JAX wrote version 4.
module attributes {stable_mosaic.version = 4 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: %[[SEM:.*]] = memref.memory_space_cast %arg0 {{.*}}<semaphore_mem, sc_vector_subcore>>
    // CHECK: tpu.sem_signal %[[SEM]], %arg1 core_id %arg2 :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {core_type = #tpu.core_type<sc_vector_subcore>, operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_scalar_subcore>} : () -> ()
}

// -----

// Five segments are split already.
module attributes {stable_mosaic.version = 4 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: tpu.sem_signal %arg0, %arg1 core_id %arg2 subcore_id %arg2 :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 1, 1>} : (memref<!tpu.semaphore>, i32, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_vector_subcore>} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 13 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32, %id: i32):
    // CHECK: %[[SIXTEEN:.*]] = arith.constant 16 : i32
    // CHECK: %[[CORE:.*]] = arith.divui %arg2, %[[SIXTEEN]]
    // CHECK: %[[SUBCORE:.*]] = arith.remui %arg2, %[[SIXTEEN]]
    // CHECK: tpu.sem_signal %arg0, %arg1 core_id %[[CORE]] subcore_id %[[SUBCORE]] :
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_vector_subcore>} : () -> ()
}
