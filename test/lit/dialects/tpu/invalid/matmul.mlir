// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @narrow_accumulator(%a: vector<8x8xbf16>) {
  // expected-error @below {{accumulates in 32 bits, not in 'bf16'}}
  %v = tpu.matmul %a, %a, %a : vector<8x8xbf16>, vector<8x8xbf16>, vector<8x8xbf16> -> vector<8x8xbf16>
  return
}

// -----

func.func @transposed_left(%a: vector<8x128xf32>) {
  // expected-error @below {{transpose_lhs must be false; use dimension_numbers}}
  %v = tpu.matmul %a, %a, %a {transpose_lhs = true} : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @dimension_without_a_role(%a: vector<8x128xf32>) {
  // expected-error @below {{needs one role for each dimension: expected 2, got 1}}
  %v = tpu.matmul %a, %a, %a <dimension_numbers = <[1], [1], [], [0], [1, 0], [], []>> : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @unpaired_contraction(%a: vector<8x128xf32>) {
  // expected-error @below {{needs as many contracting dimensions on the left as on the right}}
  %v = tpu.matmul %a, %a, %a <dimension_numbers = <[0, 1], [1], [], [0], [1, 0], [], []>> : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @contracting_sizes(%a: vector<8x128xf32>) {
  // expected-error @below {{contracting dimensions differ in size: 128 and 8}}
  %v = tpu.matmul %a, %a, %a <dimension_numbers = <[1], [0], [0], [1], [0, 0, 1, 1], [], []>> : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @no_contraction(%a: vector<8x128xf32>) {
  // expected-error @below {{needs a contracting dimension}}
  %v = tpu.matmul %a, %a, %a <dimension_numbers = <[], [], [0, 1], [0, 1], [], [], []>> : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @free_dimensions_out_of_order(%b: vector<2x8x128xf32>, %a: vector<8x128xf32>) {
  // expected-error @below {{must list its free dimensions in ascending order}}
  %v = tpu.matmul %b, %a, %a <dimension_numbers = <[2], [1], [1, 0], [0], [], [], []>> : vector<2x8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @output_order(%a: vector<8x128xf32>) {
  // expected-error @below {{the output order must be batch, left, right: [0, 0, 1, 0]}}
  %v = tpu.matmul %a, %a, %a <dimension_numbers = <[1], [1], [0], [0], [1, 0, 0, 0], [], []>> : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @spatial_counts_differ(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{needs equally many spatial dimensions in the input, the kernel and the output}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [], 0, 2, [1]>, window_strides = [1], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @padding_count(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{needs one padding for each end of a spatial dimension: expected 2, got 1}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [1], padding = [0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @stride_of_zero(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{strides, dilations and group counts must be positive}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [0], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @two_kinds_of_groups(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{cannot group both features and batches}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [1], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false], feature_group_count = 2, batch_group_count = 2> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @uneven_groups(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{the group counts must divide the features or the batch, and the kernel's output features}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [1], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false], feature_group_count = 3> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @kernel_features(%x: vector<2x16x8xf32>, %k: vector<3x4x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{the kernel must have 8 input features}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [1], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<3x4x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @window_too_large(%x: vector<2x16x8xf32>, %k: vector<17x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{a window of 17 does not fit in an input of 16}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [1], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<17x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}

// -----

func.func @output_size(%x: vector<2x16x8xf32>, %k: vector<3x8x4xf32>, %acc: vector<2x14x4xf32>) {
  // expected-error @below {{the result must have shape [2, 7, 4], not [2, 14, 4]}}
  %v = tpu.conv %x, %k, %acc <dimension_numbers = <0, 2, [1], 1, 2, [0], 0, 2, [1]>, window_strides = [2], padding = [0, 0], lhs_dilation = [1], rhs_dilation = [1], window_reversal = [false]> : vector<2x16x8xf32>, vector<3x8x4xf32>, vector<2x14x4xf32> -> vector<2x14x4xf32>
  return
}
