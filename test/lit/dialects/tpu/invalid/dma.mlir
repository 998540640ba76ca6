// RUN: mosaic-opt %s --split-input-file --verify-diagnostics

func.func @priority_of_two(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>) {
  // expected-error @below {{the priority must be 0 or 1}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) {priority = 2 : i32}
  return
}

// -----

func.func @remote_priority(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>, %t: memref<!tpu.dma_semaphore>, %n: i32) {
  // expected-error @below {{a remote copy must have priority 0}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore>) target_semaphore(%t : memref<!tpu.dma_semaphore>) device_id(%n) {priority = 1 : i32}
  return
}

// -----

func.func @strict_on_a_tensor_core(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>) {
  // expected-error @below {{only a SparseCore has strict_ordering}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) {strict_ordering = true}
  return
}

// -----

func.func @other_core_type_without_an_id(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>) {
  // expected-error @below {{needs a core_id to copy from tc to sc_scalar_subcore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>)
  return
}

// -----

func.func @subcore_of_a_tensor_core(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>, %t: memref<!tpu.dma_semaphore>, %n: i32) {
  // expected-error @below {{has a subcore_id, but its target is tc, not sc_vector_subcore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore>) target_semaphore(%t : memref<!tpu.dma_semaphore>) core_id(%n) subcore_id(%n)
  return
}

// -----

func.func @sparse_core_without_spaces(%a: memref<8xf32>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{on a SparseCore, source and target must state their memory spaces}}
  tpu.enqueue_dma source(%a : memref<8xf32>) target(%a : memref<8xf32>)
  return
}

// -----

func.func @two_kinds_of_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.semaphore>, %t: memref<!tpu.dma_semaphore>, %n: i32) {
  // expected-error @below {{needs two semaphores of one kind}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.semaphore>) target_semaphore(%t : memref<!tpu.dma_semaphore>) device_id(%n)
  return
}

// -----

func.func @plain_semaphore_for_smem(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<smem, tc>>, %t: memref<!tpu.semaphore>) {
  // expected-error @below {{needs DMA semaphores to copy a TensorCore's smem}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<smem, tc>>) target_semaphore(%t : memref<!tpu.semaphore>)
  return
}

// -----

func.func @foreign_source_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>, %t: memref<!tpu.dma_semaphore>, %n: i32) {
  // expected-error @below {{the source semaphore must belong to tc, the issuer, not to sc_scalar_subcore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) device_id(%n)
  return
}

// -----

func.func @remote_without_a_source_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>, %n: i32) {
  // expected-error @below {{a remote copy needs a source semaphore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) device_id(%n)
  return
}

// -----

func.func @no_target_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>) {
  // expected-error @below {{a TensorCore's copy needs a target semaphore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>)
  return
}

// -----

func.func @local_with_a_source_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>, %t: memref<!tpu.dma_semaphore>) {
  // expected-error @below {{on a TensorCore, only a remote copy has a source semaphore; drop it, or give a device_id or core_id}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore>) target_semaphore(%t : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @inbound_with_a_source_semaphore(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{a SparseCore's copy into its own memory has no source semaphore}}
  tpu.enqueue_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) source_semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @nothing_to_wait_on(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>) {
  // expected-error @below {{has no source semaphore to wait on}}
  tpu.wait_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) {wait_target = false}
  return
}

// -----

func.func @inbound_wait_for_the_source(%a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %t: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{a SparseCore can only wait for the target of a copy into its own memory}}
  tpu.wait_dma source(%a : memref<8xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) target_semaphore(%t : memref<!tpu.dma_semaphore>) {wait_target = false}
  return
}

// -----

func.func @wait_on_a_foreign_semaphore(%s: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>, %a: memref<8xf32>) {
  // expected-error @below {{the awaited semaphore must belong to tc, the issuer, not to sc_scalar_subcore}}
  tpu.wait_dma2 semaphore(%s : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_scalar_subcore>>) src(%a : memref<8xf32>) dst(%a : memref<8xf32>)
  return
}

// -----

func.func @indirect_on_a_scalar_subcore(%s: memref<!tpu.dma_semaphore>, %a: memref<8xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  // expected-error @below {{must be issued by sc_vector_subcore, not by sc_scalar_subcore}}
  tpu.wait_indirect_dma semaphore(%s : memref<!tpu.dma_semaphore>) src(%a : memref<8xf32, #tpu.memory_space<hbm>>) dst(%b : memref<8xf32, #tpu.memory_space<vmem>>)
  return
}

// -----

func.func @indirect_between_far_memories(%a: memref<64xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<hbm>>, %at: memref<8xi32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{must copy between the issuer's vmem and one of hbm, vmem_shared or a TensorCore's vmem}}
  tpu.enqueue_indirect_dma source(%a : memref<64xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<hbm>>) offsets(%at : memref<8xi32, #tpu.memory_space<vmem>>) semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @offsets_in_smem(%a: memref<64xf32, #tpu.memory_space<hbm>>, %b: memref<8xf32, #tpu.memory_space<vmem>>, %at: memref<8xi32, #tpu.memory_space<smem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{the offsets must be in vmem}}
  tpu.enqueue_indirect_dma source(%a : memref<64xf32, #tpu.memory_space<hbm>>) target(%b : memref<8xf32, #tpu.memory_space<vmem>>) offsets(%at : memref<8xi32, #tpu.memory_space<smem>>) semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @offsets_in_two_rows(%a: memref<2x64xf32, #tpu.memory_space<hbm>>, %b: memref<2x8xf32, #tpu.memory_space<vmem>>, %at: memref<2x8xi32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{the offsets must have shape [n] or [1, n]}}
  tpu.enqueue_indirect_dma source(%a : memref<2x64xf32, #tpu.memory_space<hbm>>) target(%b : memref<2x8xf32, #tpu.memory_space<vmem>>) offsets(%at : memref<2x8xi32, #tpu.memory_space<vmem>>) semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @far_side_lacks_the_leading_one(%a: memref<64x4xf32, #tpu.memory_space<hbm>>, %b: memref<1x8x4xf32, #tpu.memory_space<vmem>>, %at: memref<1x8xi32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{the far side must have the rows in the dimension that the offsets list, and only a 1 before it}}
  tpu.enqueue_indirect_dma source(%a : memref<64x4xf32, #tpu.memory_space<hbm>>) target(%b : memref<1x8x4xf32, #tpu.memory_space<vmem>>) offsets(%at : memref<1x8xi32, #tpu.memory_space<vmem>>) semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}

// -----

func.func @one_offset_for_each_row(%a: memref<64x4xf32, #tpu.memory_space<hbm>>, %b: memref<8x4xf32, #tpu.memory_space<vmem>>, %at: memref<7xi32, #tpu.memory_space<vmem>>, %s: memref<!tpu.dma_semaphore>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  // expected-error @below {{the side in vmem must have shape [7, 4], not [8, 4]}}
  tpu.enqueue_indirect_dma source(%a : memref<64x4xf32, #tpu.memory_space<hbm>>) target(%b : memref<8x4xf32, #tpu.memory_space<vmem>>) offsets(%at : memref<7xi32, #tpu.memory_space<vmem>>) semaphore(%s : memref<!tpu.dma_semaphore>)
  return
}
