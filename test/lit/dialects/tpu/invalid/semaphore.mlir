// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @signal_to_many(%sems: memref<2x!tpu.semaphore>, %n: i32) {
  // expected-error @below {{needs a semaphore of rank 0, not 1; slice and squeeze it first}}
  tpu.sem_signal %sems, %n : memref<2x!tpu.semaphore>
  return
}

// -----

func.func @other_core_type_without_an_id(%sem: memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>, %n: i32) {
  // expected-error @below {{needs a device_id or a core_id to signal sc_scalar_subcore from tc}}
  tpu.sem_signal %sem, %n : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>
  return
}

// -----

func.func @subcore_alone_without_core_type(%sem: memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{needs a device_id or a core_id to signal sc_vector_subcore from sc_scalar_subcore}}
  tpu.sem_signal %sem, %n subcore_id %n : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
  return
}

// -----

func.func @subcore_of_a_tensor_core(%sem: memref<!tpu.semaphore>, %n: i32) {
  // expected-error @below {{has a subcore_id, but its target is tc, not sc_vector_subcore}}
  tpu.sem_signal %sem, %n core_id %n subcore_id %n : memref<!tpu.semaphore>
  return
}

// -----

func.func @core_type_without_an_id(%sem: memref<!tpu.semaphore>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{needs a device_id or a core_id to signal tc from sc_scalar_subcore}}
  tpu.sem_signal %sem, %n core_type <tc> : memref<!tpu.semaphore>
  return
}

// -----

func.func @subcore_of_a_scalar_subcore(%sem: memref<!tpu.semaphore>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{has a subcore_id, but its target is sc_scalar_subcore, not sc_vector_subcore}}
  tpu.sem_signal %sem, %n subcore_id %n core_type <sc_scalar_subcore> : memref<!tpu.semaphore>
  return
}

// -----

func.func @vector_subcore_without_its_id(%sem: memref<!tpu.semaphore>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{needs a subcore_id to signal sc_vector_subcore from sc_scalar_subcore}}
  tpu.sem_signal %sem, %n core_id %n core_type <sc_vector_subcore> : memref<!tpu.semaphore>
  return
}

// -----

func.func @core_type_against_the_owner(%sem: memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{has core_type tc, but its semaphore belongs to sc_vector_subcore}}
  tpu.sem_signal %sem, %n core_id %n core_type <tc> : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
  return
}

// -----

func.func @core_id_on_a_tensor_core() {
  // expected-error @below {{needs an enclosing op whose tpu.core_type is a SparseCore subcore}}
  %v = tpu.core_id : i32
  return
}

// -----

func.func @subcore_id_beside_a_grid() attributes {dimension_semantics = [], tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{cannot be in a function with dimension_semantics; use the grid index}}
  %v = tpu.subcore_id : i32
  return
}
