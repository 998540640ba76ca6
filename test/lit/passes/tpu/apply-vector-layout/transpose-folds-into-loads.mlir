// A transpose of rows with a leading dimension folds into the loads.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 8 absf, 8 load, 8 store
// RUN: %check-values

func.func @main(%in0: memref<8x8x128xf32, #tpu.memory_space<vmem>>, %out: memref<8x8x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0, %c0] : memref<8x8x128xf32, #tpu.memory_space<vmem>>, vector<8x8x128xf32>
  %t = tpu.transpose %x0, [1, 0, 2] : vector<8x8x128xf32> -> vector<8x8x128xf32>
  %y = math.absf %t : vector<8x8x128xf32>
  vector.store %y, %out[%c0, %c0, %c0] : memref<8x8x128xf32, #tpu.memory_space<vmem>>, vector<8x8x128xf32>
  return
}
