// An old core id of a vector subcore is split into a core and a subcore, and joined again.
// RUN: mosaic-opt %s --mosaic-serde --tpu-compile --canonicalize | FileCheck %s
// RUN: mosaic-opt %s --mosaic-serde --mosaic-serde='serialize=true target-version=13' | FileCheck %s --check-prefix=OLD

// CHECK-DAG: %[[CORE:.*]] = arith.constant 1 : i32
// CHECK-DAG: %[[SUBCORE:.*]] = arith.constant 5 : i32
// CHECK: tpu.sem_signal {{.*}} core_id %[[CORE]] subcore_id %[[SUBCORE]] :
// OLD: operandSegmentSizes = array<i32: 1, 1, 0, 1>
module attributes {stable_mosaic.version = 13 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%sem: memref<!tpu.semaphore>, %n: i32):
    %id = "stable_mosaic.arith.constant"() {value = 21 : i32} : () -> i32
    "stable_mosaic.tpu.sem_signal"(%sem, %n, %id) {operandSegmentSizes = array<i32: 1, 1, 0, 1>} : (memref<!tpu.semaphore>, i32, i32) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (memref<!tpu.semaphore>, i32) -> (), sym_name = "main", tpu.core_type = #tpu.core_type<sc_vector_subcore>} : () -> ()
}
