// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @first_set_of_numbers(%x: vector<8x128xf32>) {
  // expected-error @below {{cannot compute find_first_set of 'f32'}}
  %v = tpu.all_reduce %x {dim = 1 : i64, kind = #tpu.reduction_kind<find_first_set>} : vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @integer_kind_on_floats(%x: vector<8x128xf32>) {
  // expected-error @below {{maxsi needs integer elements, not 'f32'}}
  %v = tpu.reduce <maxsi>, %x [1] : vector<8x128xf32> -> vector<8x1xf32>
  return
}

// -----

func.func @float_kind_on_integers(%x: vector<8x128xi32>) {
  // expected-error @below {{maxf needs float elements, not 'i32'}}
  %v = tpu.reduce <maxf>, %x [1] : vector<8x128xi32> -> vector<8x1xi32>
  return
}

// -----

func.func @maximum_of_a_mask(%m: vector<8x128xi1>) {
  // expected-error @below {{reduces a mask only by sum or find_first_set}}
  %v = tpu.all_reduce %m {dim = 1 : i64, kind = #tpu.reduction_kind<maxui>} : vector<8x128xi1> -> vector<8x128xi32>
  return
}

// -----

func.func @mask_to_floats(%m: vector<8x128xi1>) {
  // expected-error @below {{reduces a mask to integers}}
  %v = tpu.all_reduce %m {dim = 1 : i64, kind = #tpu.reduction_kind<sum>} : vector<8x128xi1> -> vector<8x128xf32>
  return
}

// -----

func.func @sum_changes_the_type(%x: vector<8x128xf32>) {
  // expected-error @below {{the result must be 'vector<8x128xf32>'}}
  %v = tpu.all_reduce %x {dim = 1 : i64, kind = #tpu.reduction_kind<sum>} : vector<8x128xf32> -> vector<8x128xi32>
  return
}

// -----

func.func @arg_max_of_integers(%x: vector<8x128xi32>) {
  // expected-error @below {{finds the extreme of f32 or bf16, not of 'i32'}}
  %v = tpu.all_reduce %x {dim = 1 : i64, kind = #tpu.reduction_kind<arg_max>} : vector<8x128xi32> -> vector<8x128xi32>
  return
}

// -----

func.func @index_width(%x: vector<8x128xf32>) {
  // expected-error @below {{the index of 'f32' must be i32, not 'i16'}}
  %v = tpu.reduce_index %x {axis = 1 : i32, kind = #tpu.reduction_kind<arg_max>} : vector<8x128xf32> -> vector<8x1xi16>
  return
}

// -----

func.func @index_overflows(%x: vector<1x65537xbf16>) {
  // expected-error @below {{'i16' cannot count to 65537}}
  %v = tpu.reduce_index %x {axis = 1 : i32, kind = #tpu.reduction_kind<arg_min>} : vector<1x65537xbf16> -> vector<1x1xi16>
  return
}

// -----

func.func @arg_max_of_rank_1(%x: vector<8xf32>) {
  // expected-error @below {{arg_max needs rank 2 or more}}
  %v = tpu.reduce_index %x {axis = 0 : i32, kind = #tpu.reduction_kind<arg_max>} : vector<8xf32> -> vector<1xi32>
  return
}

// -----

func.func @index_of_a_sum(%x: vector<8x128xf32>) {
  // expected-error @below {{the kind must be arg_max, arg_min or find_first_set}}
  %v = tpu.reduce_index %x {axis = 1 : i32, kind = #tpu.reduction_kind<sum>} : vector<8x128xf32> -> vector<8x1xi32>
  return
}

// -----

func.func @first_set_to_i16(%m: vector<8x128xi1>) {
  // expected-error @below {{find_first_set goes from i1 to i32}}
  %v = tpu.reduce_index %m {axis = 1 : i32, kind = #tpu.reduction_kind<find_first_set>} : vector<8x128xi1> -> vector<8x1xi16>
  return
}

// -----

func.func @masked_scan_of_a_mask(%m: vector<8xi1>) {
  // expected-error @below {{scans a mask only by an unmasked sum to i32}}
  %v = tpu.scan <sum>, %m masked %m {dimension = 0 : i64} : vector<8xi1>, vector<8xi1> -> vector<8xi32>
  return
}

// -----

func.func @scan_changes_the_type(%x: vector<8x128xf32>) {
  // expected-error @below {{the result must be 'vector<8x128xf32>'}}
  %v = tpu.scan <sum>, %x {dimension = 0 : i64} : vector<8x128xf32>, -> vector<8x128xi32>
  return
}

// -----

func.func @scan_mask_length(%x: vector<8x128xf32>, %m: vector<8xi1>) {
  // expected-error @below {{the mask must have shape [128], not [8]}}
  %v = tpu.scan <sum>, %x masked %m {dimension = 1 : i64} : vector<8x128xf32>, vector<8xi1> -> vector<8x128xf32>
  return
}

// -----

func.func @sort_mask_shape(%k: vector<8xi32>, %m: vector<4xi1>) {
  // expected-error @below {{the mask must have shape [8], not [4]}}
  %v:3 = tpu.sort %k, %k masked %m : (vector<8xi32>, vector<8xi32>, vector<4xi1>) -> (vector<8xi1>, vector<8xi32>, vector<8xi32>)
  return
}
