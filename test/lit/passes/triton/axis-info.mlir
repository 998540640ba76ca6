// Each op has a rule that gives its true facts, and printing them changes nothing.

// RUN: mosaic-opt %s -o %t.plain
// RUN: mosaic-opt %s --tt-print-axis-info 2>%t.facts | diff - %t.plain
// RUN: FileCheck %s < %t.facts

!t = tensor<4096xi32>
tt.func @facts(%aligned: i32 {tt.divisibility = 16 : i32}, %any: i32) {
  %c2 = arith.constant dense<2> : !t
  %c3 = arith.constant dense<3> : !t
  %c4 = arith.constant dense<4> : !t
  %c8 = arith.constant dense<8> : !t
  %c24 = arith.constant dense<24> : !t
  %c64 = arith.constant dense<64> : !t
  %n = tt.splat %aligned : i32 -> !t
  %u = tt.splat %any : i32 -> !t
  // CHECK: remark: 'tt.make_range' has contiguity = [4096]
  %r = tt.make_range {start = 0 : i32, end = 4096 : i32} : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [16], constancy = [1]
  %sum = arith.addi %r, %n : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [1], constancy = [1]
  %unaligned = arith.addi %r, %u : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [4], constancy = [1]
  %shifted = arith.addi %r, %c4 : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [4], constancy = [1]
  %left = arith.shli %r, %c2 : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [8]
  %right = arith.shrsi %r, %c3 : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [8]
  %quotient = arith.divsi %r, %c24 : !t
  // CHECK-NEXT: contiguity = [8], divisibility = [8], constancy = [1]
  %remainder = arith.remsi %r, %c24 : !t
  // CHECK-NEXT: contiguity = [64], divisibility = [64], constancy = [1]
  %low_bits = arith.remsi %r, %c64 : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [16], constancy = [1]
  %larger = arith.maxsi %r, %sum : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [16]
  %is_below = arith.cmpi slt, %r, %n : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [64], constancy = [1]
  %later = arith.addi %r, %c64 : !t
  // CHECK-NEXT: contiguity = [16], divisibility = [16], constancy = [1]
  %chosen = arith.select %is_below, %r, %later : tensor<4096xi1>, !t

  // These look as if they had runs, but a run may straddle `n`, or be negative.
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [1]
  %smaller = arith.minsi %r, %n : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [1]
  %is_at_most = arith.cmpi sle, %r, %n : !t
  // CHECK-NEXT: contiguity = [4096], divisibility = [16], constancy = [1]
  %signed = arith.subi %r, %n : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [1]
  %signed_remainder = arith.remsi %signed, %c8 : !t
  // CHECK-NEXT: contiguity = [1], divisibility = [1], constancy = [1]
  %signed_quotient = arith.divsi %signed, %c8 : !t
  tt.return
}
