// RUN: mosaic-opt %s --canonicalize | FileCheck %s

!v = vector<8x128xf32>
!w = vector<8x128xi32>
!halves = vector<8x128x2xi16>
!square = vector<128x128xf32>

// CHECK-LABEL: @identities(
// CHECK-SAME: %[[X:.*]]: vector
// CHECK-NEXT: return %[[X]]
func.func @identities(%x: !v) -> !v {
  %0 = tpu.reshape %x : !v -> !v
  %1 = tpu.bitcast_vreg %0 : !v -> !v
  %2 = tpu.transpose %1, [0, 1] : !v -> !v
  return %2 : !v
}

// CHECK-LABEL: @chains(
// CHECK-SAME: %[[X:.*]]: vector
// CHECK-NEXT: tpu.reshape %[[X]] : vector<8x128xf32> -> vector<4x256xf32>
// CHECK-NEXT: tpu.bitcast_vreg %[[X]] : vector<8x128xf32> -> vector<8x128x2xi16>
// CHECK-NEXT: return
func.func @chains(%x: !v) -> (vector<4x256xf32>, !halves) {
  %0 = tpu.reshape %x : !v -> vector<1024xf32>
  %1 = tpu.reshape %0 : vector<1024xf32> -> vector<4x256xf32>
  %2 = tpu.bitcast_vreg %x : !v -> !w
  %3 = tpu.bitcast_vreg %2 : !w -> !halves
  return %1, %3 : vector<4x256xf32>, !halves
}

// CHECK-LABEL: @unroll_of_roll(
// CHECK-SAME: %[[A:.*]]: vector<8x128xf32>, %[[B:.*]]: vector
// CHECK-NEXT: return %[[A]], %[[B]]
func.func @unroll_of_roll(%a: !v, %b: !v) -> (!v, !v) {
  %0 = tpu.roll_vectors %a, %b : !v, !v -> vector<16x128xf32>
  %1:2 = tpu.unroll_vectors %0 : vector<16x128xf32> -> !v, !v
  return %1#0, %1#1 : !v, !v
}

