// An offset may lie anywhere in the vreg, so this slice is free.
// RUN: %only-subject | mosaic-opt --tpu-compile | %count-ops exactly 1 absf, 1 negf
// RUN: %check-values

func.func @subject(%arg0: vector<1024xf32>) -> vector<256xf32> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"32,{0,0},(1,128),-2">]} : (vector<1024xf32>) -> vector<1024xf32>
  %x0 = arith.negf %given0 {in_layout = [#tpu.vpad<"32,{0,0},(1,128),-2">], out_layout = [#tpu.vpad<"32,{0,0},(1,128),-2">]} : vector<1024xf32>
  %y = vector.extract_strided_slice %x0 {offsets = [300], sizes = [256], strides = [1]} : vector<1024xf32> to vector<256xf32>
  %result = math.absf %y {in_layout = [#tpu.vpad<"32,{0,300},(1,128),-2">], out_layout = [#tpu.vpad<"32,{0,300},(1,128),-2">]} : vector<256xf32>
  func.return {in_layout = [#tpu.vpad<"32,{0,300},(1,128),-2">]} %result : vector<256xf32>
}

func.func @main(%in0: memref<1024xf32, #tpu.memory_space<vmem>>, %out: memref<256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0] : memref<1024xf32, #tpu.memory_space<vmem>>, vector<1024xf32>
  %y = func.call @subject(%x0) : (vector<1024xf32>) -> vector<256xf32>
  vector.store %y, %out[%c0] : memref<256xf32, #tpu.memory_space<vmem>>, vector<256xf32>
  return
}
