// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

#shared = #gpu.address_space<workgroup>
func.func @multimem_to_shared(%a: vector<128xf32>, %b: memref<128xf32, #shared>) {
  // expected-error @below {{can be `multimem` only to global memory}}
  "mosaic_gpu.vector_store"(%a, %b) <{multimem = true}> : (vector<128xf32>, memref<128xf32, #shared>) -> ()
  return
}

// -----

func.func @too_many_dimensions(%a: vector<64xf32>) {
  // expected-error @below {{needs a dimension for each of the operand's 1}}
  %r = "mosaic_gpu.broadcast_in_dim"(%a) <{broadcast_dimensions = array<i64: 0, 1>}> : (vector<64xf32>) -> vector<64x8xf32>
  return
}

// -----

func.func @dimension_outside(%a: vector<64xf32>) {
  // expected-error @below {{names a dimension outside the rank of 2}}
  %r = "mosaic_gpu.broadcast_in_dim"(%a) <{broadcast_dimensions = array<i64: 2>}> : (vector<64xf32>) -> vector<64x8xf32>
  return
}

// -----

func.func @dimensions_decrease(%a: vector<8x64xf32>) {
  // expected-error @below {{needs increasing dimensions}}
  %r = "mosaic_gpu.broadcast_in_dim"(%a) <{broadcast_dimensions = array<i64: 1, 0>}> : (vector<8x64xf32>) -> vector<64x8xf32>
  return
}

// -----

func.func @sizes_differ(%a: vector<64xf32>) {
  // expected-error @below {{cannot broadcast a size of 64 to 8}}
  %r = "mosaic_gpu.broadcast_in_dim"(%a) <{broadcast_dimensions = array<i64: 1>}> : (vector<64xf32>) -> vector<64x8xf32>
  return
}

// -----

func.func @parts_differ(%a: vector<64x8xf16>, %b: vector<32x8xf16>) {
  // expected-error @below {{has a part 'vector<32x8xf16>' that differs from the result in another dimension}}
  %r = "mosaic_gpu.vector_concat"(%a, %b) <{dimension = 1 : i32}> : (vector<64x8xf16>, vector<32x8xf16>) -> vector<64x16xf16>
  return
}

// -----

func.func @parts_too_short(%a: vector<64x8xf16>, %b: vector<64x8xf16>) {
  // expected-error @below {{has parts that add up to 16, not 32}}
  %r = "mosaic_gpu.vector_concat"(%a, %b) <{dimension = 1 : i32}> : (vector<64x8xf16>, vector<64x8xf16>) -> vector<64x32xf16>
  return
}

// -----

func.func @barrier_changes_type(%a: vector<128xf32>) {
  // expected-error @below {{must give the types that it takes}}
  %r = "mosaic_gpu.optimization_barrier"(%a) : (vector<128xf32>) -> vector<128xi32>
  return
}
