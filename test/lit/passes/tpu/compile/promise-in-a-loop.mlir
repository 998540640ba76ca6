// A promise may be false where its loop never runs, so it is not hoisted.
// RUN: mosaic-opt %s --tpu-compile | FileCheck %s
// RUN: %check-values
// CHECK: scf.for
// CHECK: tpu.assume_multiple

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %out: memref<64x256xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %ones = arith.constant dense<1.0> : vector<8x256xf32>
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %odd = arith.ori %word, %one : i32
  %never = arith.minsi %word, %zero : i32
  scf.for %i = %zero to %never step %one : i32 {
    %aligned = tpu.assume_multiple %odd, 8 : i32
    %row = arith.index_cast %aligned : i32 to index
    vector.store %ones, %out[%row, %c0] : memref<64x256xf32>, vector<8x256xf32>
  }
  return
}
