// One row at a run-time index is one strided load and one strided store.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 1 load, 1 store
// RUN: %check-values

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<64x512xf32, #tpu.memory_space<vmem>>, %out: memref<64x512xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %mask = arith.constant 31 : i32
  %n = arith.andi %word, %mask : i32
  %i = arith.index_cast %n : i32 to index
  %x = vector.load %in[%i, %c0] : memref<64x512xf32, #tpu.memory_space<vmem>>, vector<1x512xf32>
  vector.store %x, %out[%i, %c0] : memref<64x512xf32, #tpu.memory_space<vmem>>, vector<1x512xf32>
  return
}
