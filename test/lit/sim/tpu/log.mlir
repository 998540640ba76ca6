// RUN: mosaic-run %s --random 0 --print | FileCheck %s
// RUN: mosaic-run %s --random 0 -o /dev/null | grep iota

func.func @main(%out: memref<2x3xi8>, %scratch: memref<2x2xf32>) attributes {scratch_operands = 1 : i64} {
  %zero = arith.constant 0 : index
  %n = arith.constant -7 : i32
  %x = arith.constant 0.1 : f32
  // CHECK: n is -7 and x is 0.1!
  tpu.log "n is {} and x is {}!" {formatted = true} : [%n, %x] : i32, f32

  // CHECK-NEXT: 0.1, -7, -7 or 4294967289, for $5
  tpu.log "$f1, $0, $s0 or $u0, for $5" {formatted = true} : [%n, %x] : i32, f32

  // CHECK-NEXT: iota {{\[}}[0, 1, 2],
  // CHECK-NEXT: [3, 4, 5]]
  %iota = tpu.iota {dimensions = array<i32: 0, 1>} : vector<2x3xi8>
  tpu.log "iota" : [%iota] : vector<2x3xi8>

  // CHECK-NEXT: partly {{\[}}[0.1, ?]]
  memref.store %x, %scratch[%zero, %zero] : memref<2x2xf32>
  tpu.log_buffer "partly" {shape = array<i64: 1, 2>} : %scratch : memref<2x2xf32>

  // CHECK-NEXT: out0: 2x3 int8
  // CHECK-NEXT: {{\[}}[0, 1, 2],
  vector.store %iota, %out[%zero, %zero] : memref<2x3xi8>, vector<2x3xi8>
  return
}
