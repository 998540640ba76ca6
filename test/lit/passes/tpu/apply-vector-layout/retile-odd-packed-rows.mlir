// Retiling single packed rows, of which there is an odd number.
// RUN: %only-subject | mosaic-opt --tpu-compile | \
// RUN:   %count-ops at-most 5 divf, 2 pack_subelements, 3 unpack_subelements
// RUN: %check-values

func.func @subject(%arg0: vector<3x256xbf16>) -> vector<3x256xbf16> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"16,{0,0},(1,256)">]} : (vector<3x256xbf16>) -> vector<3x256xbf16>
  %x0.by = arith.constant dense<2.0> : vector<3x256xbf16>
  %x0 = arith.divf %given0, %x0.by {in_layout = [#tpu.vpad<"16,{0,0},(1,256)">, #tpu.vpad<"16,{0,0},(1,256)">], out_layout = [#tpu.vpad<"16,{0,0},(1,256)">]} : vector<3x256xbf16>
  %result.by = arith.constant dense<4.0> : vector<3x256xbf16>
  %result = arith.divf %x0, %result.by {in_layout = [#tpu.vpad<"16,{0,0},(2,128)">, #tpu.vpad<"16,{0,0},(2,128)">], out_layout = [#tpu.vpad<"16,{0,0},(2,128)">]} : vector<3x256xbf16>
  func.return {in_layout = [#tpu.vpad<"16,{0,0},(2,128)">]} %result : vector<3x256xbf16>
}

func.func @main(%in0: memref<3x256xbf16, #tpu.memory_space<vmem>>, %out: memref<3x256xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<3x256xbf16, #tpu.memory_space<vmem>>, vector<3x256xbf16>
  %y = func.call @subject(%x0) : (vector<3x256xbf16>) -> vector<3x256xbf16>
  vector.store %y, %out[%c0, %c0] : memref<3x256xbf16, #tpu.memory_space<vmem>>, vector<3x256xbf16>
  return
}
