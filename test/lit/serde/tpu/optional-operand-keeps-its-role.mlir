// A named optional operand keeps its role through the lowering and the wire format.
// RUN: mosaic-opt %s --tpu-compile --mosaic-serde=serialize=true --mosaic-serde=serialize=false | FileCheck %s
// RUN: mosaic-opt %s --tpu-compile | mosaic-run - --random 0 | FileCheck %s --check-prefix=VALUE
// VALUE: [3]

!sem = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
func.func @main(%out: memref<1xi32, #tpu.memory_space<smem>>, %sem: !sem) attributes {scratch_operands = 1 : i64} {
  %c0 = arith.constant 0 : index
  // CHECK-DAG: %[[CORE:.*]] = arith.constant 0 : i32
  // CHECK-DAG: %[[AMOUNT:.*]] = arith.constant 3 : i32
  %core = arith.constant 0 : i32
  %amount = arith.constant 3 : i32
  // CHECK: tpu.sem_signal %{{[^ ]*}}, %[[AMOUNT]] core_id %[[CORE]] :
  tpu.sem_signal %sem, %amount core_id %core : !sem
  %count = tpu.sem_read %sem : !sem -> i32
  memref.store %count, %out[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  tpu.sem_wait %sem, %amount : !sem
  return
}
