// Applying layouts to IR that the earlier passes have not seen.
// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --tpu-apply-vector-layout=hardware-generation=5

func.func @not_canonical(%x: vector<32x128xi8>) -> vector<32x128xi16> {
  // expected-error @+1 {{'arith.extsi' has no lowering in this form; run --tpu-canonicalize-mosaic first}}
  %y = arith.extsi %x : vector<32x128xi8> to vector<32x128xi16>
  return %y : vector<32x128xi16>
}

// -----

func.func @higher_rank(%ref: memref<128xf32>) -> vector<1x128xf32> {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{'tpu.vector_load' has a vector of higher rank than its memref}}
  %x = "tpu.vector_load"(%ref, %c0) <{operandSegmentSizes = array<i32: 1, 1, 0>, strides = array<i32>}> : (memref<128xf32>, index) -> vector<1x128xf32>
  return %x : vector<1x128xf32>
}

// -----

func.func @another_type(%x: vector<8x128xf32>) -> vector<8x128xi32> {
  // expected-error @+1 {{'tpu.assume_layout' must keep its type}}
  %y = "tpu.assume_layout"(%x) : (vector<8x128xf32>) -> vector<8x128xi32>
  return %y : vector<8x128xi32>
}

// -----

func.func @yield_of_nothing(%x: vector<8x128xf32>) {
  "tpu.region"() ({
    // expected-error @+1 {{'tpu.yield' gives vectors to an op that has no lowering}}
    tpu.yield %x : vector<8x128xf32>
  }) : () -> ()
  return
}
