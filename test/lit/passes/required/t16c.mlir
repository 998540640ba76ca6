// This shape cast is free.
// RUN: %only-subject | mosaic-opt --tpu-compile | %count-ops | FileCheck %s --match-full-lines
// RUN: %check-values
// CHECK: 1 ori, 1 xori

func.func @subject(%arg0: vector<16x1xi16>) -> vector<16xi16> {
  %given0 = "tpu.assume_layout"(%arg0) {out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : (vector<16x1xi16>) -> vector<16x1xi16>
  %x0.bits = arith.constant dense<1> : vector<16x1xi16>
  %x0 = arith.ori %given0, %x0.bits {in_layout = [#tpu.vpad<"16,{0,0},(16,128)">, #tpu.vpad<"16,{0,0},(16,128)">], out_layout = [#tpu.vpad<"16,{0,0},(16,128)">]} : vector<16x1xi16>
  %y = vector.shape_cast %x0 : vector<16x1xi16> to vector<16xi16>
  %result.bits = arith.constant dense<2> : vector<16xi16>
  %result = arith.xori %y, %result.bits {in_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">, #tpu.vpad<"16,{0,0},(16,128),-1">], out_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">]} : vector<16xi16>
  func.return {in_layout = [#tpu.vpad<"16,{0,0},(16,128),-1">]} %result : vector<16xi16>
}

func.func @main(%in0: memref<16x1xi16, #tpu.memory_space<vmem>>, %out: memref<16xi16, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<16x1xi16, #tpu.memory_space<vmem>>, vector<16x1xi16>
  %y = func.call @subject(%x0) : (vector<16x1xi16>) -> vector<16xi16>
  vector.store %y, %out[%c0] : memref<16xi16, #tpu.memory_space<vmem>>, vector<16xi16>
  return
}
