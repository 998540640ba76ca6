// RUN: mosaic-run %examples/softmax.mlirbc --random 1 --save-args %t.args.npz -o %t.results.npz
// RUN: mosaic-opt %examples/softmax.mlirbc --mosaic-serde --canonicalize \
// RUN:   | mosaic-run - --args %t.args.npz --expect %t.results.npz --no-poison

// RUN: not mosaic-run %examples/softmax.mlirbc --random 2 --expect %t.results.npz --rtol 1e-3 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DIFFERS
// DIFFERS: results.npz: error: out0 differs in {{[0-9]+}} of 4096 elements (rtol 0.001, atol 0)
// DIFFERS-NEXT: at (0, 0): got 0.{{[0-9]+}}, expected 0.{{[0-9]+}}

// A failed run leaves the results as they were.
// RUN: not mosaic-run %examples/softmax.mlirbc -o %t.results.npz 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: mosaic-run %examples/softmax.mlirbc --args %t.args.npz --expect %t.results.npz
// MISSING: error: the operands lack in0, out0; give them with --args, or have them made up with --random
// MISSING-NEXT: note: the kernel expects in0: input, f32, any shape of rank 2, in blocks of 8x128
// MISSING-NEXT: note: the kernel expects out0: output, f32,

// RUN: not mosaic-run %s --function prefetches --random 0 2>&1 | FileCheck %s --check-prefix=GUESS
// GUESS: error: cannot make up in0 (grid bound), in1 (scalar prefetch): only the caller knows them; give them with --args
func.func @prefetches(%step: i32, %table: memref<4xi32>, %out: memref<8xf32>) attributes {
    iteration_bounds = array<i64: -9223372036854775808>, scalar_prefetch = 1 : i64} {
  return
}

// RUN: not mosaic-run %s --function small --args %t.args.npz 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: in0 has shape 32x128, but the kernel expects in0: input, f32, 8x128
func.func @small(%in: memref<8x128xf32>, %out: memref<8x128xf32>) {
  return
}

// RUN: not mosaic-run %s --function only_output --args %t.args.npz 2>&1 | FileCheck %s --check-prefix=EXTRA
// EXTRA: error: the kernel has no operand in0
func.func @only_output(%out: memref<8x128xf32>) {
  return
}

// RUN: not mosaic-run %s 2>&1 | FileCheck %s --check-prefix=WHICH
// WHICH: error: choose the kernel with --function: prefetches, small, only_output
// RUN: echo 'module {}' | not mosaic-run - 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: there is no kernel here: the input is empty, or its module is

// RUN: not mosaic-run %s --args %s 2>&1 | FileCheck %s --check-prefix=NOT-NPZ
// NOT-NPZ: operands.mlir: error: this is no .npz file, or it is cut off; write it with numpy.savez
// RUN: not mosaic-run %s --random=-1 2>&1 | FileCheck %s --check-prefix=FLAG
// FLAG: mosaic-run: error: Invalid value for '--random'
