// Dropping a minor dimension of 1 and merging whole tiles of rows moves nothing.
// RUN: %only-subject | mosaic-opt --tpu-compile | %count-ops exactly 64 absf, 64 negf
// RUN: %check-values

func.func @subject(%arg0: vector<2x2x128x1xf32>) -> vector<2x256xf32> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : (vector<2x2x128x1xf32>) -> vector<2x2x128x1xf32>
  %x0 = arith.negf %given0 {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">], out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : vector<2x2x128x1xf32>
  %y = vector.shape_cast %x0 : vector<2x2x128x1xf32> to vector<2x256xf32>
  %result = math.absf %y {in_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">], out_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">]} : vector<2x256xf32>
  func.return {in_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">]} %result : vector<2x256xf32>
}

func.func @main(%in0: memref<2x2x128x1xf32, #tpu.memory_space<vmem>>, %out: memref<2x256xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0, %c0, %c0] : memref<2x2x128x1xf32, #tpu.memory_space<vmem>>, vector<2x2x128x1xf32>
  %y = func.call @subject(%x0) : (vector<2x2x128x1xf32>) -> vector<2x256xf32>
  vector.store %y, %out[%c0, %c0] : memref<2x256xf32, #tpu.memory_space<vmem>>, vector<2x256xf32>
  return
}
