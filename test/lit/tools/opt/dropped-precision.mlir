// DEFINE: %{verify} = mosaic-opt %s --load-python-passes=%S/Inputs/wrong_passes.py --verify-by-execution
// RUN: %{verify} --tpu-compile | FileCheck %s --check-prefix=KEPT
// KEPT: tpu.matmul {{.*}}precision = #tpu.contract_precision<fp32>
// RUN: not %{verify} --drop-precision 2>&1 | FileCheck %s --check-prefix=DROPPED
// DROPPED: error: the pass drop-precision
// DROPPED: had the precision fp32, and now has bf16
// RUN: mosaic-translate %s --for-jax 0.4.30 --emit text | FileCheck %s --check-prefix=OLDER
// OLDER: #tpu.contract_precision<fp32>

func.func @main(%x: memref<128x128xf32>, %out: memref<128x128xf32>) {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0.0> : vector<128x128xf32>
  %a = vector.load %x[%c0, %c0] : memref<128x128xf32>, vector<128x128xf32>
  %r = tpu.matmul %a, %a, %zeros {precision = #tpu.contract_precision<fp32>}
    : vector<128x128xf32>, vector<128x128xf32>, vector<128x128xf32> -> vector<128x128xf32>
  vector.store %r, %out[%c0, %c0] : memref<128x128xf32>, vector<128x128xf32>
  return
}
