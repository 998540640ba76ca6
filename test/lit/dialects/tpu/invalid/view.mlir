// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @slice_changes_rank(%ref: memref<8x128xf32>, %i: i32) {
  // expected-error @below {{needs one result dimension for each source dimension: expected 2, got 1}}
  %v = tpu.memref_slice %ref[%i, %i] : memref<8x128xf32> -> memref<128xf32>
  return
}

// -----

func.func @slice_lacks_a_size(%ref: memref<8xf32>, %i: i32) {
  // expected-error @below {{needs one size for each '?' of the result: expected 1, got 0}}
  %v = tpu.memref_slice %ref[%i] : memref<8xf32> -> memref<?xf32>
  return
}

// -----

func.func @slice_changes_space(%ref: memref<8xf32, #tpu.memory_space<hbm>>, %i: i32) {
  // expected-error @below {{must keep the memory space of its source}}
  %v = tpu.memref_slice %ref[%i] : memref<8xf32, #tpu.memory_space<hbm>> -> memref<8xf32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @slice_drops_the_tiling(%ref: memref<256xf32, #tpu.tiled<(128),[1]>>, %i: i32) {
  // expected-error @below {{source and result must both be tiled, or neither}}
  %v = tpu.memref_slice %ref[%i] : memref<256xf32, #tpu.tiled<(128),[1]>> -> memref<128xf32>
  return
}

// -----

func.func @slice_with_a_tile_of_higher_rank(%ref: memref<256xf32, #tpu.tiled<(8,128),[1]>>, %i: i32) {
  // expected-error @below {{a tile has more dimensions than it can cut up}}
  %v = tpu.memref_slice %ref[%i] : memref<256xf32, #tpu.tiled<(8,128),[1]>> -> memref<128xf32, #tpu.tiled<(8,128),[1]>>
  return
}

// -----

func.func @numbers_in_semaphore_memory(%ref: memref<8xi32, #tpu.memory_space<semaphore_mem>>, %i: i32) {
  // expected-error @below {{semaphore_mem holds only semaphores}}
  %v = tpu.memref_slice %ref[%i] : memref<8xi32, #tpu.memory_space<semaphore_mem>> -> memref<1xi32, #tpu.memory_space<semaphore_mem>>
  return
}

// -----

func.func @squeeze_of_a_real_dimension(%ref: memref<2x128xf32>) {
  // expected-error @below {{cannot drop dimension 0, whose size is not 1}}
  %v = tpu.memref_squeeze %ref : memref<2x128xf32> -> memref<128xf32>
  return
}

// -----

func.func @squeeze_adds_a_dimension(%ref: memref<128xf32>) {
  // expected-error @below {{the result has dimensions that the source lacks}}
  %v = tpu.memref_squeeze %ref : memref<128xf32> -> memref<1x128xf32>
  return
}

// -----

func.func @squeeze_of_a_padded_dimension(%ref: memref<1x128xf32, #tpu.tiled<(8,128),[1,1]>>) {
  // expected-error @below {{cannot drop dimension 0, which a tile pads}}
  %v = tpu.memref_squeeze %ref : memref<1x128xf32, #tpu.tiled<(8,128),[1,1]>> -> memref<128xf32, #tpu.tiled<(128),[1]>>
  return
}

// -----

func.func @squeeze_result_layout(%ref: memref<1x256xf32, #tpu.tiled<(1,128),[2,1]>>) {
  // expected-error @below {{the result must be 'memref<256xf32, #tpu.tiled<(128),[1]>>'}}
  %v = tpu.memref_squeeze %ref : memref<1x256xf32, #tpu.tiled<(1,128),[2,1]>> -> memref<256xf32, #tpu.tiled<(256),[1]>>
  return
}

// -----

func.func @squeeze_with_a_tile_of_higher_rank(%ref: memref<1xf32, #tpu.tiled<(1,1),[1]>>) {
  // expected-error @below {{a tile has more dimensions than it can cut up}}
  %v = tpu.memref_squeeze %ref : memref<1xf32, #tpu.tiled<(1,1),[1]>> -> memref<f32, #tpu.tiled<,[]>>
  return
}

