// Vregs that no result needs are neither loaded nor computed.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 1 absf, 1 load, 1 store
// RUN: %check-values

func.func @main(%in0: memref<64x512xf32, #tpu.memory_space<vmem>>, %out: memref<8x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<64x512xf32, #tpu.memory_space<vmem>>, vector<64x512xf32>
  %a = math.absf %x0 : vector<64x512xf32>
  %y = vector.extract_strided_slice %a {offsets = [16, 256], sizes = [8, 128], strides = [1, 1]} : vector<64x512xf32> to vector<8x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<8x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
  return
}
