// A run-time row that is a stated multiple of 8 needs no rotation.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 4 load, 4 store
// RUN: %check-values

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<64x512xf32, #tpu.memory_space<vmem>>, %out: memref<64x512xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %mask = arith.constant 24 : i32
  %n = arith.andi %word, %mask : i32
  %aligned = tpu.assume_multiple %n, 8 : i32
  %i = arith.index_cast %aligned : i32 to index
  %x = vector.load %in[%i, %c0] : memref<64x512xf32, #tpu.memory_space<vmem>>, vector<8x512xf32>
  vector.store %x, %out[%i, %c0] : memref<64x512xf32, #tpu.memory_space<vmem>>, vector<8x512xf32>
  return
}
