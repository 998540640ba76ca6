// Ops that their verifiers let through, but that have no meaning on a TensorCore.
// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --tpu-compile

// expected-error @+1 {{only its first dimension may be dynamic}}
func.func @dynamic_columns(%ref: memref<8x?xf32>) {
  return
}

// -----

// expected-error @+1 {{no TPU has memory of f64}}
func.func @wide_memory(%ref: memref<8x128xf64>) {
  return
}

// -----

func.func @huge() -> vector<65536x65536xi32> {
  // expected-error @+1 {{is larger than any chip's VMEM; use smaller blocks}}
  %x = tpu.iota {dimensions = array<i32: 0, 1>} : vector<65536x65536xi32>
  return %x : vector<65536x65536xi32>
}

// -----

func.func @unsuitable_layout(%x: vector<8x128xf32>) -> vector<8x128xf32> {
  // expected-error @+1 {{does not suit vector<8x128xf32>}}
  %y = arith.negf %x {out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : vector<8x128xf32>
  return %y : vector<8x128xf32>
}

// -----

func.func @sparse_constant() -> vector<8x128xf32> {
  // expected-error @+1 {{only dense constants can be lowered}}
  %x = arith.constant sparse<[[0, 0]], [1.0]> : vector<8x128xf32>
  return %x : vector<8x128xf32>
}

// -----

func.func @mask_in_memory(%ref: memref<8x128xi32>) -> vector<8x128xi1> {
  %c0 = arith.constant 0 : index
  %masks = builtin.unrealized_conversion_cast %ref : memref<8x128xi32> to memref<8x128xi1>
  // expected-error @+1 {{keep masks in memory as i32}}
  %x = vector.load %masks[%c0, %c0] : memref<8x128xi1>, vector<8x128xi1>
  return %x : vector<8x128xi1>
}

// -----

func.func @bits_of_a_mask(%x: vector<8x128xi1>) -> vector<8x4xi32> {
  // expected-error @+1 {{a mask has no bits to reinterpret; convert it to integers first}}
  %y = vector.bitcast %x : vector<8x128xi1> to vector<8x4xi32>
  return %y : vector<8x4xi32>
}

// -----

func.func private @helper(memref<8x128xf32>)
func.func @memref_in_a_call(%ref: memref<8x128xf32>) {
  // expected-error @+1 {{a memref cannot pass through 'func.call' on a TensorCore; use it directly, or --inline the call}}
  func.call @helper(%ref) : (memref<8x128xf32>) -> ()
  return
}

// -----

func.func @batched(%x: vector<2x8x8xf32>) -> vector<2x8x8xf32> {
  // expected-error @+1 {{'tpu.matmul' needs dimension_numbers unless both operands have rank 2}}
  %y = tpu.matmul %x, %x, %x {transpose_lhs_hint = false} : vector<2x8x8xf32>, vector<2x8x8xf32>, vector<2x8x8xf32> -> vector<2x8x8xf32>
  return %y : vector<2x8x8xf32>
}

// -----

func.func @mismatched(%x: vector<8x16xf32>) -> vector<8x16xf32> {
  // expected-error @+1 {{'tpu.matmul' cannot multiply vector<8x16xf32> and vector<8x16xf32> into vector<8x16xf32>}}
  %y = tpu.matmul %x, %x, %x {transpose_lhs_hint = false} : vector<8x16xf32>, vector<8x16xf32>, vector<8x16xf32> -> vector<8x16xf32>
  return %y : vector<8x16xf32>
}

// -----

func.func @integer_sums_of_floats(%x: vector<8x8xf32>, %acc: vector<8x8xi32>) -> vector<8x8xi32> {
  // expected-error @+1 {{'tpu.matmul' of floats needs a float accumulator}}
  %y = tpu.matmul %x, %x, %acc {transpose_lhs_hint = false} : vector<8x8xf32>, vector<8x8xf32>, vector<8x8xi32> -> vector<8x8xi32>
  return %y : vector<8x8xi32>
}

// -----

func.func @no_such_dimension(%x: vector<8x128xf32>) -> vector<8x128xf32> {
  // expected-error @+1 {{'tpu.all_reduce' has no dimension 5}}
  %y = "tpu.all_reduce"(%x) <{dim = 5 : i64, kind = #tpu.reduction_kind<sum>}> : (vector<8x128xf32>) -> vector<8x128xf32>
  return %y : vector<8x128xf32>
}

// -----

func.func @gather_out_of_range(%x: vector<2x128xf32>) -> vector<2x128xf32> {
  // expected-error @+1 {{'tpu.gather' has indices that do not suit its operand and result}}
  %y = "tpu.gather"(%x) <{dimension = 0 : i32, indices = array<i32: 0, 9>}> : (vector<2x128xf32>) -> vector<2x128xf32>
  return %y : vector<2x128xf32>
}

// -----

func.func @huge_batch(%x: vector<1000000x8x128xf32>) -> vector<1000000x8x128xf32> {
  %y = arith.constant dense<0.0> : vector<1000000x128x128xf32>
  // expected-error @+1 {{is larger than any chip's VMEM; use smaller blocks}}
  %z = tpu.matmul %x, %y, %x {dimension_numbers = #tpu.dot_dimension_numbers<[2], [1], [1], [2], [0, 0, 0, 1, 1, 2], [0], [0]>} : vector<1000000x8x128xf32>, vector<1000000x128x128xf32>, vector<1000000x8x128xf32> -> vector<1000000x8x128xf32>
  return %z : vector<1000000x8x128xf32>
}
