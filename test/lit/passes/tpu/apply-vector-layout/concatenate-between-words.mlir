// A concatenation of packed rows, whose seam is between words.
// RUN: %only-subject | mosaic-opt --tpu-compile | \
// RUN:   %count-ops at-most 1 create_mask, 3 divf, 1 select
// RUN: %check-values

func.func @subject(%arg0: vector<4x128xbf16>, %arg1: vector<8x128xbf16>) -> vector<12x128xbf16> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : (vector<4x128xbf16>) -> vector<4x128xbf16>
  %x0.by = arith.constant dense<2.0> : vector<4x128xbf16>
  %x0 = arith.divf %given0, %x0.by {in_layout = [#tpu.vpad<"16,{0,0},(16,128)">, #tpu.vpad<"16,{0,0},(16,128)">], out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : vector<4x128xbf16>
  %given1 = "tpu.assume_layout"(%arg1) {out_layout = [#tpu.vpad<"16,{4,0},(16,128)">]} : (vector<8x128xbf16>) -> vector<8x128xbf16>
  %x1.by = arith.constant dense<2.0> : vector<8x128xbf16>
  %x1 = arith.divf %given1, %x1.by {in_layout = [#tpu.vpad<"16,{4,0},(16,128)">, #tpu.vpad<"16,{4,0},(16,128)">], out_layout = [#tpu.vpad<"16,{4,0},(16,128)">]} : vector<8x128xbf16>
  %y = tpu.concatenate %x0, %x1 in 0 : vector<4x128xbf16>, vector<8x128xbf16> -> vector<12x128xbf16>
  %result.by = arith.constant dense<4.0> : vector<12x128xbf16>
  %result = arith.divf %y, %result.by {in_layout = [#tpu.vpad<"16,{0,0},(16,128)">, #tpu.vpad<"16,{0,0},(16,128)">], out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : vector<12x128xbf16>
  func.return {in_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} %result : vector<12x128xbf16>
}

func.func @main(%in0: memref<4x128xbf16, #tpu.memory_space<vmem>>, %in1: memref<8x128xbf16, #tpu.memory_space<vmem>>, %out: memref<12x128xbf16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<4x128xbf16, #tpu.memory_space<vmem>>, vector<4x128xbf16>
  %x1 = vector.load %in1[%c0, %c0] : memref<8x128xbf16, #tpu.memory_space<vmem>>, vector<8x128xbf16>
  %y = func.call @subject(%x0, %x1) : (vector<4x128xbf16>, vector<8x128xbf16>) -> vector<12x128xbf16>
  vector.store %y, %out[%c0, %c0] : memref<12x128xbf16, #tpu.memory_space<vmem>>, vector<12x128xbf16>
  return
}
