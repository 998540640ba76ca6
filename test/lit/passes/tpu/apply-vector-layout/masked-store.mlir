// A store under a run-time mask keeps the rest of memory.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 1 cmpf, 1 load, 1 store
// RUN: %check-values

func.func @main(%in: memref<8x128xf32, #tpu.memory_space<vmem>>, %out: memref<8x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x = vector.load %in[%c0, %c0] : memref<8x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
  %zero = arith.constant dense<0.0> : vector<8x128xf32>
  %mask = arith.cmpf ogt, %x, %zero : vector<8x128xf32>
  tpu.vector_store %out[%c0, %c0], %x masked %mask {strides = array<i32>} : memref<8x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>, vector<8x128xi1>
  return
}
