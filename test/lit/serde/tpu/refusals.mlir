// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --mosaic-serde='serialize=true target-version=1'

func.func @signal_to_a_core(%sem: memref<!tpu.semaphore>, %n: i32) {
  // expected-error @below {{'tpu.sem_signal' with a core_id needs version 2, but the target is 1}}
  tpu.sem_signal %sem, %n core_id %n : memref<!tpu.semaphore>
  return
}

// -----

func.func @any_copy(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>) {
  // expected-error @below {{in any form needs version 2}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @signal_to_another_core_type(%sem: memref<!tpu.semaphore>, %n: i32) {
  // expected-error @below {{aimed at another core type, sc_scalar_subcore, needs version 3}}
  tpu.sem_signal %sem, %n device_id %n core_type <sc_scalar_subcore> : memref<!tpu.semaphore>
  return
}

// -----

func.func @gather_along_two_axes(%x: vector<8x128xf32>, %at: vector<8x128xi32>) {
  // expected-error @below {{gathering along 2 axes needs version 5}}
  %v = tpu.dynamic_gather %x[%at] in [0, 1] : vector<8x128xf32>, vector<8x128xi32> -> vector<8x128xf32>
  return
}

// -----

func.func @iota_along_two_axes() {
  // expected-error @below {{counting along 2 axes needs version 6}}
  %v = tpu.iota {dimensions = array<i32: 0, 1>} : vector<8x128xi32>
  return
}

// -----

func.func @wait_with_a_device(%s: memref<!tpu.dma_semaphore>, %a: memref<8xf32>, %n: i32) {
  // expected-error @below {{with a device_id or core_id needs version 7}}
  tpu.wait_dma2 semaphore(%s : memref<!tpu.dma_semaphore>) src(%a : memref<8xf32>) dst(%a : memref<8xf32>) device_id(%n)
  return
}

// -----

func.func @ordered_wait(%s: memref<!tpu.dma_semaphore>, %a: memref<8xf32>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{with strict_ordering needs version 8}}
  tpu.wait_dma2 semaphore(%s : memref<!tpu.dma_semaphore>) src(%a : memref<8xf32>) dst(%a : memref<8xf32>) {strict_ordering = true}
  return
}

// -----

func.func @adding_block_store(%ref: memref<8xf32>, %i: index, %x: vector<8xf32>) {
  // expected-error @below {{with add needs version 8}}
  tpu.vector_store %ref[%i], %x {add = true, strides = array<i32>} : memref<8xf32>, vector<8xf32>,
  return
}

// -----

func.func @semaphore_of_another_core_type(%sem: memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>, %n: i32) {
  // expected-error @below {{on a semaphore whose type gives it to sc_scalar_subcore needs version 10}}
  tpu.sem_signal %sem, %n device_id %n : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>
  return
}

// -----

func.func @copy_to_another_core_type(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>, %t: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>, %n: i32) {
  // expected-error @below {{aimed at another core type, sc_scalar_subcore, needs version 10}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore>) target_semaphore(%t : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>) core_id(%n)
  return
}

// -----

func.func @adding_store(%ref: memref<1024xf32>, %i: index, %x: vector<8x128xf32>) {
  // expected-error @below {{with add needs version 11}}
  tpu.store %ref[%i], %x sublanes [true] {add = true} : memref<1024xf32>, vector<8x128xf32>,
  return
}

// -----

func.func @unsigned_unpack(%x: vector<8x128x2xi16>) {
  // expected-error @below {{with unsigned_integers needs version 11}}
  %v = tpu.unpack_subelements %x, 0 {pack_format = #tpu.pack_format<compressed>, unsigned_integers = true} : vector<8x128x2xi16> -> vector<8x128xi32>
  return
}

// -----

func.func @view_with_an_offset(%ref: memref<8xf32>, %n: i32) {
  // expected-error @below {{with an offset needs version 12}}
  %v = tpu.reinterpret_cast %ref %n : memref<8xf32> -> memref<4xf32>
  return
}

// -----

func.func @copy_without_a_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{without a target semaphore needs version 12}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>)
  return
}

// -----

func.func @wait_without_a_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{'tpu.wait_dma' without a DMA semaphore to wait on needs version 13}}
  tpu.wait_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) {wait_target = true}
  return
}

// -----

func.func @transpose_hint(%x: vector<8x128xf32>) {
  // expected-error @below {{with transpose_lhs_hint needs version 13}}
  %v = tpu.matmul %x, %x, %x {transpose_lhs_hint = true} : vector<8x128xf32>, vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
  return
}

// -----

func.func @subcore_without_its_core(%sem: memref<!tpu.semaphore>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{with a subcore_id but no core_id needs version 14}}
  tpu.sem_signal %sem, %n subcore_id %n : memref<!tpu.semaphore>
  return
}

// -----

func.func @core_without_its_subcore(%sem: memref<!tpu.semaphore>, %n: i32) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{with a core_id alone needs version 14, but the target is 1; older versions hold both in one number, so give both}}
  tpu.sem_signal %sem, %n core_id %n : memref<!tpu.semaphore>
  return
}

// -----

func.func @view_with_sizes(%ref: memref<8xf32>, %n: i32) {
  // expected-error @below {{with dynamic sizes needs version 15}}
  %v = tpu.reinterpret_cast %ref<%n> : memref<8xf32> -> memref<?xf32>
  return
}

// -----

func.func @view_with_strides(%ref: memref<8xf32>, %n: i32) {
  // expected-error @below {{with dynamic strides needs version 16}}
  %v = tpu.reinterpret_cast %ref [%n] : memref<8xf32> -> memref<8xf32, #tpu.tiled<(128),[?]>>
  return
}

// -----

func.func @scan_of_rows(%x: vector<8x128xf32>) {
  // expected-error @below {{along any axis but the last needs version 17}}
  %v = tpu.scan <sum>, %x {dimension = 0 : i64} : vector<8x128xf32>, -> vector<8x128xf32>
  return
}

// -----

func.func @signed_scan(%x: vector<8x128xi32>) {
  // expected-error @below {{with kind maxsi needs version 18}}
  %v = tpu.scan <maxsi>, %x {dimension = 1 : i64} : vector<8x128xi32>, -> vector<8x128xi32>
  return
}

// -----

func.func @unsigned_reduce(%x: vector<8x128xi32>) {
  // expected-error @below {{with kind minui needs version 18}}
  %v = tpu.reduce <minui>, %x [1] : vector<8x128xi32> -> vector<8x1xi32>
  return
}

// -----

func.func @index_in_rank_1(%m: vector<8xi1>) {
  // expected-error @below {{on a vector of rank 1 needs version 20}}
  %v = tpu.reduce_index %m {axis = 0 : i32, kind = #tpu.reduction_kind<find_first_set>} : vector<8xi1> -> vector<1xi32>
  return
}