// -----

func.func @reshape_changes_the_count(%ref: memref<8x128xf32>) {
  // expected-error @below {{changes the number of elements}}
  %v = tpu.memref_reshape %ref : memref<8x128xf32> -> memref<512xf32>
  return
}

// -----

func.func @reshape_loses_a_dynamic_size(%ref: memref<?x128xf32>) {
  // expected-error @below {{needs static shapes, or one '?' in each}}
  %v = tpu.memref_reshape %ref : memref<?x128xf32> -> memref<128xf32>
  return
}

// -----

func.func @reshape_of_strided_memory(%ref: memref<8xf32, strided<[2]>>) {
  // expected-error @below {{needs an identity or a tiled layout, not strided<[2]>}}
  %v = tpu.memref_reshape %ref : memref<8xf32, strided<[2]>> -> memref<2x4xf32>
  return
}

// -----

func.func @reshape_with_gaps(%ref: memref<16x128xf32, #tpu.tiled<(8,128),[2,1]>>) {
  // expected-error @below {{needs a source with no gaps between its tiles}}
  %v = tpu.memref_reshape %ref : memref<16x128xf32, #tpu.tiled<(8,128),[2,1]>> -> memref<2x8x128xf32, #tpu.tiled<(8,128),[2,2,1]>>
  return
}

// -----

func.func @reshape_would_move_elements(%ref: memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>>) {
  // expected-error @below {{would move elements of #tpu.tiled<(8,128),[2,1]>; keep the minor dimensions, and split or merge rows in whole tiles}}
  %v = tpu.memref_reshape %ref : memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>> -> memref<32x128xf32, #tpu.tiled<(8,128),[1,1]>>
  return
}

// -----

func.func @reshape_reshapes_the_tile(%ref: memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>>) {
  // expected-error @below {{the result must be 'memref<4x4x256xf32, #tpu.tiled<(2,4,128),[2,2,1]>>'}}
  %v = tpu.memref_reshape %ref : memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>> -> memref<4x4x256xf32, #tpu.tiled<(4,128),[2,2,1]>>
  return
}

// -----

func.func @bitcast_of_semaphores(%ref: memref<!tpu.semaphore>) {
  // expected-error @below {{needs integer or float elements}}
  %v = tpu.memref_bitcast %ref : memref<!tpu.semaphore> -> memref<i32>
  return
}

// -----

func.func @bitcast_of_rank_1(%ref: memref<128xf32>) {
  // expected-error @below {{needs a static second-minor dimension to change the element width}}
  %v = tpu.memref_bitcast %ref : memref<128xf32> -> memref<256xbf16>
  return
}

// -----

func.func @bitcast_of_half_a_word(%ref: memref<3x128xbf16>) {
  // expected-error @below {{the 3 rows of the memref do not make whole rows of 'f32'}}
  %v = tpu.memref_bitcast %ref : memref<3x128xbf16> -> memref<2x128xf32>
  return
}

// -----

func.func @bitcast_of_unpacked_tiles(%ref: memref<16x128xbf16, #tpu.tiled<(16,128),[1,1]>>) {
  // expected-error @below {{needs tiles of rows that are packed into words, not #tpu.tiled<(16,128),[1,1]>}}
  %v = tpu.memref_bitcast %ref : memref<16x128xbf16, #tpu.tiled<(16,128),[1,1]>> -> memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>>
  return
}

// -----

func.func @bitcast_scales_the_tile(%ref: memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>>) {
  // expected-error @below {{the result must be 'memref<16x128xbf16, #tpu.tiled<(16,128)(2,1),[1,1]>>'}}
  %v = tpu.memref_bitcast %ref : memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>> -> memref<16x128xbf16, #tpu.tiled<(8,128)(2,1),[1,1]>>
  return
}

// -----

