// An example of each idiom in dialects/tpu/idioms.py. A release knows an idiom if it reads this.

func.func @main(%x: vector<6x4xf32>) {
  %0 = vector.shape_cast %x : vector<6x4xf32> to vector<4x3x2xf32>
  return
}

// -----

func.func @main(%a: vector<2x8x128xf32>, %b: vector<128xf32>, %c: vector<2x8xf32>) {
  %0 = tpu.matmul %a, %b, %c {dimension_numbers = #tpu.dot_dimension_numbers<[2], [0], [0, 1], [], [0, 0, 0, 1], [], []>} : vector<2x8x128xf32>, vector<128xf32>, vector<2x8xf32> -> vector<2x8xf32>
  return
}

// -----

func.func @main(%x: vector<8x128xf32>, %i: vector<8x256xi32>) {
  %0 = tpu.dynamic_gather %x[%i] in [1] : vector<8x128xf32>, vector<8x256xi32> -> vector<8x256xf32>
  return
}

// -----

func.func @main(%x: vector<16x128xbf16>) {
  %0 = "tpu.reciprocal"(%x) <{approx = true}> : (vector<16x128xbf16>) -> vector<16x128xbf16>
  return
}

// -----

func.func @main(%m: memref<16x128xf32>, %i: i32) {
  %0 = tpu.memref_slice %m[%i, %i] : memref<16x128xf32> -> memref<8x128xf32, strided<[128, 1], offset: ?>>
  return
}

// -----

func.func @main(%m: memref<16x128xf32>, %i: index) {
  %0 = tpu.strided_load %m[%i, %i] {strides = array<i32: 0, 1>} : memref<16x128xf32>, vector<8x128xf32>
  return
}

// -----

func.func @main(%m: memref<16x128xf32>) {
  %0 = tpu.memref_reshape %m : memref<16x128xf32> -> memref<2048xf32>
  return
}

// -----

func.func @main(%m: memref<1x128xf32, #tpu.tiled<(1,128),[1,1]>>) {
  %0 = tpu.memref_squeeze %m : memref<1x128xf32, #tpu.tiled<(1,128),[1,1]>> -> memref<128xf32, #tpu.tiled<(128),[1]>>
  return
}

// -----

!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
func.func @main(%sem: !sem) {
  %0 = tpu.sem_read %sem : !sem -> i32
  return
}

// -----

func.func @main(%x: vector<8xf32>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  tpu.log "x" : [%x] : vector<8xf32>
  return
}

// -----

!from = memref<128xi32, #tpu.memory_space<host>>
!to = memref<128xi32, #tpu.memory_space<hbm>>
!sem = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
func.func @main(%a: !from, %b: !to, %sem: !sem) {
  tpu.enqueue_dma source(%a : !from) target(%b : !to) target_semaphore(%sem : !sem)
  return
}

// -----

!from = memref<128xi32, #tpu.memory_space<hbm>>
!to = memref<128xi32, #tpu.memory_space<vmem>>
func.func @main(%a: !from, %b: !to) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  tpu.enqueue_dma source(%a : !from) target(%b : !to)
  return
}

// -----

!from = memref<128xi32, #tpu.memory_space<hbm>>
!to = memref<128xi32, #tpu.memory_space<vmem, sc_vector_subcore>>
!own = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
!theirs = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem, sc_vector_subcore>>
func.func @main(%a: !from, %b: !to, %own: !own, %theirs: !theirs, %i: i32) attributes {tpu.core_type = #tpu.core_type<sc_scalar_subcore>} {
  tpu.wait_dma source(%a : !from) target(%b : !to) source_semaphore(%own : !own) target_semaphore(%theirs : !theirs) device_id(%i) core_id(%i) subcore_id(%i) {wait_target = false}
  return
}

// -----

!ref = memref<4x64xi32, #tpu.memory_space<vmem>>
func.func @main(%m: !ref, %x: vector<8xi32>) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  tpu.vector_store_idx %m[%x, %x], %x : !ref[vector<8xi32>, vector<8xi32>], vector<8xi32>,
  return
}

// -----

!ref = memref<128xi32, #tpu.memory_space<vmem>>
!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
func.func @main(%a: !ref, %b: !ref, %sem: !sem) attributes {tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  tpu.enqueue_dma source(%a : !ref) target(%b : !ref) source_semaphore(%sem : !sem) target_semaphore(%sem : !sem)
  return
}
