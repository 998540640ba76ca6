// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @iota_repeats_a_dimension() {
  // expected-error @below {{lists dimension 1 twice}}
  %v = tpu.iota {dimensions = array<i32: 1, 1>} : vector<8x128xi32>
  return
}

// -----

func.func @short_permutation(%x: vector<8x128xf32>) {
  // expected-error @below {{needs one permutation entry for each dimension: expected 2, got 1}}
  %v = tpu.transpose %x, [0] : vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @transpose_result_shape(%x: vector<8x128xf32>) {
  // expected-error @below {{the result must have shape [128, 8], not [8, 128]}}
  %v = tpu.transpose %x, [1, 0] : vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @concatenate_one(%x: vector<8x128xf32>) {
  // expected-error @below {{needs at least two operands}}
  %v = tpu.concatenate %x in 0 : vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @concatenate_other_dimension(%x: vector<8x128xf32>, %y: vector<8x64xf32>) {
  // expected-error @below {{operands may differ only in dimension 0, unlike 'vector<8x128xf32>' and 'vector<8x64xf32>'}}
  %v = tpu.concatenate %x, %y in 0 : vector<8x128xf32>, vector<8x64xf32> -> vector<16x128xf32>
  return
}

// -----

func.func @concatenate_result(%x: vector<8x128xf32>) {
  // expected-error @below {{the result must be 'vector<8x256xf32>'}}
  %v = tpu.concatenate %x, %x in 1 : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @repeat_result(%x: vector<8x128xf32>) {
  // expected-error @below {{the result must have shape [24, 128], not [16, 128]}}
  %v = tpu.repeat %x, 0 x 3 : vector<8x128xf32> -> vector<16x128xf32>
  return
}

// -----

func.func @stride_without_its_dimension(%x: vector<8x128xf32>) {
  // expected-error @below {{needs both a stride and its dimension, or neither}}
  %v = tpu.rotate %x by 1 dim 1 stride 1 : vector<8x128xf32>
  return
}

// -----

func.func @negative_stride(%x: vector<8x128xf32>, %n: i32) {
  // expected-error @below {{the stride must not be negative}}
  %v = tpu.dynamic_rotate %x by %n dim 1 {stride = -1 : si32, stride_dimension = 0 : si32} : vector<8x128xf32>, i32 -> vector<8x128xf32>
  return
}

// -----

func.func @gather_changes_another_dimension(%x: vector<8x128xf32>, %at: vector<4x128xi32>) {
  // expected-error @below {{the result must have shape [8, 128], not [4, 128]}}
  %v = tpu.dynamic_gather %x[%at] in [1] : vector<8x128xf32>, vector<4x128xi32> -> vector<4x128xf32>
  return
}

// -----

func.func @bitcast_of_indices(%x: vector<8xindex>) {
  // expected-error @below {{needs integer or float elements}}
  %v = tpu.bitcast %x : vector<8xindex> -> vector<8xi32>
  return
}

// -----

func.func @bitcast_of_rank_1(%x: vector<8xf32>) {
  // expected-error @below {{needs rank 2 or more to change the element width}}
  %v = tpu.bitcast %x : vector<8xf32> -> vector<16xbf16>
  return
}

// -----

func.func @bitcast_of_half_a_word(%x: vector<3x128xbf16>) {
  // expected-error @below {{3 rows of 16 bits do not make whole rows of 32}}
  %v = tpu.bitcast %x : vector<3x128xbf16> -> vector<2x128xf32>
  return
}
