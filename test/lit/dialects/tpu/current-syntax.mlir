// Reads the `<key = value>` lists of JAX 0.12.1, and prints the classic dictionary.
// RUN: mosaic-opt %s | mosaic-opt | FileCheck %s

!v = vector<8x128xf32>
!w = vector<8x128xi32>

// CHECK-LABEL: @integers_take_the_width_of_their_attribute
func.func @integers_take_the_width_of_their_attribute(%x: !v, %n: i32) {
  // CHECK: {dim = -1 : i64, kind = #tpu.reduction_kind<sum>}
  %0 = tpu.all_reduce %x <kind = sum, dim = -1> : !v -> !v
  // CHECK: {stride = 2 : si32, stride_dimension = 0 : si32}
  %1 = tpu.dynamic_rotate %x by %n dim 1 <stride = 2, stride_dimension = 0> : !v, i32 -> !v
  // CHECK: {exponent_bits = 5 : i32, mantissa_bits = 10 : i32}
  %2 = tpu.reduce_precision %x <exponent_bits = 5, mantissa_bits = 10> : !v -> !v
  return
}

// CHECK-LABEL: @lists
func.func @lists(%ref: memref<8x128xf32>, %i: index) {
  // CHECK: {strides = array<i32>}
  %0 = tpu.vector_load %ref[%i, %i] <strides = []> : memref<8x128xf32>, !v,
  // CHECK: {sublane_mask = array<i1: true, false>, sublane_offsets = array<i32: 1, 0>}
  %1 = tpu.shuffled_load %ref[%i, %i] <sublane_mask = [true, false], sublane_offsets = [1, 0]> : memref<8x128xf32>, vector<2x128xf32>
  // CHECK: {shape = array<i64: 5, 100>}
  tpu.log_buffer "b" <shape = [5, 100]> : %ref : memref<8x128xf32>
  return
}

// CHECK-LABEL: @bf16_is_a_type_or_a_precision
func.func @bf16_is_a_type_or_a_precision(%x: !v, %y: vector<128x128xf32>) {
  // CHECK: {target_type = bf16}
  %0 = tpu.pack_elementwise %x, %x <target_type = bf16> : !v, !v -> !w
  // CHECK: {dimension_numbers = #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>, precision = #tpu.contract_precision<bf16>, transpose_lhs_hint = false}
  %1 = tpu.matmul %x, %y, %x <precision = bf16, dimension_numbers = <[1], [0], [0], [1], [0, 0, 1, 1], [], []>, transpose_lhs_hint = false> : !v, vector<128x128xf32>, !v -> !v
  return
}

// CHECK-LABEL: @other_spellings
func.func @other_spellings(%x: !v) {
  // CHECK: tpu.reciprocal %{{.*}} {approx = true, note = "kept"} :
  %0 = tpu.reciprocal %x <approx = true> {note = "kept"} : !v -> !v
  // CHECK: tpu.reciprocal %{{[a-z0-9]+}} :
  %1 = tpu.reciprocal %x <> : !v -> !v
  // CHECK: {full_range = false}
  %2 = tpu.reciprocal %x <{full_range = false}> : !v -> !v
  // CHECK: {rounding_mode = #tpu.rounding_mode<towards_zero>}
  %3 = tpu.fptosi %x <rounding_mode = "towards_zero"> : !v -> !w
  return
}
