// Neither branch has anything to compute, so the vregs are selected under a mask.
// RUN: mosaic-opt %s --tpu-compile --canonicalize | FileCheck %s
// RUN: %check-values
// CHECK-NOT: scf.if
// CHECK: arith.select {{.*}} : vector<8x128xi1>, vector<8x128xi32>

func.func @main(%flag: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<16x128xf32>, %out: memref<8x128xf32>) {
  %c0 = arith.constant 0 : index
  %word = memref.load %flag[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %odd = arith.trunci %word : i32 to i1
  %x = vector.load %in[%c0, %c0] : memref<16x128xf32>, vector<16x128xf32>
  %y = scf.if %odd -> vector<8x128xf32> {
    %top = vector.extract_strided_slice %x {offsets = [0, 0], sizes = [8, 128], strides = [1, 1]} : vector<16x128xf32> to vector<8x128xf32>
    scf.yield %top : vector<8x128xf32>
  } else {
    %bottom = vector.extract_strided_slice %x {offsets = [8, 0], sizes = [8, 128], strides = [1, 1]} : vector<16x128xf32> to vector<8x128xf32>
    scf.yield %bottom : vector<8x128xf32>
  }
  vector.store %y, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
