// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @stochastic_f16(%x: vector<8x128xf32>, %bits: vector<8x128xi32>) {
  // expected-error @below {{converts to bf16, f8E5M2, f8E4M3FN, f8E4M3B11FNUZ, f4E2M1FN or i4, not to 'f16'}}
  %v = tpu.stochastic_convert_elementwise %x, %bits {dst_type = f16} : vector<8x128xf32>, vector<8x128xi32> -> vector<8x128xi32>
  return
}

// -----

func.func @pack_floats_to_integers(%x: vector<8x128xf32>) {
  // expected-error @below {{pairs f32 with bf16, or two signless integers, but not 'f32' with 'i16'}}
  %v = tpu.pack_elementwise %x, %x {target_type = i16} : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xi32>
  return
}

// -----

func.func @pack_to_a_narrow_word(%x: vector<8x128xf32>) {
  // expected-error @below {{the result's elements must be i32}}
  %v = tpu.pack_elementwise %x, %x {target_type = bf16} : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xi16>
  return
}

// -----

func.func @pack_leaves_a_field_empty(%x: vector<8x128xf32>) {
  // expected-error @below {{needs one source for each field: expected 2, got 1}}
  %v = tpu.pack_elementwise %x {target_type = bf16} : vector<8x128xf32> -> vector<8x128xi32>
  return
}

// -----

func.func @unpack_index_out_of_range(%x: vector<8x128xi32>) {
  // expected-error @below {{the index must be in [0, 2)}}
  %v = tpu.unpack_elementwise %x, 2 {source_type = bf16} : vector<8x128xi32> -> vector<8x128xf32>
  return
}

// -----

func.func @multiple_of_zero(%n: i32) {
  // expected-error @below {{the multiple must not be 0}}
  %v = tpu.assume_multiple %n, 0 : i32
  return
}

// -----

func.func @false_promise() {
  %c = arith.constant -12 : i32
  // expected-error @below {{the constant -12 is no multiple of 8}}
  %v = tpu.assume_multiple %c, 8 : i32
  return
}
