// RUN: mosaic-opt %s --logical-to-physical-device-id=total-devices=4 | FileCheck %s
// RUN: not mosaic-opt %s --logical-to-physical-device-id 2>&1 | FileCheck %s --check-prefix=NO-COUNT
// NO-COUNT: needs a total-devices of 1 or more

!semaphore = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>

// CHECK-LABEL: @remote
// CHECK-SAME: %arg2: memref<4xi32, #tpu.tiled<(128),[1]>, #tpu.memory_space<smem>>)
// CHECK: %[[INDEX:.*]] = arith.index_cast %arg0
// CHECK: %[[PHYSICAL:.*]] = memref.load %arg2[%[[INDEX]]]
// CHECK: tpu.sem_signal %arg1, %arg0 device_id %[[PHYSICAL]]
func.func @remote(%n: i32, %sem: !semaphore) {
  tpu.sem_signal %sem, %n device_id %n : !semaphore
  return
}

// CHECK-LABEL: @local
// CHECK-NOT: smem
func.func @local(%n: i32, %sem: !semaphore) {
  tpu.sem_signal %sem, %n : !semaphore
  return
}
