// A bitcast scales the offset and moves nothing.
// RUN: %only-subject | mosaic-opt --tpu-compile | %count-ops exactly 2 divf, 2 negf
// RUN: %check-values

func.func @subject(%arg0: vector<4x256xf32>) -> vector<8x256xbf16> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"32,{3,0},(8,128)">]} : (vector<4x256xf32>) -> vector<4x256xf32>
  %x0 = arith.negf %given0 {in_layout = [#tpu.vpad<"32,{3,0},(8,128)">], out_layout = [#tpu.vpad<"32,{3,0},(8,128)">]} : vector<4x256xf32>
  %y = tpu.bitcast %x0 : vector<4x256xf32> -> vector<8x256xbf16>
  %result.by = arith.constant dense<4.0> : vector<8x256xbf16>
  %result = arith.divf %y, %result.by {in_layout = [#tpu.vpad<"16,{6,0},(16,128)">, #tpu.vpad<"16,{6,0},(16,128)">], out_layout = [#tpu.vpad<"16,{6,0},(16,128)">]} : vector<8x256xbf16>
  func.return {in_layout = [#tpu.vpad<"16,{6,0},(16,128)">]} %result : vector<8x256xbf16>
}

func.func @main(%in0: memref<4x256xf32, #tpu.memory_space<vmem>>, %out: memref<8x256xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<4x256xf32, #tpu.memory_space<vmem>>, vector<4x256xf32>
  %y = func.call @subject(%x0) : (vector<4x256xf32>) -> vector<8x256xbf16>
  vector.store %y, %out[%c0, %c0] : memref<8x256xbf16, #tpu.memory_space<vmem>>, vector<8x256xbf16>
  return
}
