// A scalar subcore signals one vector subcore of its own SparseCore, in version 4's five segments.

// RUN: mosaic-opt %s --mosaic-serde | FileCheck %s --check-prefix=READ
// READ: tpu.sem_signal %arg0, %arg1 subcore_id %arg2 core_type <sc_vector_subcore> :

// RUN: mosaic-opt %s --mosaic-serde --mosaic-serde=serialize=true -o %t.v20
// RUN: mosaic-opt %t.v20 --mosaic-serde | FileCheck %s --check-prefix=V20
// V20: %[[CORE:.*]] = tpu.core_id
// V20: %[[SEM:.*]] = memref.memory_space_cast %arg0 {{.*}} to memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
// V20: tpu.sem_signal %[[SEM]], %arg1 core_id %[[CORE]] subcore_id %arg2 :

// Both ways back to version 4 give the module that we started with.
// RUN: mosaic-opt %s -o %t.original
// RUN: mosaic-opt %s --mosaic-serde --mosaic-serde='serialize=true target-version=4' | diff - %t.original
// RUN: mosaic-opt %t.v20 --mosaic-serde --mosaic-serde='serialize=true target-version=4' | diff - %t.original

// RUN: not mosaic-opt %s --mosaic-serde --mosaic-serde='serialize=true target-version=13' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=V13
// V13: error: 'tpu.sem_signal' from sc_scalar_subcore to one vector subcore needs version 14, but the target is 13; version 4 can also hold it

// RUN: not mosaic-opt %s --mosaic-serde --mosaic-serde='serialize=true target-version=4 released-only=true' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RELEASED
// RELEASED: error: 'tpu.sem_signal' {{.*}} needs version 14, but the target is 4{{$}}

!sem = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>

module attributes {stable_mosaic.version = 4 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: !sem, %n: i32, %subcore: i32):
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %subcore) {core_type = #tpu.core_type<sc_vector_subcore>, operandSegmentSizes = array<i32: 1, 1, 0, 0, 1>} : (!sem, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (!sem, i32, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_scalar_subcore>} : () -> ()
}
