// A minor dimension of 1 becomes implicit, which moves nothing, also for packed rows.
// RUN: %only-subject | mosaic-opt --tpu-compile | %count-ops exactly 2 divf
// RUN: %check-values

func.func @subject(%arg0: vector<16x1xbf16>) -> vector<16xbf16> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : (vector<16x1xbf16>) -> vector<16x1xbf16>
  %x0.by = arith.constant dense<2.0> : vector<16x1xbf16>
  %x0 = arith.divf %given0, %x0.by {in_layout = [#tpu.vpad<"16,{0,0},(16,128)">, #tpu.vpad<"16,{0,0},(16,128)">], out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : vector<16x1xbf16>
  %y = vector.shape_cast %x0 : vector<16x1xbf16> to vector<16xbf16>
  %result.by = arith.constant dense<4.0> : vector<16xbf16>
  %result = arith.divf %y, %result.by {in_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">, #tpu.vpad<"16,{0,0},(16,128),-1">], out_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">]} : vector<16xbf16>
  func.return {in_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">]} %result : vector<16xbf16>
}

func.func @main(%in0: memref<16x1xbf16, #tpu.memory_space<vmem>>, %out: memref<16xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<16x1xbf16, #tpu.memory_space<vmem>>, vector<16x1xbf16>
  %y = func.call @subject(%x0) : (vector<16x1xbf16>) -> vector<16xbf16>
  vector.store %y, %out[%c0] : memref<16xbf16, #tpu.memory_space<vmem>>, vector<16xbf16>
  return
}
