// RUN: mosaic-opt %s --debug-assert-insertion | FileCheck %s
// RUN: mosaic-opt %s --debug-assert-insertion --tpu-compile -o %t
// RUN: not mosaic-run %t --random 0 2>&1 | FileCheck %s --check-prefix=FAILS
// FAILS: 'vector.load' leaves dimension 0, of size 16

func.func @main(%step: i32, %in: memref<16x128xf32>, %out: memref<8x128xf32>) attributes {iteration_bounds = array<i64: 3>} {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : i32
  %row = arith.muli %step, %c8 : i32
  // CHECK: cf.assert {{.*}} "the value is not a multiple of 8"
  %aligned = tpu.assume_multiple %row, 8 : i32
  %i = arith.index_cast %aligned : i32 to index
  // CHECK: cf.assert {{.*}} "'vector.load' leaves dimension 0, of size 16"
  // CHECK-NEXT: vector.load
  %x = vector.load %in[%i, %c0] : memref<16x128xf32>, vector<8x128xf32>
  // An access that is plainly inside needs no check.
  // CHECK-NEXT: vector.store
  vector.store %x, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
