// Upstream ops as JAX 0.11.2 and later print them.
// RUN: mosaic-opt %s --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

func.func @main(%v: vector<8xf32>, %ref: memref<8xf32>, %i: index, %n: i8, %x: f32) {
  // CHECK: {offsets = [2], sizes = [4], strides = [1], x}
  %0 = vector.extract_strided_slice %v offsets = [2], // A comment: with a colon.
      sizes = [4], strides = [1] {x} : vector<8xf32> to vector<4xf32>
  // Lines stay where they were.
  // CHECK: {offsets = [1], strides = [1]} {{.*}}newer-text.mlir":10:8)
  %1 = vector.insert_strided_slice %0, %v offsets = [1], strides = [1] : vector<4xf32> into vector<8xf32>

  // CHECK: vector.load {{.*}} {alignment = 8 : i64, nontemporal = true} :
  %2 = vector.load %ref[%i] alignment = 8 nontemporal = true : memref<8xf32>, vector<8xf32>
  // CHECK: memref.load {{.*}} {alignment = 4 : i64, invariant = true, nontemporal = true} :
  %3 = memref.load %ref[%i] alignment(4) nontemporal(true) invariant(true) : memref<8xf32>
  // CHECK: memref.alloca() {alignment = 8 : i64} :
  %4 = memref.alloca() alignment = 8 : memref<8xf32>

  // CHECK-COUNT-2: arith.extui %{{.*}} {nonNeg} :
  %5 = arith.extui %n nneg : i8 to i32
  %6 = "arith.extui"(%n) <{nonNeg}> : (i8) -> i32
  // CHECK-COUNT-2: arith.addf %{{.*}}, %{{[a-z0-9]*}} fastmath<nnan> :
  %7 = arith.addf %x, %x to_nearest_even fastmath<nnan> : f32
  %8 = "arith.addf"(%x, %x) <{fastmath = #arith.fastmath<nnan>, roundingmode = 0 : i32}> : (f32, f32) -> f32
  // CHECK: vector.multi_reduction <add>, {{.*}} {fastmath = #arith.fastmath<nnan>} [0]
  %9 = vector.multi_reduction <add>, %v, %x fastmath<nnan> [0] : vector<8xf32> to f32

  // A mask with one byte for each element.
  // CHECK: dense<[true, false, true, true, false, false, false, false, false, true]>
  %10 = arith.constant dense<"0x01000101000000000001"> : vector<10xi1>

  // CHECK: tpu.log "arith.extui %n nneg : is only text"
  tpu.log "arith.extui %n nneg : is only text"
  return
}
