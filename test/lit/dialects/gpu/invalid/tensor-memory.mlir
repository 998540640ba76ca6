// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

#shared = #gpu.address_space<workgroup>
func.func @packing_leaves_bits(%a: memref<i32, #shared>) {
  // expected-error @below {{has a packing of 4, which does not fill a column of 32 bits}}
  %r = "mosaic_gpu.tmem_alloc"(%a) <{packing = 4 : i32}> : (memref<i32, #shared>) -> memref<128x32xf16, #mosaic_gpu.tmem>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @packing_leaves_columns(%a: memref<i32, #shared>) {
  // expected-error @below {{has a packing of 2, which does not divide 33}}
  %r = "mosaic_gpu.tmem_alloc"(%a) <{packing = 2 : i32}> : (memref<i32, #shared>) -> memref<128x33xf16, #mosaic_gpu.tmem>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @too_many_columns(%a: memref<i32, #shared>) {
  // expected-error @below {{needs 513 columns, but there are 512}}
  %r = "mosaic_gpu.tmem_alloc"(%a) <{packing = 1 : i32}> : (memref<i32, #shared>) -> memref<128x513xf32, #mosaic_gpu.tmem>
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @dynamic_columns(%a: memref<i32, #shared>) {
  // expected-error @below {{needs a static shape of integers or floats}}
  %r = "mosaic_gpu.tmem_alloc"(%a) <{packing = 1 : i32}> : (memref<i32, #shared>) -> memref<128x?xf32, #mosaic_gpu.tmem>
  return
}

// -----

func.func @odd_offset(%a: memref<128x32xf32, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs an offset that is a multiple of 4, not 2}}
  %r = "mosaic_gpu.slice_tmem"(%a) <{offset = 2 : i32}> : (memref<128x32xf32, #mosaic_gpu.tmem>) -> memref<128x16xf32, #mosaic_gpu.tmem>
  return
}

// -----

func.func @reduction_with_no_result(%a: memref<128x32xf32, #mosaic_gpu.tmem>) {
  // expected-error @below {{must have a second result just if it has `reduce`}}
  %r = "mosaic_gpu.async_load_tmem"(%a) <{reduce = 0 : i32}> : (memref<128x32xf32, #mosaic_gpu.tmem>) -> vector<128x32xf32>
  return
}

// -----

func.func @reduction_of_f16(%a: memref<128x32xf16, #mosaic_gpu.tmem>) {
  // expected-error @below {{can reduce only f32 and i32, not 'f16'}}
  %r:2 = "mosaic_gpu.async_load_tmem"(%a) <{reduce = 0 : i32}> : (memref<128x32xf16, #mosaic_gpu.tmem>) -> (vector<128x32xf16>, vector<128xf16>)
  return
}

// -----

func.func @reduction_of_columns(%a: memref<128x32xf32, #mosaic_gpu.tmem>) {
  // expected-error @below {{must give its reduction as 'vector<128xf32>'}}
  %r:2 = "mosaic_gpu.async_load_tmem"(%a) <{reduce = 0 : i32}> : (memref<128x32xf32, #mosaic_gpu.tmem>) -> (vector<128x32xf32>, vector<32xf32>)
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @part_of_a_piece(%a: memref<1x1x32x16xf8E8M0FNU, #shared>, %b: memref<128x2xf8E8M0FNU, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs a destination of whole pieces of 128x4}}
  "mosaic_gpu.async_store_scales_smem_to_tmem"(%a, %b) : (memref<1x1x32x16xf8E8M0FNU, #shared>, memref<128x2xf8E8M0FNU, #mosaic_gpu.tmem>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @too_few_pieces(%a: memref<1x1x32x16xf8E8M0FNU, #shared>, %b: memref<128x8xf8E8M0FNU, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs a source of shape [1, 2, 32, 16]}}
  "mosaic_gpu.async_store_scales_smem_to_tmem"(%a, %b) : (memref<1x1x32x16xf8E8M0FNU, #shared>, memref<128x8xf8E8M0FNU, #mosaic_gpu.tmem>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @metadata_of_bytes(%a: memref<1x1x128x64xi8, #shared>, %b: memref<128x64xi8, #mosaic_gpu.tmem>) {
  // expected-error @below {{needs metadata of i2}}
  "mosaic_gpu.async_store_sparse_metadata_smem_to_tmem"(%a, %b) : (memref<1x1x128x64xi8, #shared>, memref<128x64xi8, #mosaic_gpu.tmem>) -> ()
  return
}
