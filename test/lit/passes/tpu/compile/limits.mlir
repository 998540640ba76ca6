// RUN: mosaic-opt %s --tpu-compile --split-input-file --verify-diagnostics

func.func @scalable(%x: memref<128xf32>) {
  %c0 = arith.constant 0 : index
  %v = vector.load %x[%c0] : memref<128xf32>, vector<[128]xf32>
  // expected-error @below {{no TPU has scalable vectors, such as vector<[128]xf32>; state the size}}
  %sum = arith.addf %v, %v : vector<[128]xf32>
  vector.store %sum, %x[%c0] : memref<128xf32>, vector<[128]xf32>
  return
}

// -----

// expected-error @below {{'func.func' uses a rank of 57, and the limit is 56}}
func.func @rank(%x: memref<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x8x128xf32>) {
  return
}

// -----

func.func @larger_than_its_buffer(%row: i32, %x: memref<16x128xbf16>, %out: memref<31x128xbf16>) {
  %c0 = arith.constant 0 : index
  %start = arith.index_cast %row : i32 to index
  // expected-error @below {{'vector.load' spans 31 indices of dimension 0, which has 16}}
  %v = vector.load %x[%start, %c0] : memref<16x128xbf16>, vector<31x128xbf16>
  vector.store %v, %out[%c0, %c0] : memref<31x128xbf16>, vector<31x128xbf16>
  return
}
