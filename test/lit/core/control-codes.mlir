// The control codes in a location do not reach the terminal, from Python or from MLIR.
// RUN: not mosaic-run %s --random 0 2> %t
// RUN: not mosaic-opt %s --tpu-compile 2>> %t
// RUN: FileCheck %s < %t
// CHECK: \x1b[2Jkernel.py:1:1: error
// CHECK: [2Jkernel.py:1:1: error
// RUN: not grep -P '\x1b' %t

func.func @main(%out: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %v = vector.load %out[%c0] : memref<4xi32>, vector<8xi32> loc("\1B[2Jkernel.py":1:1)
  %sum, %indices, %flags = "tpu.sort"(%v, %v) : (vector<8xi32>, vector<8xi32>) -> (vector<8xi1>, vector<8xi32>, vector<8xi32>) loc("\1B[2Jkernel.py":1:1)
  %c8 = arith.constant 8 : index
  vector.store %indices, %out[%c8] : memref<4xi32>, vector<8xi32> loc("\1B[2Jkernel.py":1:1)
  return
}
