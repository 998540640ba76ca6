// The target of a copy is written, so it is the first output of a bare kernel.

// RUN: mosaic-translate %s --list | FileCheck %s
// RUN: mosaic-run %s --random 0 | FileCheck %s --check-prefix=RESULTS

// CHECK: input 8x128xf32
// CHECK-NEXT: output 8x128xf32
// CHECK-NEXT: output 8x128xf32

// RESULTS: out0: 8x128 float32
// RESULTS: out1: 8x128 float32

func.func @main(%a: memref<8x128xf32>, %b: memref<8x128xf32>, %c: memref<8x128xf32>) {
  memref.copy %a, %b : memref<8x128xf32> to memref<8x128xf32>
  memref.copy %a, %c : memref<8x128xf32> to memref<8x128xf32>
  return
}
