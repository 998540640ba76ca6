// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @barrier_in_generic_memory(%a: !llvm.ptr) {
  // expected-error @below {{operand #0 must be a pointer into shared memory, !llvm.ptr<3>}}
  "mosaic_gpu.initialize_barrier"(%a) <{arrival_count = 1 : i64, num_barriers = 1 : i32, orders_tensor_core = false}> : (!llvm.ptr) -> ()
  return
}

// -----

func.func @no_arrivals(%a: !llvm.ptr<3>) {
  // expected-error @below {{attribute 'arrival_count' failed to satisfy constraint: 64-bit signless integer attribute whose value is positive}}
  "mosaic_gpu.initialize_barrier"(%a) <{arrival_count = 0 : i64, num_barriers = 1 : i32, orders_tensor_core = false}> : (!llvm.ptr<3>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @too_few_indices(%a: memref<4x128xf32>, %b: memref<128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32) {
  // expected-error @below {{needs an index and a slice length for each of 2 dimensions}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0>, slice_lengths = array<i64: -1, 128>}> : (memref<4x128xf32>, memref<128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @negative_length(%a: memref<4x128xf32>, %b: memref<128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32) {
  // expected-error @below {{needs slice lengths of -1 or more}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d, %e) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: -2, 128>}> : (memref<4x128xf32>, memref<128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @ranks_differ(%a: memref<4x128xf32>, %b: memref<128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32) {
  // expected-error @below {{has a slice of rank 2, but a buffer of rank 1}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d, %e) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: 1, 128>}> : (memref<4x128xf32>, memref<128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @two_gathers(%a: memref<4x128xf32>, %b: memref<4x128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: vector<4xi32>, %e: vector<128xi32>) {
  // expected-error @below {{can have only one index that is a vector}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d, %e) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: 4, 128>}> : (memref<4x128xf32>, memref<4x128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, vector<4xi32>, vector<128xi32>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @short_gather(%a: memref<4x128xf32>, %b: memref<4x128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: vector<2xi32>, %e: i32) {
  // expected-error @below {{has 2 indices for a slice of length 4}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d, %e) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: 4, 128>}> : (memref<4x128xf32>, memref<4x128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, vector<2xi32>, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @axis_twice(%a: memref<4x128xf32>, %b: memref<128xf32, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32) {
  // expected-error @below {{names a collective axis twice}}
  "mosaic_gpu.async_load"(%a, %b, %c, %d, %e) <{collective = [0 : i32, 0 : i32], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: -1, 128>}> : (memref<4x128xf32>, memref<128xf32, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @peer_and_broadcast(%a: memref<128xf32, #shared>, %b: memref<512xf32>, %c: i32, %d: i32) {
  // expected-error @below {{cannot have both a peer and a broadcast}}
  "mosaic_gpu.async_store"(%a, %b, %c, %d) <{is_global_broadcast = true, operandSegmentSizes = array<i32: 1, 1, 1, 0, 1>, slice_lengths = array<i64: 128>}> : (memref<128xf32, #shared>, memref<512xf32>, i32, i32) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @im2col_of_a_matrix(%a: memref<16x64xf16>, %b: memref<16x64xf16, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32, %f: i16) {
  // expected-error @below {{needs a source of rank 3 to 5, not 2}}
  "mosaic_gpu.async_load_im2col"(%a, %b, %c, %d, %e, %f) <{operandSegmentSizes = array<i32: 1, 1, 1, 2, 1, 0>, window_lower_bounds = array<i64: 0>, window_strides = array<i64: 1>, window_upper_bounds = array<i64: 0>}> : (memref<16x64xf16>, memref<16x64xf16, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32, i16) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @im2col_indices(%a: memref<1x16x64xf16>, %b: memref<16x64xf16, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32, %f: i16) {
  // expected-error @below {{needs an index for each of 3 dimensions}}
  "mosaic_gpu.async_load_im2col"(%a, %b, %c, %d, %e, %f) <{operandSegmentSizes = array<i32: 1, 1, 1, 2, 1, 0>, window_lower_bounds = array<i64: 0>, window_strides = array<i64: 1>, window_upper_bounds = array<i64: 0>}> : (memref<1x16x64xf16>, memref<16x64xf16, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32, i16) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @im2col_offsets(%a: memref<1x16x64xf16>, %b: memref<16x64xf16, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32, %f: i32, %g: i16, %h: i16) {
  // expected-error @below {{needs an offset, two bounds and a stride for each of 1 spatial dimensions}}
  "mosaic_gpu.async_load_im2col"(%a, %b, %c, %d, %e, %f, %g, %h) <{operandSegmentSizes = array<i32: 1, 1, 1, 3, 2, 0>, window_lower_bounds = array<i64: 0>, window_strides = array<i64: 1>, window_upper_bounds = array<i64: 0>}> : (memref<1x16x64xf16>, memref<16x64xf16, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32, i32, i16, i16) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @im2col_stride(%a: memref<1x16x64xf16>, %b: memref<16x64xf16, #shared>, %c: memref<!mosaic_gpu.barrier, #shared>, %d: i32, %e: i32, %f: i32, %g: i16) {
  // expected-error @below {{needs strides of 1 to 8, not 9}}
  "mosaic_gpu.async_load_im2col"(%a, %b, %c, %d, %e, %f, %g) <{operandSegmentSizes = array<i32: 1, 1, 1, 3, 1, 0>, window_lower_bounds = array<i64: 0>, window_strides = array<i64: 9>, window_upper_bounds = array<i64: 0>}> : (memref<1x16x64xf16>, memref<16x64xf16, #shared>, memref<!mosaic_gpu.barrier, #shared>, i32, i32, i32, i16) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @short_answer(%a: memref<8xi8, #shared>, %b: memref<!mosaic_gpu.barrier, #shared>) {
  // expected-error @below {{needs 16 bytes for the answer}}
  "mosaic_gpu.try_cluster_cancel"(%a, %b) : (memref<8xi8, #shared>, memref<!mosaic_gpu.barrier, #shared>) -> ()
  return
}
