// Ops on tensors.

// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

tt.func @range() {
  // expected-error @below {{must give a tensor of rank 1 with 8 elements}}
  %r = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<4xi32>
  tt.return
}

// -----

tt.func @unsplat(%x: tensor<4xf32>) {
  // expected-error @below {{needs a tensor with exactly one element}}
  %y = tt.unsplat %x : tensor<4xf32>
  tt.return
}

// -----

tt.func @expand_axis(%x: tensor<4xf32>) {
  // expected-error @below {{has the axis 2, which is out of range for a rank of 2}}
  %y = tt.expand_dims %x {axis = 2 : i32} : tensor<4xf32> -> tensor<4x1xf32>
  tt.return
}

// -----

tt.func @expand_size(%x: tensor<4xf32>) {
  // expected-error @below {{must give a size of 1 at its axis}}
  %y = tt.expand_dims %x {axis = 1 : i32} : tensor<4xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @expand_operand(%x: tensor<4xf32>) {
  // expected-error @below {{needs an operand of type 'tensor<8xf32>'}}
  %y = tt.expand_dims %x {axis = 1 : i32} : tensor<4xf32> -> tensor<8x1xf32>
  tt.return
}

// -----

tt.func @broadcast_rank(%x: tensor<4xf32>) {
  // expected-error @below {{must keep its rank}}
  %y = tt.broadcast %x : tensor<4xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @broadcast_size(%x: tensor<4xf32>) {
  // expected-error @below {{can grow only dimensions of size 1}}
  %y = tt.broadcast %x : tensor<4xf32> -> tensor<8xf32>
  tt.return
}

// -----

tt.func @trans_order(%x: tensor<4x8xf32>) {
  // expected-error @below {{needs an order that names each dimension once}}
  %y = tt.trans %x {order = array<i32: 0, 0>} : tensor<4x8xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @trans_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{needs a result with the permuted shape}}
  %y = tt.trans %x {order = array<i32: 1, 0>} : tensor<4x8xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @join(%x: tensor<4xf32>) {
  // expected-error @below {{needs pairs with one more dimension, of size 2}}
  %y = tt.join %x, %x : tensor<4xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @cat(%x: tensor<4xf32>) {
  // expected-error @below {{must give as many elements as its operands have}}
  %y = tt.cat %x, %x : tensor<4xf32> -> tensor<4xf32>
  tt.return
}

// -----

tt.func @gather(%x: tensor<4x8xf32>, %i: tensor<4x4xi32>) {
  // expected-error @below {{needs indices in its operand's shape, but for the axis}}
  %y = tt.gather %x[%i] {axis = 0 : i32} : (tensor<4x8xf32>, tensor<4x4xi32>) -> tensor<4x4xf32>
  tt.return
}

// -----

tt.func @reduce_axis(%x: tensor<4x8xf32>) {
  // expected-error @below {{has the axis 2, which is out of range for a rank of 2}}
  %y = "tt.reduce"(%x) <{axis = 2 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    tt.reduce.return %a : f32
  }) : (tensor<4x8xf32>) -> tensor<4xf32>
  tt.return
}

// -----

tt.func @reduce_result(%x: tensor<4x8xf32>) {
  // expected-error @below {{must give 'tensor<8xf32>'}}
  %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    tt.reduce.return %a : f32
  }) : (tensor<4x8xf32>) -> tensor<4xf32>
  tt.return
}

// -----

tt.func @scan_region(%x: tensor<4x8xf32>) {
  // expected-error @below {{needs a region that takes 'f32', 'f32' and gives 'f32'}}
  %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%a: i32, %b: i32):
    tt.scan.return %a : i32
  }) : (tensor<4x8xf32>) -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @reduce_shapes(%x: tensor<4x8xf32>, %z: tensor<4xf32>) {
  // expected-error @below {{needs operands with one shape and encoding}}
  %y = "tt.reduce"(%x, %z) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    tt.reduce.return %a : f32
  }) : (tensor<4x8xf32>, tensor<4xf32>) -> tensor<4xf32>
  tt.return
}

// -----

tt.func @dot_rank(%x: tensor<4xf32>) {
  // expected-error @below {{needs operands that all have rank 2, or all 3}}
  %y = tt.dot %x, %x, %x : tensor<4xf32> * tensor<4xf32> -> tensor<4xf32>
  tt.return
}

// -----

tt.func @dot_k(%x: tensor<4x8xf32>) {
  // expected-error @below {{has a K of 8 in `a`, but of 4 in `b`}}
  %y = tt.dot %x, %x, %x : tensor<4x8xf32> * tensor<4x8xf32> -> tensor<4x8xf32>
  tt.return
}

// -----

tt.func @dot_accumulator(%x: tensor<4x8xf32>, %w: tensor<8x8xf32>) {
  // expected-error @below {{needs an accumulator in the shape of `a @ b`}}
  %y = tt.dot %x, %w, %w : tensor<4x8xf32> * tensor<8x8xf32> -> tensor<8x8xf32>
  tt.return
}

// -----

tt.func @dot_widths(%x: tensor<4x8xf32>, %w: tensor<8x8xf16>) {
  // expected-error @below {{needs numbers of one width in `a` and `b`}}
  %y = tt.dot %x, %w, %x : tensor<4x8xf32> * tensor<8x8xf16> -> tensor<4x8xf32>
  tt.return
}

// -----

#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
tt.func @dot_encodings(%x: tensor<8x8xf32, #blocked>) {
  // expected-error @below {{needs operands with the dot_op encodings of its result}}
  %y = tt.dot %x, %x, %x : tensor<8x8xf32, #blocked> * tensor<8x8xf32, #blocked> -> tensor<8x8xf32, #blocked>
  tt.return
}

// -----

tt.func @bitcast(%x: f32) {
  // expected-error @below {{must keep the width, or cast a pointer to a pointer}}
  %y = tt.bitcast %x : f32 -> i16
  tt.return
}

// -----

tt.func @rounding(%x: f32) {
  // expected-error @below {{narrows, and so needs a rounding mode}}
  %y = tt.fp_to_fp %x : f32 -> f8E5M2
  tt.return
}

// -----

tt.func @descriptor_rank(%p: !tt.ptr<f32>, %n: i32, %s: i64) {
  // expected-error @below {{needs a size and a stride for each of 2 dimensions}}
  %d = tt.make_tensor_descriptor %p, [%n], [%s] : <f32>, <tensor<8x8xf32>>
  tt.return
}

// -----

!desc = !tt.tensordesc<tensor<32x32xf32>>
tt.func @descriptor_indices(%d: !desc, %i: i32) {
  // expected-error @below {{needs an index for each of 2 dimensions}}
  %x = tt.descriptor_load %d[%i] : !desc -> tensor<32x32xf32>
  tt.return
}

// -----

!desc = !tt.tensordesc<tensor<32x32xf32>>
tt.func @descriptor_block(%d: !desc, %i: i32) {
  // expected-error @below {{needs the elements of its descriptor's block}}
  %x = tt.descriptor_load %d[%i, %i] : !desc -> tensor<32x16xf32>
  tt.return
}

// -----

// expected-error @below {{expected the type of a block}}
tt.func @descriptor_type(%d: !tt.tensordesc<!tt.ptr<f32>>) {
  tt.return
}
