// RUN: mosaic-explain %s --target v5e | FileCheck %s --check-prefix=COLUMN
// COLUMN: in0* vmem, kernel 1024x1xf32 4 KiB 512 KiB 1 512 KiB
// COLUMN: * libtpu may do without it: XLA may keep the whole array in VMEM
// COLUMN: column.mlir:{{[0-9]+}} 128 99%
// COLUMN: in0 is padded 128-fold, from 1024x1 to 1024x128
// COLUMN-NEXT: so that its longest dimensions come last

func.func @main(%x: memref<1024x1xf32>, %out: memref<1024x1xf32>) {
  %c0 = arith.constant 0 : index
  %column = vector.load %x[%c0, %c0] : memref<1024x1xf32>, vector<1024x1xf32>
  vector.store %column, %out[%c0, %c0] : memref<1024x1xf32>, vector<1024x1xf32>
  return
}
