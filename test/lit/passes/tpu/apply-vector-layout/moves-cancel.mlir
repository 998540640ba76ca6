// A chain of moves is one map, and this one moves nothing.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 4 absf, 4 load, 4 store
// RUN: %check-values

func.func @main(%in0: memref<16x256xf32, #tpu.memory_space<vmem>>, %out: memref<16x256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<16x256xf32, #tpu.memory_space<vmem>>, vector<16x256xf32>
  %a = math.absf %x0 : vector<16x256xf32>
  %b = tpu.transpose %a, [1, 0] : vector<16x256xf32> -> vector<256x16xf32>
  %c = vector.shape_cast %b : vector<256x16xf32> to vector<2x128x16xf32>
  %d = tpu.transpose %c, [2, 0, 1] : vector<2x128x16xf32> -> vector<16x2x128xf32>
  %y = vector.shape_cast %d : vector<16x2x128xf32> to vector<16x256xf32>
  vector.store %y, %out[%c0, %c0] : memref<16x256xf32, #tpu.memory_space<vmem>>, vector<16x256xf32>
  return
}
