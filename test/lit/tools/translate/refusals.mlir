// RUN: echo old > %t
// RUN: not mosaic-translate %s --for-jax 0.4.30 -o %t 2>&1 | FileCheck %s
// RUN: grep old %t
// CHECK: kernel.py:12:4: error: JAX 0.4.30 cannot read 'tpu.memref_bitcast'
// CHECK: note: the oldest release that would do is JAX 0.4.33, of version 3

// RUN: not mosaic-translate %s --target-version 2 2>&1 | FileCheck %s --check-prefix=VERSION
// VERSION: error: JAX 0.4.31 cannot read 'tpu.memref_bitcast'

// RUN: not mosaic-translate %s --for-jax 0.4.25 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: JAX 0.4.25 reads no serialized kernels; the oldest is 0.4.26
// RUN: not mosaic-translate %s --for-jax 9.0.0 2>&1 | FileCheck %s --check-prefix=NEW
// NEW: JAX 9.0.0 is newer than any that we know; try 0.12.1
// RUN: not mosaic-translate %s --for-jax latest 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: 'latest' is no JAX release; give one as in 0.12.1
// RUN: not mosaic-translate %s --for-jax 0.8.1 --target-version 9 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: Give --for-jax or --target-version, not both

// RUN: sed 's/"tpu.delay"(%%n)/"tpu.log_buffer"(%%view) <{shape = array<i64: 16, 128>, tag = "x"}>/; s/(i32) -> ()/(memref<16x128xbf16>) -> ()/' %s \
// RUN:   | mosaic-translate - --target-version 3 2>&1 | FileCheck %s --check-prefix=SOME
// SOME: warning: not every reader of version 3 reads 'main': it needs JAX 0.5.0 or later

// RUN: sed 's/^func.func @main/func.func @other() attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} { return } &/' %s \
// RUN:   | not mosaic-translate - --compile v6e 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: error: a module for both a TensorCore and a SparseCore cannot be compiled in place

func.func @main(%ref: memref<8x128xf32>, %n: i32) attributes {tpu.core_type = #tpu.core_type<tc>} {
  %view = tpu.memref_bitcast %ref : memref<8x128xf32> -> memref<16x128xbf16> loc("kernel.py":12:4)
  "tpu.delay"(%n) : (i32) -> ()
  return
}
