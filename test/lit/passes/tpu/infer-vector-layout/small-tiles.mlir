// Arithmetic takes the tiling of the memory around it, so three tiles share a vreg.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 1 absf, 1 load, 1 store
// RUN: %check-values

func.func @main(%in0: memref<2x384xf32, #tpu.memory_space<vmem>>, %out: memref<2x384xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<2x384xf32, #tpu.memory_space<vmem>>, vector<2x384xf32>
  %y = math.absf %x0 : vector<2x384xf32>
  vector.store %y, %out[%c0, %c0] : memref<2x384xf32, #tpu.memory_space<vmem>>, vector<2x384xf32>
  return
}
