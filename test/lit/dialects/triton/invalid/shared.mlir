// Buffers in shared memory, and their views.

// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!fixed = !ttg.memdesc<32x32xf32, #shared, #smem>
tt.func @empty_and_fixed() {
  // expected-error @below {{has no contents, and so must be `mutable`}}
  %b = ttg.local_alloc : () -> !fixed
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @other_shape(%b: !buffer) {
  // expected-error @below {{needs a tensor with its buffer's shape and elements}}
  %x = ttg.local_load %b : !buffer -> tensor<4x8xf32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!fixed = !ttg.memdesc<32x32xf32, #shared, #smem>
tt.func @store_to_fixed(%b: !fixed, %x: tensor<32x32xf32>) {
  // expected-error @below {{writes to a buffer that is not `mutable`}}
  ttg.local_store %x, %b : tensor<32x32xf32> -> !fixed
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
// expected-note @below {{prior use here}}
tt.func @wide_index(%r: !ttg.memdesc<2x32x32xf32, #shared, #smem, mutable>, %i: i64) {
  // expected-error @below {{use of value '%i' expects different type than prior uses: 'i32' vs 'i64'}}
  %b = ttg.memdesc_index %r[%i] : !ttg.memdesc<2x32x32xf32, #shared, #smem, mutable> -> !buffer
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
tt.func @index_shape(%r: !ttg.memdesc<2x32x32xf32, #shared, #smem, mutable>, %i: i32) {
  // expected-error @below {{must give its buffer's shape without the first dimension}}
  %b = ttg.memdesc_index %r[%i] : !ttg.memdesc<2x32x32xf32, #shared, #smem, mutable> -> !ttg.memdesc<2x32x32xf32, #shared, #smem, mutable>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @wide_offset(%b: !buffer) {
  // expected-error @below {{expected ']'}}
  // expected-error @below {{integer value too large}}
  %s = ttg.memdesc_subslice %b[4294967296, 0] : !buffer -> !ttg.memdesc<16x16xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @unaligned_offset(%b: !buffer) {
  // expected-error @below {{has the offset 8, which must be a multiple of its size, 16}}
  %s = ttg.memdesc_subslice %b[8, 0] : !buffer -> !ttg.memdesc<16x32xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @tensor_result(%b: !buffer) {
  // expected-error @below {{result #0 must be a view of shared or tensor memory, but got 'tensor<16x16xf32>'}}
  %s = ttg.memdesc_subslice %b[16, 16] : !buffer -> tensor<16x16xf32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @past_the_end(%b: !buffer) {
  // expected-error @below {{leaves its buffer in dimension 0}}
  %s = ttg.memdesc_subslice %b[32, 0] : !buffer -> !ttg.memdesc<16x32xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @negative_offset(%b: !buffer) {
  // expected-error @below {{leaves its buffer in dimension 0}}
  %s = ttg.memdesc_subslice %b[-16, 0] : !buffer -> !ttg.memdesc<16x32xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#swizzled = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @other_encoding(%b: !buffer) {
  // expected-error @below {{must keep its buffer's encoding}}
  %s = ttg.memdesc_subslice %b[16, 16] : !buffer -> !ttg.memdesc<16x16xf32, #swizzled, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @one_offset(%b: !buffer) {
  // expected-error @below {{needs an offset and a size for each dimension}}
  %s = ttg.memdesc_subslice %b[16] : !buffer -> !ttg.memdesc<16x16xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @other_elements(%b: !buffer) {
  // expected-error @below {{must keep its buffer's elements and memory}}
  %s = ttg.memdesc_subslice %b[16, 16] : !buffer -> !ttg.memdesc<16x16xi32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#swizzled = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>
#smem = #ttg.shared_memory
tt.func @cut_swizzle(%b: !ttg.memdesc<32x32xf32, #swizzled, #smem, mutable>) {
  // expected-error @below {{cuts the pattern of a swizzle, which repeats every 8 in dimension 0}}
  %s = ttg.memdesc_subslice %b[4, 0] : !ttg.memdesc<32x32xf32, #swizzled, #smem, mutable> -> !ttg.memdesc<4x32xf32, #swizzled, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
!fixed = !ttg.memdesc<32x32xf32, #shared, #smem>
tt.func @made_mutable(%b: !fixed) {
  // expected-error @below {{cannot make a buffer `mutable`}}
  %s = ttg.memdesc_reshape %b : !fixed -> !buffer
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
tt.func @reshape(%b: !buffer) {
  // expected-error @below {{must keep the number of elements}}
  %s = ttg.memdesc_reshape %b : !buffer -> !ttg.memdesc<16x16xf32, #shared, #smem, mutable, 32x32>
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{each size of a buffer but the first must be a power of two}}
tt.func @odd_size(%b: !ttg.memdesc<32x24xf32, #shared, #smem, mutable, 32x32>) {
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{a buffer has at most 2^24 elements}}
tt.func @too_large(%b: !ttg.memdesc<8192x8192xf32, #shared, #smem, mutable>) {
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{a view must fit into its allocation}}
tt.func @past_its_allocation(%b: !ttg.memdesc<64x32xf32, #shared, #smem, mutable, 32x32>) {
  tt.return
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{a buffer needs a shared encoding, not}}
tt.func @distributed_buffer(%b: !ttg.memdesc<32x32xf32, #blocked, #smem, mutable, 32x32>) {
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{an encoding of rank 2 does not suit a buffer of rank 1}}
tt.func @encoding_rank(%b: !ttg.memdesc<32xf32, #shared, #smem, mutable, 32x32>) {
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
// expected-error @below {{a buffer cannot hold '!ttg.async.token'}}
tt.func @buffer_of_tokens(%b: !ttg.memdesc<32x32x!ttg.async.token, #shared, #smem, mutable, 32x32>) {
  tt.return
}

// -----

tt.func @tensormap(%m: !tt.ptr<i8>, %n: i32) {
  // expected-error @below {{needs a box, size and step for each dimension, and a stride for all but one}}
  ttng.tensormap_create %m, %m, [%n, %n], [%n], [], [%n] {elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 0 : i32} : (!tt.ptr<i8>, !tt.ptr<i8>, i32, i32, i32, i32) -> ()
  tt.return
}

// -----

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<32x32xf32, #shared, #smem, mutable>
!fixed = !ttg.memdesc<32x32xf32, #shared, #smem>
!desc = !tt.tensordesc<tensor<32x32xf32>>
tt.func @tma_to_fixed(%d: !desc, %i: i32, %b: !fixed, %m: !buffer, %flag: i1) {
  // expected-error @below {{writes to a buffer that is not `mutable`}}
  ttng.async_tma_copy_global_to_local %d[%i, %i] %b, %m, %flag : !desc, !buffer -> !fixed
  tt.return
}
