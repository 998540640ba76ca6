// A relayout that adds a minor implicit dimension.
// RUN: %only-subject | mosaic-opt --tpu-compile | \
// RUN:   %count-ops at-most 128 absf, 128 broadcast_in_sublanes, 8 gather, 1 negf
// RUN: %check-values

func.func @subject(%arg0: vector<8x128xf32>) -> vector<8x128xf32> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : (vector<8x128xf32>) -> vector<8x128xf32>
  %x0 = arith.negf %given0 {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">], out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : vector<8x128xf32>
  %result = math.absf %x0 {in_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">], out_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">]} : vector<8x128xf32>
  func.return {in_layout = [#tpu.vpad<"32,{0,0},(8,128),-1">]} %result : vector<8x128xf32>
}

func.func @main(%in0: memref<8x128xf32, #tpu.memory_space<vmem>>, %out: memref<8x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<8x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
  %y = func.call @subject(%x0) : (vector<8x128xf32>) -> vector<8x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<8x128xf32, #tpu.memory_space<vmem>>, vector<8x128xf32>
  return
}
