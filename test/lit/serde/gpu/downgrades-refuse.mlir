// RUN: mosaic-opt %s --split-input-file --mosaic-serde='serialize=true target-version=2' --verify-diagnostics

func.func @cache_hint(%tensor: !llvm.ptr, %tile: !llvm.ptr<3>, %at: i32, %hint: i64) {
  // expected-error @below {{with a cache hint}}
  nvvm.cp.async.bulk.tensor.global.shared.cta %tensor, %tile, box[%at] l2_cache_hint = %hint : !llvm.ptr, !llvm.ptr<3>
  return
}

// -----

func.func @scatter(%tensor: !llvm.ptr, %tile: !llvm.ptr<3>, %at: i32) {
  // expected-error @below {{with a mode other than}}
  nvvm.cp.async.bulk.tensor.global.shared.cta %tensor, %tile, box[%at, %at, %at, %at, %at] {mode = #nvvm.tma_store_mode<tile_scatter4>} : !llvm.ptr, !llvm.ptr<3>
  return
}

// -----

func.func @used_state(%barrier: !llvm.ptr<3>, %bytes: i32) -> i64 {
  // expected-error @below {{with a result that is used}}
  %state = nvvm.mbarrier.arrive.expect_tx %barrier, %bytes : !llvm.ptr<3>, i32 -> i64
  return %state : i64
}

// -----

func.func @cluster_scope(%barrier: !llvm.ptr<3>, %bytes: i32) {
  // expected-error @below {{with a scope other than}}
  nvvm.mbarrier.arrive.expect_tx %barrier, %bytes {scope = #nvvm.mem_scope<cluster>} : !llvm.ptr<3>, i32
  return
}

// -----

func.func @barrier_of_a_peer(%barrier: !llvm.ptr<7>, %bytes: i32) {
  // expected-error @below {{on another block's barrier}}
  nvvm.mbarrier.arrive.expect_tx %barrier, %bytes : !llvm.ptr<7>, i32
  return
}