// CHECK-LABEL: @unroll_in_another_layout
// CHECK: tpu.unroll_vectors
func.func @unroll_in_another_layout(%a: !v) -> !v {
  %0 = tpu.roll_vectors %a {out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : !v -> vector<4x128xf32>
  %1 = tpu.unroll_vectors %0 {in_layout = [#tpu.vpad<"32,{4,0},(8,128)">]} : vector<4x128xf32> -> !v
  return %1 : !v
}

// CHECK-LABEL: @constants
// CHECK-DAG: arith.constant dense<{{\[}}[1.500000e+00], [2.000000e+00]]> : vector<2x1xf32>
// CHECK-DAG: arith.constant 5.000000e-01 : bf16
// CHECK-DAG: %[[TENTH:.*]] = arith.constant 1.000000e-01 : f32
// CHECK: tpu.truncf %[[TENTH]]
func.func @constants() -> (vector<2x1xf32>, bf16, bf16) {
  %pair = arith.constant dense<[1.5, 2.0]> : vector<2xbf16>
  %wide = tpu.extf %pair : vector<2xbf16> -> vector<2xf32>
  %column = tpu.reshape %wide : vector<2xf32> -> vector<2x1xf32>
  %half = arith.constant 0.5 : f32
  %exact = tpu.truncf %half <rounding_mode = towards_zero> : f32 -> bf16
  %tenth = arith.constant 0.1 : f32
  %inexact = tpu.truncf %tenth <rounding_mode = towards_zero> : f32 -> bf16
  return %column, %exact, %inexact : vector<2x1xf32>, bf16, bf16
}

// CHECK-LABEL: @sum_becomes_the_accumulator
// CHECK-NEXT: %[[ADDEND:.*]] = math.exp
// CHECK-NEXT: %[[SUM:.*]] = tpu.matmul %{{.*}}, %{{.*}}, %[[ADDEND]]
// CHECK-NEXT: return %[[SUM]]
func.func @sum_becomes_the_accumulator(%a: !v, %b: !square) -> !v {
  %zero = arith.constant dense<0.0> : !v
  %product = tpu.matmul %a, %b, %zero : !v, !square, !v -> !v
  %addend = math.exp %a : !v
  %sum = arith.addf %product, %addend : !v
  return %sum : !v
}

// CHECK-LABEL: @integer_sum_becomes_the_accumulator
// CHECK-NOT: arith.addi
func.func @integer_sum_becomes_the_accumulator(%a: vector<8x128xi8>, %b: vector<128x128xi8>, %c: !w) -> !w {
  %zero = arith.constant dense<0> : !w
  %product = tpu.matmul %a, %b, %zero : vector<8x128xi8>, vector<128x128xi8>, !w -> !w
  %sum = arith.addi %product, %c : !w
  return %sum : !w
}

// CHECK-LABEL: @mirrored_and_shared_products_stay
// CHECK-COUNT-2: arith.addf
func.func @mirrored_and_shared_products_stay(%a: !v, %b: !square) -> (!v, !v, !v) {
  %zero = arith.constant dense<0.0> : !v
  %first = tpu.matmul %a, %b, %zero : !v, !square, !v -> !v
  %mirrored = arith.addf %a, %first : !v
  %second = tpu.matmul %mirrored, %b, %zero : !v, !square, !v -> !v
  %shared = arith.addf %second, %a : !v
  return %mirrored, %second, %shared : !v, !v, !v
}

// CHECK-LABEL: @rounding_joins_the_conversion(
// CHECK-SAME: %[[X:.*]]: vector
// CHECK-NEXT: tpu.fptosi %[[X]] {rounding_mode = #tpu.rounding_mode<to_nearest_even>}
func.func @rounding_joins_the_conversion(%x: !v) -> !w {
  %0 = math.roundeven %x : !v
  %1 = tpu.fptosi %0 <rounding_mode = towards_zero> : !v -> !w
  return %1 : !w
}

// CHECK-LABEL: @shuffles_in_order
// CHECK-NEXT: tpu.load %{{.*}} sublanes [true, false] :
// CHECK-NEXT: tpu.store %{{.*}} sublanes [true, true] :
// CHECK-NEXT: tpu.shuffled_store
func.func @shuffles_in_order(%ref: memref<8x128xf32>, %i: index) {
  %0 = tpu.shuffled_load %ref[%i, %i] <sublane_mask = [true, false], sublane_offsets = [0, 1]> : memref<8x128xf32>, vector<2x128xf32>
  tpu.shuffled_store %ref[%i, %i], %0 <sublane_mask = [true, true], sublane_offsets = [0, 1]> : memref<8x128xf32>, vector<2x128xf32>
  tpu.shuffled_store %ref[%i, %i], %0 <sublane_mask = [true, true], sublane_offsets = [1, 0]> : memref<8x128xf32>, vector<2x128xf32>
  return
}

// CHECK-LABEL: @gather_from_one_element
// CHECK-NEXT: vector.broadcast %{{.*}} : vector<8x1xf32> to vector<8x128xf32>
func.func @gather_from_one_element(%x: vector<8x1xf32>, %at: !w) -> !v {
  %0 = tpu.dynamic_gather %x[%at] in [1] : vector<8x1xf32>, !w -> !v
  return %0 : !v
}

// CHECK-LABEL: @repacking_needs_no_extension
// CHECK-NEXT: tpu.unpack_subelements %{{.*}}, 1 {integer_extended = false,
func.func @repacking_needs_no_extension(%x: !halves) -> !halves {
  %0 = tpu.unpack_subelements %x, 1 <pack_format = compressed> : !halves -> !w
  %1 = tpu.pack_subelements %0 <positions = [0], pack_format = compressed> : !w -> !halves
  return %1 : !halves
}

// CHECK-LABEL: @unpack_of_pack(
// CHECK-SAME: %[[A:.*]]: vector<8x128xi32>, %{{.*}}: vector
// CHECK: %[[EXTENDED:.*]] = tpu.unpack_subelements
// CHECK: %[[OTHER_FORMAT:.*]] = tpu.unpack_subelements
// CHECK-NEXT: return %[[A]], %[[EXTENDED]], %[[OTHER_FORMAT]]
func.func @unpack_of_pack(%a: !w, %b: !w) -> (!w, !w, !w) {
  %p = tpu.pack_subelements %a, %b <positions = [1, 0], pack_format = compressed> : !w, !w -> !halves
  %0 = tpu.unpack_subelements %p, 1 <pack_format = compressed, integer_extended = false> : !halves -> !w
  %1 = tpu.unpack_subelements %p, 1 <pack_format = compressed> : !halves -> !w
  %2 = tpu.unpack_subelements %p, 1 <pack_format = interleaved, integer_extended = false> : !halves -> !w
  return %0, %1, %2 : !w, !w, !w
}
