// A load through a reshaped ref.
// RUN: mosaic-opt %s --tpu-compile | %count-ops | FileCheck %s --match-full-lines
// RUN: %check-values
// CHECK: 4 load, 4 store

func.func @main(%in: memref<16x256xf32, #tpu.memory_space<vmem>>, %out: memref<2x8x256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %view = tpu.memref_reshape %in : memref<16x256xf32, #tpu.memory_space<vmem>> -> memref<2x8x256xf32, #tpu.memory_space<vmem>>
  %x = vector.load %view[%c0, %c0, %c0] : memref<2x8x256xf32, #tpu.memory_space<vmem>>, vector<2x8x256xf32>
  vector.store %x, %out[%c0, %c0, %c0] : memref<2x8x256xf32, #tpu.memory_space<vmem>>, vector<2x8x256xf32>
  return
}
