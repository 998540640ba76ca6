// The op counts of the other tests can fail, and see vectors of every shape.
// RUN: %count-ops exactly 1 matmul, 2 negf < %s
// RUN: not %count-ops exactly 1 matmul, 3 negf < %s
// RUN: %count-ops at-most 1 matmul, 3 negf, 1 select < %s
// RUN: not %count-ops at-most 2 matmul, 1 negf < %s 2>&1 | FileCheck %s
// CHECK: but found 1 matmul, 2 negf

// A kind that is not listed must bring the total down.
// RUN: not %count-ops at-most 3 negf < %s
// RUN: %count-ops at-most 2 negf, 2 select < %s

func.func @subject(%a: vector<16x256xf32>, %b: vector<256x256xf32>) -> vector<16x256xf32> {
  %zero = arith.constant dense<0.0> : vector<16x256xf32>
  %x = arith.negf %a : vector<16x256xf32>
  %y = tpu.matmul %x, %b, %zero {transpose_lhs_hint = false} : vector<16x256xf32>, vector<256x256xf32>, vector<16x256xf32> -> vector<16x256xf32>
  %result = arith.negf %y : vector<16x256xf32>
  return %result : vector<16x256xf32>
}
