// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @scalar_subcore_owns_no_vmem() {
  // expected-error @below {{core type sc_scalar_subcore owns no vmem}}
  %v = tpu.internal_scratch : memref<8xf32, #tpu.memory_space<vmem, sc_scalar_subcore>>
  return
}

// -----

func.func @too_few_strides() {
  // expected-error @below {{a tiled layout needs one stride for each of the 2 dimensions, but has 1}}
  %v = tpu.internal_scratch : memref<8x128xf32, #tpu.tiled<(8,128),[1]>>
  return
}

// -----

func.func @empty_tile() {
  // expected-error @below {{a tile's sizes must be positive}}
  %v = tpu.internal_scratch : memref<8xf32, #tpu.tiled<(0),[1]>>
  return
}

// -----

func.func @malformed_vector_layout() {
  // expected-error @below {{expected a vector layout such as "32,{0,*},(8,128),-2", or "none"}}
  %v = tpu.device_id {out_layout = [#tpu.vpad<"32,(8,128)">]} : i32
  return
}

// -----

func.func @tile_of_three_sublanes() {
  // expected-error @below {{a tile must fill 1, 2, 4 or 8 sublanes of 128 elements, but has 384 elements}}
  %v = tpu.device_id {out_layout = [#tpu.vpad<"32,{0,0},(3,128)">]} : i32
  return
}

// -----

func.func @offset_past_the_vreg() {
  // expected-error @below {{offsets must lie inside the 1x1024 elements that one vreg covers}}
  %v = tpu.device_id {out_layout = [#tpu.vpad<"32,{0,1024},(1,128),-2">]} : i32
  return
}

// -----

func.func @unknown_key() {
  // expected-error @below {{'tpu.iota' has no 'dimension'}}
  %v = tpu.iota <dimension = 1> : vector<8x128xi32>
  return
}

// -----

func.func @value_of_another_kind() {
  // expected-error @below {{this is no value for the 'dimensions' of 'tpu.iota'}}
  %v = tpu.iota <dimensions = 1> : vector<8x128xi32>
  return
}

// -----

func.func @key_given_twice() {
  // expected-error @below {{"dimensions" is given twice}}
  %v = tpu.iota <dimensions = [1]> {dimensions = array<i32: 0>} : vector<8x128xi32>
  return
}
