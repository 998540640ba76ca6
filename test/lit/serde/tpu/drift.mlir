// RUN: mosaic-opt %s --split-input-file --mosaic-serde | FileCheck %s

module attributes {stable_mosaic.version = 3 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // CHECK: vector.broadcast %arg1 : f32 to vector<8xf32>
    %0 = "stable_mosaic.vector.splat"(%x) : (f32) -> vector<8xf32>
    // CHECK: %[[AT:.*]] = arith.index_cast %arg2
    // CHECK: vector.extract %arg0[%[[AT]]] : f32
    %1 = "stable_mosaic.vector.extractelement"(%v, %i) : (vector<8xf32>, i32) -> f32
    // CHECK: vector.insert %arg1, %arg0 [%{{.*}}] : f32
    %2 = "stable_mosaic.vector.insertelement"(%x, %v, %i) : (f32, vector<8xf32>, i32) -> vector<8xf32>
    // CHECK: tpu.iota {dimensions = array<i32: 0, 1>}
    %3 = "stable_mosaic.tpu.iota"() : () -> vector<8x128xi32>
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}

// -----

module attributes {stable_mosaic.version = 20 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%v: vector<8xf32>, %x: f32, %i: i32):
    // CHECK: arith.addf %arg1, %arg1 : f32
    %0 = "stable_mosaic.arith.addf"(%x, %x) {roundingmode = 0 : i32} : (f32, f32) -> f32
    // CHECK: vector.multi_reduction <add>, %arg0, %arg1 [0]
    %1 = "stable_mosaic.vector.multi_reduction"(%v, %x) {fastmath = #arith.fastmath<none>, kind = #vector.kind<add>, reduction_dims = array<i64: 0>} : (vector<8xf32>, f32) -> f32
    "stable_mosaic.func.return"() : () -> ()
  }) {function_type = (vector<8xf32>, f32, i32) -> (), sym_name = "main"} : () -> ()
}
