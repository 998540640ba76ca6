// RUN: mosaic-opt %s %layouts | FileCheck %s

#native = #tpu.vpad<"32,{0,0},(8,128)">
#shifted = #tpu.vpad<"32,{3,0},(8,128)">

func.func @subject(%a: vector<8x128xf32>) -> vector<8x128xf32> {
  %given = tpu.assume_layout %a {out_layout = [#native]} : vector<8x128xf32> -> vector<8x128xf32>
  // CHECK-NOT: tpu.relayout
  // CHECK: %[[X:.*]] = arith.negf
  %x = arith.negf %given {in_layout = [#native], out_layout = [#native]} : vector<8x128xf32>
  // CHECK-NEXT: %[[MOVED:.*]] = tpu.relayout %[[X]] {{.*}}out_layout = [#tpu.vpad<"32,{3,0},(8,128)">]
  // CHECK-NEXT: math.absf %[[MOVED]]
  %y = math.absf %x {in_layout = [#shifted], out_layout = [#shifted]} : vector<8x128xf32>
  // CHECK-NEXT: return
  func.return {in_layout = [#shifted]} %y : vector<8x128xf32>
}
