// Arithmetic on a broadcast row is done once.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 1 absf, 1 load, 8 store
// RUN: %check-values

func.func @main(%in0: memref<1x128xf32, #tpu.memory_space<vmem>>, %out: memref<64x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<1x128xf32, #tpu.memory_space<vmem>>, vector<1x128xf32>
  %a = vector.broadcast %x0 : vector<1x128xf32> to vector<64x128xf32>
  %y = math.absf %a : vector<64x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<64x128xf32, #tpu.memory_space<vmem>>, vector<64x128xf32>
  return
}
