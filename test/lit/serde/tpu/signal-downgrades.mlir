// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=12' | FileCheck %s --check-prefixes=CHECK,OWNER,NO-ATTR
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=11' | FileCheck %s --check-prefixes=CHECK,OWNER,ATTR
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=4 released-only=true' | FileCheck %s --check-prefixes=CHECK,PLAIN,ATTR

!sem = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
!theirs = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>

// Among vector subcores, the two ids fold into one, which released JAX reads.
// CHECK: %[[SIXTEEN:.*]] = "stable_mosaic.arith.constant"() {value = 16 : i32}
// CHECK: %[[FIRST:.*]] = "stable_mosaic.arith.muli"(%arg2, %[[SIXTEEN]])
// CHECK: %[[ID:.*]] = "stable_mosaic.arith.addi"(%[[FIRST]], %arg3)
// CHECK: "stable_mosaic.tpu.sem_signal"(%arg0, %arg1, %[[ID]]) {operandSegmentSizes = array<i32: 1, 1, 0, 1>}
func.func @among_vector_subcores(%sem: !sem, %n: i32, %core: i32, %subcore: i32)
    attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  tpu.sem_signal %sem, %n core_id %core subcore_id %subcore : !sem
  return
}

// OWNER: "stable_mosaic.memref.memory_space_cast"
// PLAIN-NOT: memory_space_cast
// NO-ATTR: "stable_mosaic.tpu.sem_signal"({{.*}}) {operandSegmentSizes
// ATTR: "stable_mosaic.tpu.sem_signal"({{.*}}) {core_type = #tpu.core_type<sc_scalar_subcore>, operandSegmentSizes
// OWNER-SAME: <semaphore_mem, sc_scalar_subcore>>, i32, i32) -> ()
// PLAIN-SAME: <semaphore_mem>>, i32, i32) -> ()
func.func @to_another_core_type(%sem: !sem, %n: i32) {
  %theirs = memref.memory_space_cast %sem : !sem to !theirs
  tpu.sem_signal %theirs, %n core_id %n : !theirs
  return
}
