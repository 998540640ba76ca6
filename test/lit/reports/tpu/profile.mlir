// Branches that exclude each other, and a loop as long as the step's index.

// A step costs its more expensive branch, and a loop has its mean length of 1.5, rounded up.
// RUN: mosaic-explain %s --target v5e | FileCheck %s --check-prefix=STEP
// STEP: vreg ops a step 7
// STEP: the totals leave out each branch that a more expensive one excludes

// RUN: mosaic-explain %s --target v5e --profile | FileCheck %s --check-prefix=CALL
// CALL: bound by memory
// CALL: bytes moved 16 KiB
// CALL: What ran in the whole call, on v5e

// RUN: mosaic-explain %s --target v5e --profile --html | FileCheck %s --check-prefix=PAGE
// PAGE: floor on the time
// PAGE: What ran in the whole call, on v5e

// RUN: sed 's/array<i64: 4>/array<i64: 8>/' %s > %t.mlir
// RUN: mosaic-explain %s --target v5e --profile --compare %t.mlir | FileCheck %s --check-prefix=BOTH
// BOTH: A is main of profile.mlir, and B is main of profile.mlir.tmp.mlir
// BOTH: A on v5e B on v5e
// BOTH: bytes moved 16 KiB 32 KiB

// RUN: mosaic-opt %s --strip-debuginfo --mlir-print-debuginfo | mosaic-explain - --target v5e --profile \
// RUN:   | FileCheck %s --check-prefix=BARE
// BARE: math.log 3 3,072
// BARE: the pipeline 16,384

// RUN: not mosaic-explain %s --devices 2 2>&1 | FileCheck %s --check-prefix=FLAG
// FLAG: --devices and --grid are for --profile

func.func @main(%step: i32, %out: memref<8x128xf32>) attributes {
    iteration_bounds = array<i64: 4>, window_params = [{transform_indices = @rows}]} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %ones = arith.constant dense<1.0> : vector<8x128xf32>
  vector.store %ones, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  %x = vector.load %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  %is_first = arith.cmpi eq, %step, %zero : i32
  scf.if %is_first {
    // CALL: profile.mlir:[[# @LINE + 1]] 1 1,024 %a = math.exp
    %a = math.exp %x : vector<8x128xf32>
    vector.store %a, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  }
  %is_later = arith.cmpi sgt, %step, %zero : i32
  scf.if %is_later {
    // CALL: profile.mlir:[[# @LINE + 1]] 3 3,072 %a = math.log
    %a = math.log %x : vector<8x128xf32>
    %b = arith.mulf %a, %x : vector<8x128xf32>
    vector.store %b, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  }
  scf.for %trip = %zero to %step step %one : i32 {
    // CALL: profile.mlir:[[# @LINE + 1]] 6 vector.store
    vector.store %x, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  }
  return
}
func.func @rows(%step: i32) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  return %step, %zero : i32, i32
}
