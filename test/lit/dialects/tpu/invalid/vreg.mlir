// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @relayout_without_layouts(%x: vector<8x128xf32>) {
  // expected-error @below {{needs in_layout, an array of one #tpu.vpad}}
  %v = tpu.relayout %x : vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @shuffle_entry_out_of_range(%x: vector<8x128xf32>) {
  // expected-error @below {{pattern entry 16 is not in [0, 16)}}
  %v = tpu.sublane_shuffle %x, %x, [16] : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @short_shuffle(%x: vector<8x128xf32>) {
  // expected-error @below {{needs one pattern entry for each sublane: expected 8, got 1}}
  %v = tpu.sublane_shuffle %x, %x, [0] : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @mask_cast_changes_lanes(%m: vector<8x128xi1>) {
  // expected-error @below {{may only add, drop or resize the last dimension}}
  %v = tpu.mask_cast %m : vector<8x128xi1> -> vector<8x64x2xi1>
  return
}

// -----

func.func @pack_changes_lanes(%m: vector<8x128xi1>) {
  // expected-error @below {{sources and result may differ only in the result's last dimension}}
  %v = tpu.pack_vmsk %m {positions = array<i32: 0>} : vector<8x128xi1> -> vector<8x64x2xi1>
  return
}

// -----

func.func @pack_widens(%m: vector<8x128x4xi1>) {
  // expected-error @below {{a packing of 2 is no multiple of the sources' 4}}
  %v = tpu.pack_vmsk %m {positions = array<i32: 0>} : vector<8x128x4xi1> -> vector<8x128x2xi1>
  return
}

// -----

func.func @position_out_of_range(%m: vector<8x128xi1>) {
  // expected-error @below {{position 2 is not in [0, 2)}}
  %v = tpu.pack_vmsk %m {positions = array<i32: 2>} : vector<8x128xi1> -> vector<8x128x2xi1>
  return
}

// -----

func.func @position_used_twice(%m: vector<8x128xi1>) {
  // expected-error @below {{fills position 1 twice}}
  %v = tpu.pack_vmsk %m, %m {positions = array<i32: 1, 1>} : vector<8x128xi1>, vector<8x128xi1> -> vector<8x128x2xi1>
  return
}

// -----

func.func @slots_do_not_fill_the_word(%x: vector<8x128xi32>) {
  // expected-error @below {{2 slots of 8 bits do not make 32}}
  %v = tpu.pack_subelements %x <positions = [0], pack_format = compressed> : vector<8x128xi32> -> vector<8x128x2xi8>
  return
}

// -----

func.func @unpack_index_out_of_range(%x: vector<8x128x2xbf16>) {
  // expected-error @below {{the index must be in [0, 2)}}
  %v = tpu.unpack_subelements %x, 2 <pack_format = compressed> : vector<8x128x2xbf16> -> vector<8x128xf32>
  return
}

// -----

func.func @unsigned_floats(%x: vector<8x128x2xbf16>) {
  // expected-error @below {{unsigned_integers needs an integer source}}
  %v = tpu.unpack_subelements %x, 0 <pack_format = compressed, unsigned_integers = true> : vector<8x128x2xbf16> -> vector<8x128xf32>
  return
}
