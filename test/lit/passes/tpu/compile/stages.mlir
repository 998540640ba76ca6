// Each stage runs alone, and the next reads what it printed.
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=5 -o %t.1 && FileCheck %s --check-prefix=TILED < %t.1
// RUN: mosaic-opt %t.1 --canonicalize --pre-canonicalization-optimization -o %t.2 && FileCheck %s --check-prefix=FOLDED < %t.2
// RUN: mosaic-opt %t.2 --tpu-canonicalize-mosaic=hardware-generation=5 -o %t.3 && FileCheck %s --check-prefix=WIDENED < %t.3
// RUN: mosaic-opt %t.2 --tpu-canonicalize-mosaic=hardware-generation=6 | FileCheck %s --check-prefix=NATIVE
// RUN: mosaic-opt %t.3 --tpu-infer-vector-layout=hardware-generation=5 -o %t.4 && FileCheck %s --check-prefix=LAYOUTS < %t.4
// RUN: mosaic-opt %t.4 --tpu-relayout-insertion=hardware-generation=5 -o %t.5 && FileCheck %s --check-prefix=RELAYOUT < %t.5
// RUN: mosaic-opt %t.5 --tpu-apply-vector-layout=hardware-generation=5 --canonicalize -o %t.6 && FileCheck %s --check-prefix=VREGS < %t.6
// RUN: mosaic-run %s --random 0 --save-args %t.in.npz -o %t.out.npz
// RUN: mosaic-run %t.6 --args %t.in.npz --expect %t.out.npz --rtol 1e-5 --atol 1e-4

// RUN: mosaic-opt %s --tpu-compile=target=7x --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=LOCATED
// RUN: not mosaic-opt %s --tpu-canonicalize-mosaic='hardware-generation=5 compatibility-mode=false' 2>&1 | FileCheck %s --check-prefix=STRICT
// RUN: not mosaic-opt %s --tpu-infer-vector-layout 2>&1 | FileCheck %s --check-prefix=NO-CHIP
// RUN: not mosaic-opt %s --tpu-infer-vector-layout='hardware-generation=5 lane-count=64' 2>&1 | FileCheck %s --check-prefix=LANES
// RUN: not mosaic-opt %s --tpu-apply-vector-layout='hardware-generation=5 mxu-contracting-size=7' 2>&1 | FileCheck %s --check-prefix=MXU
// RUN: not mosaic-opt %s --tpu-apply-vector-layout=hardware-generation=5 2>&1 | FileCheck %s --check-prefix=UNTILED
// RUN: not mosaic-opt %s --tpu-compile=target=v9 2>&1 | FileCheck %s --check-prefix=TARGET
// NO-CHIP: needs a hardware-generation from 2 to 8
// LANES: knows only vregs of 8 sublanes and 128 lanes
// MXU: knows only matrix units of 128 or 256 a side
// UNTILED: has no known tiling; run --tpu-infer-memref-layout and --canonicalize first
// TARGET: v5e

// TILED: memref<32x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>
// TILED: tpu.erase_memref_layout
// FOLDED-NOT: transpose %
// FOLDED: tpu.matmul {{.*}}<[1], [1], [0], [0]
// WIDENED: arith.addf {{.*}} : vector<16x256xf32>
// NATIVE: arith.addf {{.*}} : vector<16x256xbf16>
// LAYOUTS: vector.load {{.*}}out_layout = [#tpu.vpad<"16,{3,0},(16,128)">]
// RELAYOUT: tpu.relayout
// VREGS: tpu.load {{.*}} vector<8x128x2xbf16>
// VREGS: arith.addf {{.*}} : vector<8x128xf32>
// LOCATED: arith.addf {{.*}} loc("kernel.py":7:1)
// STRICT: kernel.py:7:1: error: generation 5 has no 'arith.addf' of bf16; cast the operands to f32, or leave compatibility-mode on
func.func @main(%in: memref<32x256xbf16>, %out: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %x = vector.load %in[%c3, %c0] : memref<32x256xbf16>, vector<16x256xbf16>
  %twice = arith.addf %x, %x : vector<16x256xbf16> loc("kernel.py":7:1)
  %turned = tpu.transpose %x, [1, 0] : vector<16x256xbf16> -> vector<256x16xbf16>
  %zero = arith.constant dense<0.0> : vector<16x16xf32>
  %y = tpu.matmul %twice, %turned, %zero {transpose_lhs_hint = false} : vector<16x256xbf16>, vector<256x16xbf16>, vector<16x16xf32> -> vector<16x16xf32>
  vector.store %y, %out[%c0, %c0] : memref<16x16xf32>, vector<16x16xf32>
  return
}
