// Ops as older JAX releases print them.
// RUN: mosaic-opt %s --mosaic-serde=serialize=true --mosaic-serde | FileCheck %s

!v = vector<8x128xf32>
!w = vector<8x128xi32>
!mask = vector<8x128xi1>
!ref = memref<8xf32>
!sem = memref<!tpu.dma_semaphore>

// CHECK-LABEL: @attributes_that_changed
func.func @attributes_that_changed(%x: !v, %at: !w, %m: !mask, %p: vector<8x128x2xi16>, %acc: vector<8xf32>) {
  // CHECK-COUNT-2: tpu.iota {dimensions = array<i32: 1>}
  %0 = tpu.iota {dimension = 1 : i32} : !w
  %1 = "tpu.iota"() <{dimension = 1 : i32}> : () -> !w
  // CHECK: tpu.dynamic_gather %{{.*}} in [1] :
  %2 = tpu.dynamic_gather %x[%at] in 1 : !v, !w -> !v
  // CHECK: tpu.create_subelement_mask 1, 3 :
  %3 = tpu.create_subelement_mask 1, 3, 2 : vector<8x128x2xi1>
  // CHECK: tpu.unpack_subelements %{{.*}} {integer_extended = false, pack_format = #tpu.pack_format<compressed>}
  %4 = tpu.unpack_subelements %p, 0 {sign_extended = false} : vector<8x128x2xi16> -> !w
  // CHECK: tpu.pack_vmsk %{{.*}} {positions = array<i32: 0, 1>}
  %5 = tpu.pack_vmsk %m, %m, : !mask, !mask -> vector<8x128x2xi1>
  // CHECK: vector.multi_reduction <add>, {{.*}} [1] :
  %6 = "vector.multi_reduction"(%x, %acc) <{kind = #vector.kind<add>, reduction_dims = [1]}> : (!v, vector<8xf32>) -> vector<8xf32>
  return
}

// CHECK-LABEL: @attributes_that_came_later
func.func @attributes_that_came_later(%x: !v, %y: vector<128x128xf32>, %n: !w) {
  // CHECK: tpu.iota {dimensions = array<i32: 0, 1>}
  %0 = tpu.iota : !w
  // CHECK: tpu.matmul {{.*}} {transpose_lhs_hint = false}
  %1 = tpu.matmul %x, %y, %x : !v, vector<128x128xf32>, !v -> !v
  // CHECK: tpu.pack_subelements {{.*}} positions = array<i32: 0, 1>}
  %2 = tpu.pack_subelements %x, %x {pack_format = #tpu.pack_format<compressed>} : !v, !v -> vector<8x128x2xbf16>
  // CHECK: tpu.scan <maxui>, %{{.*}} {dimension = 1 : i64}
  %3 = tpu.scan <max>, %n : !w, -> !w
  // CHECK: tpu.reduce <minsi>
  %4 = tpu.reduce <min>, %n [1] : !w -> vector<8x1xi32>
  // CHECK: kind = #tpu.reduction_kind<maxf>
  %5 = tpu.all_reduce %x {dim = 1 : i64, kind = #tpu.reduction_kind<max>} : !v -> !v
  return
}

// CHECK-LABEL: @retired_ops(
// CHECK-SAME: %[[X:.*]]: vector
func.func @retired_ops(%x: !v) -> (!v, vector<24x128xf32>) {
  // CHECK: %[[THREE:.*]] = arith.constant 3 : i32
  // CHECK: %[[ROLLED:.*]] = tpu.dynamic_rotate %[[X]] by %[[THREE]] dim 1 {stride = 2 : si32, stride_dimension = 0 : si32}
  %0 = tpu.rotate %x by 3 dim 1 stride 2 stride_dim 0 : !v
  // CHECK: %[[COPIES:.*]] = tpu.concatenate %[[X]], %[[X]], %[[X]] in 0
  %1 = tpu.repeat %x, 0 x 3 : !v -> vector<24x128xf32>
  // CHECK-NEXT: return %[[ROLLED]], %[[COPIES]]
  %2 = tpu.repeat %0, 0 x 1 : !v -> !v
  return %2, %1 : !v, vector<24x128xf32>
}

// CHECK-LABEL: @reduced_axis_dropped
func.func @reduced_axis_dropped(%x: vector<8x128xf32>) -> vector<8xi32> {
  // CHECK: %[[KEPT:.*]] = tpu.reduce_index {{.*}} -> vector<8x1xi32>
  // CHECK: tpu.reshape %[[KEPT]] : vector<8x1xi32> -> vector<8xi32>
  %0 = tpu.reduce_index %x {axis = 1 : i32, kind = #tpu.reduction_kind<arg_max>} : vector<8x128xf32> -> vector<8xi32>
  return %0 : vector<8xi32>
}

// CHECK-LABEL: @copies(
// CHECK-SAME: %[[A:.*]]: memref<8xf32>, %[[B:.*]]: memref<8xf32>,
func.func @copies(%a: !ref, %b: !ref, %sem: !sem) {
  // CHECK: tpu.enqueue_dma source(%[[A]] : {{.*}}) target(%[[B]] : {{.*}}) target_semaphore
  "tpu.enqueue_dma"(%a, %b, %sem) <{operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 0>}> : (!ref, !ref, !sem) -> ()
  // CHECK: tpu.wait_dma2 semaphore({{.*}}) src(%[[B]] : {{.*}}) dst(%[[B]] :
  "tpu.wait_dma"(%sem, %b) : (!sem, !ref) -> ()
  // CHECK: tpu.wait_dma2 semaphore({{.*}}) src(%[[A]] : {{.*}}) dst(%[[B]] :
  "tpu.wait_dma2"(%sem, %a, %b) : (!sem, !ref, !ref) -> ()
  return
}
