// Scopes that follow each other share their memory. A window that never moves has one buffer.
// RUN: mosaic-explain %s --target v5e --memory-only | FileCheck %s --check-prefix=SCOPES
// SCOPES: VMEM buffers 3.004 MiB
// SCOPES: out0 vmem, pipeline 8x128xf32 4 KiB 4 KiB 1 4 KiB
// SCOPES: scratch0* vmem, kernel 256x1024xf32
// SCOPES: scratch1* vmem, run_scoped 512x1024xf32
// SCOPES: scratch2* vmem, run_scoped 256x1024xf32

func.func @main(%i: i32, %out: memref<8x128xf32>, %kept: memref<256x1024xf32>) attributes {
    iteration_bounds = array<i64: 4>, scratch_operands = 1, window_params = [{transform_indices = @still}]} {
  %c0 = arith.constant 0 : index
  %one = arith.constant dense<1.0> : vector<8x128xf32>
  "tpu.region"() ({
    %first = memref.alloca() : memref<512x1024xf32>
    vector.store %one, %first[%c0, %c0] : memref<512x1024xf32>, vector<8x128xf32>
    tpu.yield
  }) : () -> ()
  "tpu.region"() ({
    %second = memref.alloca() : memref<256x1024xf32>
    vector.store %one, %second[%c0, %c0] : memref<256x1024xf32>, vector<8x128xf32>
    tpu.yield
  }) : () -> ()
  vector.store %one, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}
func.func @still(%i: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  return %c0, %c0 : i32, i32
}
