// The transpose unit takes 16-bit elements as they are.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 8 load, 8 store, 1 transpose
// RUN: %check-values

func.func @main(%in0: memref<128x128xbf16, #tpu.memory_space<vmem>>, %out: memref<128x128xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<128x128xbf16, #tpu.memory_space<vmem>>, vector<128x128xbf16>
  %y = tpu.transpose %x0, [1, 0] : vector<128x128xbf16> -> vector<128x128xbf16>
  vector.store %y, %out[%c0, %c0] : memref<128x128xbf16, #tpu.memory_space<vmem>>, vector<128x128xbf16>
  return
}
