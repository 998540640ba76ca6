// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @formatted_on_a_sparse_core(%n: i32) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{cannot be formatted on a SparseCore}}
  tpu.log "{}" {formatted = true} : [%n] : i32
  return
}

// -----

func.func @two_values_on_a_sparse_core(%n: i32) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{prints at most one value on a SparseCore}}
  tpu.log "n" : [%n, %n] : i32, i32
  return
}

// -----

func.func @vector_on_a_scalar_subcore(%x: vector<8xf32>) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{cannot print a vector on a scalar subcore}}
  tpu.log "x" : [%x] : vector<8xf32>
  return
}

// -----

func.func @shape_of_another_rank(%ref: memref<8x128xf32>) {
  // expected-error @below {{needs one shape entry for each memref dimension: expected 2, got 1}}
  tpu.log_buffer "b" {shape = array<i64: 8>} : %ref : memref<8x128xf32>
  return
}
