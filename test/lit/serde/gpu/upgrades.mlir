// RUN: mosaic-opt %s --split-input-file --mosaic-serde=serialize=false --verify-diagnostics | FileCheck %s

// CHECK: vector.broadcast
// CHECK: vector.extract
module attributes {stable_mosaic_gpu.version = 1 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%x: f32, %i: index):
    %v = "stable_mosaic_gpu.vector.splat"(%x) : (f32) -> vector<2xf32>
    %e = "stable_mosaic_gpu.vector.extractelement"(%v, %i) : (vector<2xf32>, index) -> f32
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (f32, index) -> (), sym_name = "f"} : () -> ()
}

// -----

// CHECK: nvvm.mbarrier.arrive %
// CHECK: nvvm.stmatrix {{.*}}<m = 8, n = 8>
module attributes {stable_mosaic_gpu.version = 1 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%barrier: !llvm.ptr<3>, %n: i32):
    %state = "stable_mosaic_gpu.nvvm.mbarrier.arrive.shared"(%barrier) : (!llvm.ptr<3>) -> i64
    "stable_mosaic_gpu.nvvm.stmatrix"(%barrier, %n) {layout = #nvvm.mma_layout<row>} : (!llvm.ptr<3>, i32) -> ()
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (!llvm.ptr<3>, i32) -> (), sym_name = "f"} : () -> ()
}

// -----

// CHECK: gpu.barrier
// CHECK: nvvm.mbarrier.init
// CHECK-NOT: layout
// CHECK: tcgen05.ld.sync.aligned.32x32b.x1.b32
module attributes {stable_mosaic_gpu.version = 9 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%barrier: !llvm.ptr<3>, %n: i32, %cells: !llvm.ptr<6>):
    "stable_mosaic_gpu.gpu.barrier"() {scope = #gpu.barrier_scope<workgroup>} : () -> ()
    "stable_mosaic_gpu.nvvm.mbarrier.init"(%barrier, %n) {layout = 0 : i32} : (!llvm.ptr<3>, i32) -> ()
    %cell = "stable_mosaic_gpu.nvvm.tcgen05.ld"(%cells) {shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>} : (!llvm.ptr<6>) -> vector<1xi32>
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (!llvm.ptr<3>, i32, !llvm.ptr<6>) -> (), sym_name = "f"} : () -> ()
}

// -----

module attributes {stable_mosaic_gpu.version = 9 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%barrier: !llvm.ptr<3>, %n: i32):
    // expected-error @below {{a scope other than the workgroup}}
    "stable_mosaic_gpu.gpu.barrier"() {scope = #gpu.barrier_scope<cluster>} : () -> ()
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (!llvm.ptr<3>, i32) -> (), sym_name = "f"} : () -> ()
}

// -----

module attributes {stable_mosaic_gpu.version = 9 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%barrier: !llvm.ptr<3>, %n: i32):
    // expected-error @below {{a layout other than 0}}
    "stable_mosaic_gpu.nvvm.mbarrier.init"(%barrier, %n) {layout = 1 : i32} : (!llvm.ptr<3>, i32) -> ()
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (!llvm.ptr<3>, i32) -> (), sym_name = "f"} : () -> ()
}

// -----

module attributes {stable_mosaic_gpu.version = 9 : i64} {
  "stable_mosaic_gpu.func.func"() ({
  ^bb0(%barrier: !llvm.ptr<3>, %n: i32):
    // expected-error @below {{a multicast mask}}
    "stable_mosaic_gpu.nvvm.mbarrier.arrive.expect_tx"(%barrier, %n, %n) {operandSegmentSizes = array<i32: 1, 1, 1, 0>} : (!llvm.ptr<3>, i32, i32) -> ()
    "stable_mosaic_gpu.func.return"() : () -> ()
  }) {function_type = (!llvm.ptr<3>, i32) -> (), sym_name = "f"} : () -> ()
}
