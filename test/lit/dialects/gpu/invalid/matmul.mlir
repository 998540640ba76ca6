// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

#shared = #gpu.address_space<workgroup>
func.func @k_differs(%a: vector<64x8xf32>, %b: vector<64x16xf16>, %c: memref<32x8xf16, #shared>) {
  // expected-error @below {{has a K of 16 in `a`, but of 32 in `b`}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xf32>, vector<64x16xf16>, memref<32x8xf16, #shared>) -> vector<64x8xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @accumulator_differs(%a: vector<64x16xf32>, %b: vector<64x16xf16>, %c: memref<16x8xf16, #shared>) {
  // expected-error @below {{needs an accumulator of 64x8, not 64x16}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x16xf32>, vector<64x16xf16>, memref<16x8xf16, #shared>) -> vector<64x16xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @too_few_rows(%a: vector<32x8xf32>, %b: vector<32x16xf16>, %c: memref<16x8xf16, #shared>) {
  // expected-error @below {{needs an M that is a multiple of 64, not 32}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<32x8xf32>, vector<32x16xf16>, memref<16x8xf16, #shared>) -> vector<32x8xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @types_differ(%a: vector<64x8xf32>, %b: vector<64x16xf16>, %c: memref<16x8xbf16, #shared>) {
  // expected-error @below {{cannot multiply 'f16' by 'bf16'}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xf32>, vector<64x16xf16>, memref<16x8xbf16, #shared>) -> vector<64x8xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @wide_integers(%a: vector<64x8xi32>, %b: vector<64x16xi16>, %c: memref<16x8xi16, #shared>) {
  // expected-error @below {{cannot multiply elements of 'i16'}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xi32>, vector<64x16xi16>, memref<16x8xi16, #shared>) -> vector<64x8xi32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @bf16_into_f16(%a: vector<64x8xf16>, %b: vector<64x16xbf16>, %c: memref<16x8xbf16, #shared>) {
  // expected-error @below {{cannot add up 'bf16' in 'f16'}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xf16>, vector<64x16xbf16>, memref<16x8xbf16, #shared>) -> vector<64x8xf16>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @integers_into_floats(%a: vector<64x8xf32>, %b: vector<64x32xi8>, %c: memref<32x8xi8, #shared>) {
  // expected-error @below {{cannot add up 'i8' in 'f32'}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xf32>, vector<64x32xi8>, memref<32x8xi8, #shared>) -> vector<64x8xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @dynamic_shape(%a: vector<64x8xf32>, %b: vector<64x16xf16>, %c: memref<?x8xf16, #shared>) {
  // expected-error @below {{needs static operands of rank 2}}
  %r = "mosaic_gpu.wgmma"(%a, %b, %c) : (vector<64x8xf32>, vector<64x16xf16>, memref<?x8xf16, #shared>) -> vector<64x8xf32>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @one_scale(%a: memref<128x8xf32, #mosaic_gpu.tmem>, %b: memref<128x16xf16, #shared>, %c: memref<16x8xf16, #shared>, %d: i1, %e: memref<128x4xf8E8M0FNU, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs both scales or neither}}
  "mosaic_gpu.tcgen05_mma"(%a, %b, %c, %d, %e) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0>}> : (memref<128x8xf32, #mosaic_gpu.tmem>, memref<128x16xf16, #shared>, memref<16x8xf16, #shared>, i1, memref<128x4xf8E8M0FNU, #mosaic_gpu.tmem>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @wrong_metadata(%a: memref<128x8xf32, #mosaic_gpu.tmem>, %b: memref<128x16xf16, #shared>, %c: memref<32x8xf16, #shared>, %d: i1, %e: memref<128x32xi2, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs metadata of i2, in the shape of `a`}}
  "mosaic_gpu.tcgen05_mma"(%a, %b, %c, %d, %e) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 1>}> : (memref<128x8xf32, #mosaic_gpu.tmem>, memref<128x16xf16, #shared>, memref<32x8xf16, #shared>, i1, memref<128x32xi2, #mosaic_gpu.tmem>) -> ()
  return
}
