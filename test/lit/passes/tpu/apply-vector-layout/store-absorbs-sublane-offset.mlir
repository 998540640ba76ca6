// A store to an untiled ref absorbs the sublane offset.
// RUN: mosaic-opt %s --tpu-compile | %count-ops exactly 2 load, 2 negf, 2 store
// RUN: %check-values

func.func @main(%in: memref<16x128xf32, #tpu.memory_space<vmem>>, %out: memref<32x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x = vector.load %in[%c0, %c0] : memref<16x128xf32, #tpu.memory_space<vmem>>, vector<16x128xf32>
  %a = arith.negf %x {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">], out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : vector<16x128xf32>
  %y = vector.extract_strided_slice %a {offsets = [3, 0], sizes = [8, 128], strides = [1, 1], out_layout = [#tpu.vpad<"32,{3,0},(8,128)">]} : vector<16x128xf32> to vector<8x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<32x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
  return
}
