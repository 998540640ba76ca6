// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

#shared = #gpu.address_space<workgroup>
func.func @scope_gives_a_memref() {
  // expected-error @below {{cannot give a memref, since its memory is freed}}
  %r = "mosaic_gpu.alloca_scope"() ({
    "mosaic_gpu.alloca_scope.return"() : () -> ()
  }) : () -> memref<8xf32, #shared>
  return
}

// -----

func.func @buffer_with_no_argument() {
  // expected-error @below {{needs an argument for each of its buffers}}
  "mosaic_gpu.run_scoped"() <{buffer_attrs = [#mosaic_gpu.smem_alloc]}> ({
    "mosaic_gpu.return"() : () -> ()
  }) : () -> ()
  return
}

// -----

func.func @operand_with_no_argument(%a: i32) {
  // expected-error @below {{needs an argument for each operand, of its type}}
  "mosaic_gpu.warp_map"(%a) ({
  ^bb0:
  }) : (i32) -> ()
  return
}

// -----

func.func @vector_with_no_layout(%a: vector<128xf32>) {
  // expected-error @below {{needs a layout for each vector that it takes or gives}}
  "mosaic_gpu.custom_primitive"(%a) <{in_layouts = [], in_transforms = [], out_layouts = []}> ({
    "mosaic_gpu.return"() : () -> ()
  }) : (vector<128xf32>) -> ()
  return
}

// -----

#shared = #gpu.address_space<workgroup>
func.func @buffer_with_no_transforms(%a: memref<128xf32, #shared>) {
  // expected-error @below {{needs transforms for each buffer in shared memory}}
  "mosaic_gpu.custom_primitive"(%a) <{in_layouts = [], in_transforms = [], out_layouts = []}> ({
    "mosaic_gpu.return"() : () -> ()
  }) : (memref<128xf32, #shared>) -> ()
  return
}

// -----

func.func @returns_too_little() {
  %r = "mosaic_gpu.alloca_scope"() ({
    // expected-error @below {{must return the types that its parent gives}}
    "mosaic_gpu.alloca_scope.return"() : () -> ()
  }) : () -> i32
  return
}
