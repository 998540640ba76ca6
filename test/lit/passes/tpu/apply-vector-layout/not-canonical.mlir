// Forms that legalization rewrites are refused when the pass runs alone, and not lowered wrongly.
// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --tpu-apply-vector-layout=hardware-generation=5

!tiled = memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>, #tpu.memory_space<vmem>>
func.func @store_that_adds(%ref: !tiled, %x: vector<8x128xf32>) {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{'tpu.vector_store' has no lowering in this form; run --tpu-canonicalize-mosaic first}}
  tpu.vector_store %ref[%c0, %c0], %x {add = true, strides = array<i32>} : !tiled, vector<8x128xf32>,
  return
}

// -----

func.func @insert_of_a_scalar(%x: vector<8x128xf32>, %s: f32) -> vector<8x128xf32> {
  // expected-error @+1 {{'vector.insert' has no lowering in this form; run --tpu-canonicalize-mosaic first}}
  %y = vector.insert %s, %x[1, 2] : f32 into vector<8x128xf32>
  return %y : vector<8x128xf32>
}

// -----

func.func @insert_at_a_run_time_row(%x: vector<8x128xf32>, %row: vector<128xf32>, %i: index) -> vector<8x128xf32> {
  // expected-error @+1 {{'vector.insert' has no lowering in this form; run --tpu-canonicalize-mosaic first}}
  %y = vector.insert %row, %x[%i] : vector<128xf32> into vector<8x128xf32>
  return %y : vector<8x128xf32>
}

// -----

func.func @truncation_towards_zero(%x: vector<16x128xf32>) -> vector<16x128xbf16> {
  // expected-error @+1 {{'arith.truncf' has no lowering in this form; run --tpu-canonicalize-mosaic first}}
  %y = arith.truncf %x toward_zero : vector<16x128xf32> to vector<16x128xbf16>
  return %y : vector<16x128xbf16>
}
