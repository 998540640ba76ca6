// RUN: mosaic-opt %s --canonicalize | FileCheck %s

!plain = memref<16x256xf32>
!tiled = memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>>

// CHECK-LABEL: @identities(
// CHECK-SAME: %[[REF:.*]]: memref
// CHECK-NEXT: return %[[REF]]
func.func @identities(%ref: !plain) -> !plain {
  %zero = arith.constant 0 : i32
  %0 = tpu.memref_slice %ref[%zero, %zero] : !plain -> !plain
  %1 = tpu.memref_bitcast %0 : !plain -> !plain
  return %1 : !plain
}

// CHECK-LABEL: @a_dynamic_slice_is_no_identity
// CHECK: tpu.memref_slice
func.func @a_dynamic_slice_is_no_identity(%ref: memref<?xf32>, %size: i32) -> memref<?xf32> {
  %zero = arith.constant 0 : i32
  %0 = tpu.memref_slice %ref[%zero] <%size> : memref<?xf32> -> memref<?xf32>
  return %0 : memref<?xf32>
}

// CHECK-LABEL: @a_promise_about_a_constant
// CHECK-NEXT: %[[ROW:.*]] = arith.constant 16
// CHECK-NEXT: return %[[ROW]]
func.func @a_promise_about_a_constant() -> i32 {
  %half = arith.constant 8 : i32
  %row = arith.addi %half, %half : i32
  %0 = tpu.assume_multiple %row, 8 : i32
  return %0 : i32
}

// CHECK-LABEL: @erased_twice
// CHECK-NEXT: tpu.erase_memref_layout
// CHECK-NEXT: return
func.func @erased_twice(%ref: !tiled) -> !plain {
  %0 = tpu.erase_memref_layout %ref : !tiled -> !plain
  %1 = tpu.erase_memref_layout %0 : !plain -> !plain
  return %1 : !plain
}

// CHECK-LABEL: @constant_sizes_move_into_types
// CHECK-NEXT: tpu.memref_slice %{{.*}}] : memref<16x256xf32> -> memref<1x128xf32>
// CHECK-NEXT: tpu.memref_squeeze %{{.*}} : memref<1x128xf32> -> memref<128xf32>
// CHECK-NEXT: memref.cast %{{.*}} : memref<128xf32> to memref<?xf32>
func.func @constant_sizes_move_into_types(%ref: !plain, %i: i32) -> memref<?xf32> {
  %size = arith.constant 128 : i32
  %0 = tpu.memref_slice %ref[%i, %i] <%size> : !plain -> memref<1x?xf32>
  %1 = tpu.memref_squeeze %0 : memref<1x?xf32> -> memref<?xf32>
  return %1 : memref<?xf32>
}

// CHECK-LABEL: @a_size_of_zero_stays_dynamic
// CHECK: tpu.memref_slice %{{.*}} -> memref<?xf32>
func.func @a_size_of_zero_stays_dynamic(%ref: memref<8xf32>, %i: i32) -> memref<?xf32> {
  %size = arith.constant 0 : i32
  %0 = tpu.memref_slice %ref[%i] <%size> : memref<8xf32> -> memref<?xf32>
  return %0 : memref<?xf32>
}

// CHECK-LABEL: @dim_looks_through_views(
// CHECK-SAME: %[[COLUMNS:[a-z0-9]*]]: i32) -> index
// CHECK-NEXT: arith.index_cast %[[COLUMNS]]
func.func @dim_looks_through_views(%ref: memref<4x4x4x256xf32>, %i: i32, %columns: i32) -> index {
  %one = arith.constant 1 : index
  %0 = tpu.memref_slice %ref[%i, %i, %i, %i] <%i, %columns> : memref<4x4x4x256xf32> -> memref<1x?x1x?xf32>
  %1 = tpu.memref_squeeze %0 : memref<1x?x1x?xf32> -> memref<?x?xf32>
  %2 = memref.dim %1, %one : memref<?x?xf32>
  return %2 : index
}

// CHECK-LABEL: @views_take_on_the_tiling
// CHECK-NEXT: tpu.memref_reshape {{.*}} -> memref<2x8x256xf32, #tpu.tiled<(8,128),[2,2,1]>>
// CHECK-NEXT: tpu.memref_slice {{.*}} -> memref<1x8x128xf32, #tpu.tiled<(8,128),[2,2,1]>>
// CHECK-NEXT: tpu.memref_squeeze {{.*}} -> memref<8x128xf32, #tpu.tiled<(8,128),[2,1]>>
// CHECK-NEXT: tpu.memref_bitcast {{.*}} -> memref<16x128xbf16, #tpu.tiled<(16,128)(2,1),[2,1]>>
// CHECK-NEXT: tpu.erase_memref_layout
// CHECK-NEXT: return
func.func @views_take_on_the_tiling(%ref: !tiled, %i: i32) -> memref<16x128xbf16> {
  %0 = tpu.erase_memref_layout %ref : !tiled -> !plain
  %1 = tpu.memref_reshape %0 : !plain -> memref<2x8x256xf32>
  %2 = tpu.memref_slice %1[%i, %i, %i] : memref<2x8x256xf32> -> memref<1x8x128xf32>
  %3 = tpu.memref_squeeze %2 : memref<1x8x128xf32> -> memref<8x128xf32>
  %4 = tpu.memref_bitcast %3 : memref<8x128xf32> -> memref<16x128xbf16>
  return %4 : memref<16x128xbf16>
}

// CHECK-LABEL: @a_view_that_the_tiling_lacks_stays_below
// CHECK-NEXT: tpu.erase_memref_layout
// CHECK-NEXT: tpu.memref_reshape
func.func @a_view_that_the_tiling_lacks_stays_below(%ref: !tiled) -> memref<32x128xf32> {
  %0 = tpu.erase_memref_layout %ref : !tiled -> !plain
  %1 = tpu.memref_reshape %0 : !plain -> memref<32x128xf32>
  return %1 : memref<32x128xf32>
}
