// A ref whose leading dimension is split keeps its tiles, so a load moves nothing.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 8 load, 8 store
// RUN: %check-values

func.func @main(%in: memref<4x8x256xf32, #tpu.memory_space<vmem>>, %out: memref<2x2x8x256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %view = tpu.memref_reshape %in : memref<4x8x256xf32, #tpu.memory_space<vmem>> -> memref<2x2x8x256xf32, #tpu.memory_space<vmem>>
  %x = vector.load %view[%c0, %c0, %c0, %c0] : memref<2x2x8x256xf32, #tpu.memory_space<vmem>>, vector<2x2x8x256xf32>
  vector.store %x, %out[%c0, %c0, %c0, %c0] : memref<2x2x8x256xf32, #tpu.memory_space<vmem>>, vector<2x2x8x256xf32>
  return
}
