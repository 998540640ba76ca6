// A ref whose rows are split inside tiles is loaded by whole tiles, which are then rotated.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 1 create_mask, 4 dynamic_rotate, 4 load, 4 select, 4 store
// RUN: %check-values

func.func @main(%in: memref<16x256xf32, #tpu.memory_space<vmem>>, %out: memref<4x4x256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %view = tpu.memref_reshape %in : memref<16x256xf32, #tpu.memory_space<vmem>> -> memref<4x4x256xf32, #tpu.memory_space<vmem>>
  %x = vector.load %view[%c0, %c0, %c0] : memref<4x4x256xf32, #tpu.memory_space<vmem>>, vector<4x4x256xf32>
  vector.store %x, %out[%c0, %c0, %c0] : memref<4x4x256xf32, #tpu.memory_space<vmem>>, vector<4x4x256xf32>
  return
}