func.func @pad_changes_the_layout(%ref: memref<100xf32, #tpu.tiled<(128),[1]>>) {
  // expected-error @below {{must keep an identity or a tiled layout}}
  %v = tpu.memref_pad %ref : memref<100xf32, #tpu.tiled<(128),[1]>> -> memref<128xf32>
  return
}

// -----

func.func @pad_shrinks(%ref: memref<100xf32>) {
  // expected-error @below {{dimension 0 must not shrink, or gain or lose its '?'}}
  %v = tpu.memref_pad %ref : memref<100xf32> -> memref<99xf32>
  return
}

// -----

func.func @pad_past_the_tile(%ref: memref<100xf32, #tpu.tiled<(128),[1]>>) {
  // expected-error @below {{dimension 0 can grow to at most 128}}
  %v = tpu.memref_pad %ref : memref<100xf32, #tpu.tiled<(128),[1]>> -> memref<129xf32, #tpu.tiled<(128),[1]>>
  return
}

// -----

func.func @cast_lacks_a_stride(%ref: memref<256xf32>) {
  // expected-error @below {{needs one stride for each '?' of the layout: expected 1, got 0}}
  %v = tpu.reinterpret_cast %ref : memref<256xf32> -> memref<256xf32, #tpu.tiled<(128),[?]>>
  return
}

// -----

func.func @erase_keeps_a_layout(%ref: memref<128xf32, #tpu.tiled<(128),[1]>>) {
  // expected-error @below {{the result must have the identity layout}}
  %v = tpu.erase_memref_layout %ref : memref<128xf32, #tpu.tiled<(128),[1]>> -> memref<128xf32, strided<[1]>>
  return
}

// -----

func.func @stripe_on_a_tensor_core(%ref: memref<128xi32, #tpu.memory_space<vmem_shared>>) {
  // expected-error @below {{must be issued by sc_vector_subcore, not by tc}}
  %v = tpu.shared_memref_slice %ref : memref<128xi32, #tpu.memory_space<vmem_shared>> -> memref<8xi32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @stripe_of_hbm(%ref: memref<128xi32, #tpu.memory_space<hbm>>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{must go from vmem_shared to a vector subcore's vmem}}
  %v = tpu.shared_memref_slice %ref : memref<128xi32, #tpu.memory_space<hbm>> -> memref<8xi32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @stripe_of_rows(%ref: memref<4x128xi32, #tpu.memory_space<vmem_shared>>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{must change the minor dimension, and no other}}
  %v = tpu.shared_memref_slice %ref : memref<4x128xi32, #tpu.memory_space<vmem_shared>> -> memref<2x128xi32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @uneven_stripe(%ref: memref<128xi32, #tpu.memory_space<vmem_shared>>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{needs static minor sizes, of which the result's divides the source's}}
  %v = tpu.shared_memref_slice %ref : memref<128xi32, #tpu.memory_space<vmem_shared>> -> memref<7xi32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @two_promises(%ref: memref<8xf32, #tpu.memory_space<vmem>>) {
  // expected-error @below {{no_store, no_hazard and no_hazard_no_deps exclude each other}}
  %v = tpu.annotate %ref {no_hazard = true, no_store = true} : memref<8xf32, #tpu.memory_space<vmem>>
  return
}

// -----

func.func @hazards_in_hbm(%ref: memref<8xf32, #tpu.memory_space<hbm>>) {
  // expected-error @below {{promises about hazards need a memref in vmem}}
  %v = tpu.annotate %ref {no_hazard = true} : memref<8xf32, #tpu.memory_space<hbm>>
  return
}

// -----

func.func @space_is_any(%ref: memref<8xf32>) {
  // expected-error @below {{needs a definite memory space, not 'any'}}
  %v = tpu.memref_memory_space_is %ref, <any> : memref<8xf32>
  return
}

// -----

func.func @tile_size_out_of_range(%ref: memref<8xf32>) {
  // expected-error @below {{dimension -1 is out of range for rank 1}}
  %v = tpu.tile_size %ref, -1 : memref<8xf32>
  return
}
