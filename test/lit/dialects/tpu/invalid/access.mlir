// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @load_from_hbm(%ref: memref<8xf32, #tpu.memory_space<hbm>>, %i: index) {
  // expected-error @below {{can only access vmem, not #tpu.memory_space<hbm>}}
  %v = tpu.vector_load %ref[%i] {strides = array<i32>} : memref<8xf32, #tpu.memory_space<hbm>>, vector<8xf32>,
  return
}

// -----

func.func @element_types_differ(%ref: memref<8xi32>, %i: index) {
  // expected-error @below {{accesses a memref of 'i32' with a vector of 'f32'}}
  %v = tpu.vector_load %ref[%i] {strides = array<i32>} : memref<8xi32>, vector<8xf32>,
  return
}

// -----

func.func @too_few_indices(%ref: memref<8x128xf32>, %i: index, %x: vector<8x128xf32>) {
  // expected-error @below {{needs one index for each memref dimension: expected 2, got 1}}
  tpu.vector_store %ref[%i], %x {strides = array<i32>} : memref<8x128xf32>, vector<8x128xf32>,
  return
}

// -----

func.func @block_with_strides(%ref: memref<8xf32>, %i: index) {
  // expected-error @below {{takes no strides; use tpu.strided_load or tpu.strided_store}}
  %v = tpu.vector_load %ref[%i] {strides = array<i32: 2>} : memref<8xf32>, vector<4xf32>,
  return
}

// -----

func.func @masked_packed_store(%ref: memref<8xbf16>, %i: index, %x: vector<8xbf16>, %m: vector<8xi1>) {
  // expected-error @below {{can mask only 32-bit elements, not 'bf16'}}
  tpu.vector_store %ref[%i], %x masked %m {strides = array<i32>} : memref<8xbf16>, vector<8xbf16>, vector<8xi1>
  return
}

// -----

func.func @load_mask_does_not_broadcast(%ref: memref<8xf32>, %i: index, %m: vector<4xi1>) {
  // expected-error @below {{cannot broadcast the mask 'vector<4xi1>' to the shape of 'vector<8xf32>'}}
  %v = tpu.vector_load %ref[%i] masked %m {strides = array<i32>} : memref<8xf32>, vector<8xf32>, vector<4xi1>
  return
}

// -----

func.func @store_mask_does_not_match(%ref: memref<8xf32>, %i: index, %x: vector<8xf32>, %m: vector<1xi1>) {
  // expected-error @below {{the mask must have shape [8], not [1]}}
  tpu.vector_store %ref[%i], %x masked %m {strides = array<i32>} : memref<8xf32>, vector<8xf32>, vector<1xi1>
  return
}

// -----

func.func @empty_required_segment(%i: index) {
  // expected-error @below {{needs exactly one operand in segment 0}}
  %v = "tpu.vector_load"(%i) <{operandSegmentSizes = array<i32: 0, 1, 0>, strides = array<i32>}> : (index) -> vector<8x128xf32>
  return
}

// -----

func.func @too_few_strides(%ref: memref<8x128xf32>, %i: index) {
  // expected-error @below {{needs one stride for each memref dimension: expected 2, got 1}}
  %v = tpu.strided_load %ref[%i, %i] {strides = array<i32: 1>} : memref<8x128xf32>, vector<8x128xf32>
  return
}

// -----

func.func @strided_rank_differs(%ref: memref<8xf32>, %i: index) {
  // expected-error @below {{needs one vector dimension for each memref dimension: expected 1, got 2}}
  %v = tpu.strided_load %ref[%i] {strides = array<i32: 1>} : memref<8xf32>, vector<8x128xf32>
  return
}

// -----

func.func @store_stride_of_zero(%ref: memref<8xf32>, %i: index, %x: vector<8xf32>) {
  // expected-error @below {{strides must be at least 1, not 0}}
  tpu.strided_store %ref[%i], %x {strides = array<i32: 0>} : memref<8xf32>, vector<8xf32>
  return
}

// -----

func.func @too_few_sublane_flags(%ref: memref<8xf32>, %i: index) {
  // expected-error @below {{needs one flag for each sublane: expected 2, got 1}}
  %v = tpu.shuffled_load %ref[%i] {sublane_mask = array<i1: true>, sublane_offsets = array<i32: 0, 1>} : memref<8xf32>, vector<2x128xf32>
  return
}

// -----

func.func @too_few_sublane_offsets(%ref: memref<8xf32>, %i: index) {
  // expected-error @below {{needs one offset for each sublane: expected 2, got 1}}
  %v = tpu.shuffled_load %ref[%i] {sublane_mask = array<i1: true, true>, sublane_offsets = array<i32: 0>} : memref<8xf32>, vector<2x128xf32>
  return
}

// -----

func.func @shuffled_store_rank_differs(%ref: memref<8xf32>, %i: index, %x: vector<1x128xf32>) {
  // expected-error @below {{needs one index for each vector dimension: expected 2, got 1}}
  tpu.shuffled_store %ref[%i], %x {sublane_mask = array<i1: true>, sublane_offsets = array<i32: 0>} : memref<8xf32>, vector<1x128xf32>
  return
}

// -----

func.func @index_vector_shape(%ref: memref<64xf32>, %at: vector<4xi32>) {
  // expected-error @below {{each index vector must have shape [8], not [4]}}
  %v = tpu.vector_load_idx %ref[%at] : memref<64xf32>[vector<4xi32>], vector<8xf32>,
  return
}

// -----

func.func @compress_dimension_out_of_range(%ref: memref<64xf32>, %i: index, %x: vector<8xf32>, %m: vector<8xi1>) {
  // expected-error @below {{dimension 1 is out of range for rank 1}}
  tpu.vector_compress_store %ref[%i], %x, %m {compress_dim = 1 : i32} : memref<64xf32>, vector<8xf32>, vector<8xi1>
  return
}

// -----

func.func @expand_past_the_memref(%ref: memref<1x64xf32>, %i: index, %m: vector<2x8xi1>) {
  // expected-error @below {{dimension 0 has size 2, but the memref's has only 1}}
  %v = tpu.vector_expand_load %ref[%i, %i], %m {expand_dim = 1 : i32} : memref<1x64xf32>, vector<2x8xf32>, vector<2x8xi1>
  return
}

// -----

func.func @one_flag_for_each_lane(%ref: memref<64xi32>, %i: index, %m: vector<4xi1>) {
  // expected-error @below {{the mask must have shape [8], not [4]}}
  %v = tpu.expand_load_vreg %ref[%i], %m : memref<64xi32>, vector<8xi32>, vector<4xi1>
  return
}

// -----

func.func @fetch_and_add_on_a_tensor_core(%ref: memref<4xi32, #tpu.memory_space<smem>>, %i: i32) {
  // expected-error @below {{needs the memory of sc_vector_subcore, not of tc}}
  %v = tpu.fetch_and_add_sync %ref[%i], %i, %i : memref<4xi32, #tpu.memory_space<smem>>, i32 -> i32
  return
}
