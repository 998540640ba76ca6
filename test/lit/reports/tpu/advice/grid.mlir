// DEFINE: %{with} = mosaic-explain - --target v5e

// RUN: %{with} < %s | FileCheck %s --check-prefix=FINE
// FINE: in0 is fetched and never read
// FINE-NEXT: drop it, or leave it in HBM
// FINE-NOT: out0

// RUN: sed 's/return %%i, %%zero/return %%j, %%zero/; s/<parallel>/<arbitrary>/' %s | %{with} | FileCheck %s --check-prefix=BACK
// BACK: step [1, 0] comes back to block [0, 0] of out0, which does not have what step [0, 0] wrote
// BACK-NEXT: put the grid dimensions that this index map ignores last

// RUN: sed 's/<arbitrary>/<parallel>/' %s | %{with} | FileCheck %s --check-prefix=PARALLEL
// PARALLEL: steps [0, 0] and [0, 1] both write block [0, 0] of out0, and may run at once
// PARALLEL-NEXT: make grid dimension 1 arbitrary, or use its index in the index map

// RUN: sed 's/return %%i, %%zero/return %%twice, %%zero/' %s | %{with} | FileCheck %s --check-prefix=GAP
// GAP: the grid never writes 2 of the 5 blocks of out0, first [1, 0]
// GAP-NEXT: make the grid and the index map cover the array

// RUN: sed 's/addi %%i, %%i/subi %%zero, %%i/; s/return %%i, %%zero/return %%twice, %%zero/' %s | %{with} | FileCheck %s --check-prefix=RANGE
// RANGE: step [1, 0] asks for block (-1, 0) of out0, which is outside the array
// RANGE-NEXT: clamp the index in its index map, and skip that step with pl.when

// RUN: sed '/^  vector.store/d' %s | %{with} | FileCheck %s --check-prefix=EMPTY
// EMPTY: out0 is written back, but nothing is ever stored in it

// RUN: sed 's/-> (i32, i32)/-> i32/; s/, %%zero : i32, i32/ : i32/' %s | not %{with} 2>&1 | FileCheck %s --check-prefix=MAP
// MAP: error: the index map @rows must be a function with 2 results

func.func @main(%i: i32, %j: i32, %x: memref<8x128xf32>, %out: memref<8x128xf32>) attributes {
    iteration_bounds = array<i64: 3, 2>,
    dimension_semantics = [#tpu.dimension_semantics<parallel>, #tpu.dimension_semantics<arbitrary>],
    window_params = [{transform_indices = @rows}, {transform_indices = @rows}]} {
  %c0 = arith.constant 0 : index
  %one = arith.constant dense<1.0> : vector<8x128xf32>
  vector.store %one, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
func.func @rows(%i: i32, %j: i32) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %twice = arith.addi %i, %i : i32
  return %i, %zero : i32, i32
}
