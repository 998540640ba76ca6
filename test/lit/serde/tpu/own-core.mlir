// With a core_type, a signal may leave out its own core. Version 20 has to name it.
// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --mosaic-serde=serialize=true --mosaic-serde | FileCheck %s

// CHECK: tpu.sem_signal %{{.*}}, %arg3 core_id %arg1 subcore_id %arg3 :
func.func @from_the_grid(%step: i32, %core: i32, %sem: memref<!tpu.semaphore>, %n: i32) attributes {
    dimension_semantics = [#tpu.dimension_semantics<arbitrary>, #tpu.dimension_semantics<core_parallel>],
    tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  tpu.sem_signal %sem, %n subcore_id %n core_type <sc_vector_subcore> : memref<!tpu.semaphore>
  return
}

// -----

func.func @unknowable(%sem: memref<!tpu.semaphore>, %n: i32) {
  // expected-error @below {{must name its core at version 20, but the function has no way to know its own; give the signal a core_id}}
  tpu.sem_signal %sem, %n subcore_id %n core_type <sc_vector_subcore> : memref<!tpu.semaphore>
  return
}

// -----

// expected-error @below {{the module is serialized already}}
"stable_mosaic.tpu.trace_stop"() : () -> ()
