// Unpacking and packing work on the tiles as memory has them.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 4 load, 4 maximumf, 2 pack_subelements, 2 store, 8 unpack_subelements
// RUN: %check-values

func.func @main(%in0: memref<16x256xbf16, #tpu.memory_space<vmem>>, %in1: memref<16x256xbf16, #tpu.memory_space<vmem>>, %out: memref<16x256xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<16x256xbf16, #tpu.memory_space<vmem>>, vector<16x256xbf16>
  %x1 = vector.load %in1[%c0, %c0] : memref<16x256xbf16, #tpu.memory_space<vmem>>, vector<16x256xbf16>
  %y = arith.maximumf %x0, %x1 : vector<16x256xbf16>
  vector.store %y, %out[%c0, %c0] : memref<16x256xbf16, #tpu.memory_space<vmem>>, vector<16x256xbf16>
  return
}
