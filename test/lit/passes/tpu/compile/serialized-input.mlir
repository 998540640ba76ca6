// A serialized module is lowered to the same ops, with or without an explicit --mosaic-serde.
// RUN: mosaic-opt %s --mosaic-serde='serialize=true target-version=3' --emit-bytecode -o %t.mlirbc
// RUN: mosaic-opt %t.mlirbc --mosaic-serde --tpu-compile --mlir-print-debuginfo -o %t.explicit
// RUN: mosaic-opt %t.mlirbc --tpu-compile --mlir-print-debuginfo -o %t.implicit
// RUN: diff %t.explicit %t.implicit
// RUN: FileCheck %s < %t.implicit
// RUN: mosaic-opt %t.mlirbc --tpu-compile --verify-by-execution | FileCheck %s

// CHECK: func.func @main({{.*}}#tpu.tiled
// CHECK-COUNT-2: arith.addf {{.*}} : vector<8x128xf32>
func.func @main(%in: memref<16x128xf32>, %out: memref<16x128xf32>) {
  %c0 = arith.constant 0 : index
  %x = vector.load %in[%c0, %c0] : memref<16x128xf32>, vector<16x128xf32>
  %y = arith.addf %x, %x : vector<16x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<16x128xf32>, vector<16x128xf32>
  return
}
