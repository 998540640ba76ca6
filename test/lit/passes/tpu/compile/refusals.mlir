// RUN: mosaic-opt %s --split-input-file --verify-diagnostics --tpu-compile

!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
!rows = memref<8x256xf32, #tpu.memory_space<vmem>>
func.func @misaligned(%in: memref<32x256xf32, #tpu.memory_space<vmem>>, %out: !rows, %sem: !sem) {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  // expected-error @+1 {{misaligned: a slice of memory tiled (8,128) needs its start in dimension 0 to be a multiple of 8, but it is 3; a copy moves only evenly spaced sublanes}}
  %rows = tpu.memref_slice %in[%c3, %c0] : memref<32x256xf32, #tpu.memory_space<vmem>> -> !rows
  tpu.enqueue_dma source(%rows : !rows) target(%out : !rows) target_semaphore(%sem : !sem)
  return
}

// -----

!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
!rows = memref<8x256xf32, #tpu.memory_space<vmem>>
func.func @unproven(%step: i32, %in: memref<32x256xf32, #tpu.memory_space<vmem>>, %out: !rows, %sem: !sem) {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %row = arith.muli %step, %c4 : i32
  // expected-error @+1 {{unproven: a slice of memory tiled (8,128) needs its start in dimension 0 to be a multiple of 8, but only a multiple of 4 could be proved; if it is one, say so with pl.multiple_of(..., 8)}}
  %rows = tpu.memref_slice %in[%row, %c0] : memref<32x256xf32, #tpu.memory_space<vmem>> -> !rows
  tpu.enqueue_dma source(%rows : !rows) target(%out : !rows) target_semaphore(%sem : !sem)
  return
}

// -----

func.func @across_tiles(%in: memref<16x256xf32>, %out: memref<32x128xf32>) {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{would cut across the tiles (8,128) of its source, on every chip}}
  %view = tpu.memref_reshape %in : memref<16x256xf32> -> memref<32x128xf32>
  %x = vector.load %view[%c0, %c0] : memref<32x128xf32>, vector<32x128xf32>
  vector.store %x, %out[%c0, %c0] : memref<32x128xf32>, vector<32x128xf32>
  return
}

// -----

func.func @too_wide(%x: vector<8x128xf64>) -> vector<8x128xf64> {
  // expected-error @+1 {{no TPU has vectors of f64; use a type of at most 32 bits}}
  %y = arith.negf %x : vector<8x128xf64>
  return %y : vector<8x128xf64>
}

// -----

// expected-error @+1 {{a TensorCore has only structured control flow; use scf.if and scf.for}}
func.func @branches(%flag: i1) {
  cf.cond_br %flag, ^wait, ^done
^wait:
  "tpu.trace_stop"() : () -> ()
  cf.br ^done
^done:
  return
}

// -----

func.func private @helper(vector<8x128xf32>)
func.func @calls(%x: vector<8x128xf32>) {
  // expected-error @+1 {{'func.call' on vectors has no lowering for a TensorCore}}
  func.call @helper(%x) : (vector<8x128xf32>) -> ()
  return
}

// -----

func.func @not_a_sum(%x: vector<8xf32>, %start: f32) -> f32 {
  // expected-error @+1 {{the matrix unit only sums products into a vector; use vector.multi_reduction}}
  %y = vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]} %x, %x, %start : vector<8xf32>, vector<8xf32> into f32
  return %y : f32
}
