// libtpu refuses a loop that carries a mask.
// RUN: mosaic-opt %s --tpu-compile | FileCheck %s
// RUN: %check-values
// CHECK: scf.for {{.*}} -> (vector<8x128xi32>)

func.func @main(%in: memref<8x128xf32>, %out: memref<8x128xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant dense<0.0> : vector<8x128xf32>
  %none = arith.constant dense<false> : vector<8x128xi1>
  %x = vector.load %in[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  %positive = arith.cmpf ogt, %x, %zero : vector<8x128xf32>
  %odd = scf.for %i = %c0 to %c3 step %c1 iter_args(%so_far = %none) -> vector<8x128xi1> {
    %flipped = arith.xori %so_far, %positive : vector<8x128xi1>
    scf.yield %flipped : vector<8x128xi1>
  }
  %y = arith.extui %odd : vector<8x128xi1> to vector<8x128xi32>
  vector.store %y, %out[%c0, %c0] : memref<8x128xi32>, vector<8x128xi32>
  return
}
