// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=13' | FileCheck %s --check-prefix=V13
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=12' | FileCheck %s --check-prefix=V12
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=6' | FileCheck %s --check-prefix=V6
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=2 released-only=true' | FileCheck %s --check-prefix=V2

!ref = memref<8xf32>
!sem = memref<!tpu.dma_semaphore>

func.func @main(%source: !ref, %target: !ref, %sent: !sem, %received: !sem, %device: i32) {
  // V13: tpu.wait_dma"(%arg0, %arg2, %arg1, %arg3, %arg4) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0>, {{.*}} wait_target = true}
  // V12: tpu.wait_dma2"(%arg3, %arg0, %arg1, %arg4) {operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>, strict_ordering = false}
  // V6: tpu.wait_dma2"(%arg3, %arg0, %arg1) :
  // V2: tpu.wait_dma"(%arg3, %arg1) :
  tpu.wait_dma source(%source : !ref) target(%target : !ref) source_semaphore(%sent : !sem) target_semaphore(%received : !sem) device_id(%device) {wait_target = true}
  // V12: tpu.wait_dma2"(%arg2, %arg1, %arg0, %arg4)
  // V2: tpu.wait_dma"(%arg2, %arg0) :
  tpu.wait_dma source(%source : !ref) target(%target : !ref) source_semaphore(%sent : !sem) target_semaphore(%received : !sem) device_id(%device) {wait_target = false}
  return
}
