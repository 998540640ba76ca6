// RUN: mosaic-run %s --random 0 --save-args %t.in.npz -o %t.npz
// RUN: mosaic-translate %s --for-jax 0.4.30 --emit bytecode -o %t.old
// RUN: mosaic-run %t.old --args %t.in.npz --expect %t.npz --rtol 1e-5
// RUN: mosaic-translate %t.old --list | FileCheck %s --check-prefix=LIST
// RUN: mosaic-opt %t.old | FileCheck %s
// LIST: version 2, read by JAX 0.4.27 to 0.10.1

// The reported case: a libtpu that reads up to version 7.
// RUN: mosaic-translate %s --for-jax 0.7.1 --emit bytecode | mosaic-translate - --target-version 7 | mosaic-translate - --list | FileCheck %s --check-prefix=SEVEN
// SEVEN: version 7, read by JAX 0.7.0 and later

!ref = memref<8x128xf32, #tpu.memory_space<vmem, tc>>
!v = vector<8x128xf32>
!i = vector<8x128xi32>
func.func @kernel(%in: !ref, %out: !ref) attributes {tpu.core_type = #tpu.core_type<tc>} {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant -3 : i32
  // CHECK: vector.load
  %x = tpu.vector_load %in[%c0, %c0] {strides = array<i32>} : !ref, !v,
  // CHECK: math.exp
  %a = "tpu.logistic"(%x) : (!v) -> !v
  // CHECK: arith.divf
  %b = "tpu.reciprocal"(%a) : (!v) -> !v
  // CHECK: "stable_mosaic.tpu.rotate"{{.*}}amount = 125 : si32
  %c = tpu.dynamic_rotate %b by %c3 dim 1 : !v, i32 -> !v
  // CHECK: vector.transpose
  %t = tpu.transpose %c, [1, 0] : !v -> vector<128x8xf32>
  // CHECK: vector.shape_cast
  %r = "tpu.reshape"(%t) : (vector<128x8xf32>) -> vector<4x2x128xf32>
  %d = vector.shape_cast %r : vector<4x2x128xf32> to !v
  // CHECK: vector.multi_reduction
  %m = "tpu.reduce"(%d) <{dimensions = array<i64: 1>, kind = #tpu.reduction_kind<maxf>}> : (!v) -> vector<8x1xf32>
  %ms = vector.broadcast %m : vector<8x1xf32> to !v
  // CHECK: arith.muli
  %n = tpu.iota {dimensions = array<i32: 0, 1>} : !i
  // CHECK: arith.sitofp
  %f = "tpu.sitofp"(%n) <{rounding_mode = #tpu.rounding_mode<to_nearest_even>}> : (!i) -> !v
  %y = arith.addf %ms, %f : !v
  %mask = arith.cmpf ogt, %x, %a : !v
  // CHECK: arith.select
  // CHECK: "stable_mosaic.vector.store"
  tpu.vector_store %out[%c0, %c0], %y masked %mask {add = true, strides = array<i32>} : !ref, !v, vector<8x128xi1>
  // CHECK: sym_name = "main"}
  return
}
