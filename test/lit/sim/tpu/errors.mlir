// DEFINE: %{run} = not mosaic-run %s --random 0 --max-steps 5000 --function

!ref = memref<8xf32>
!dma = memref<!tpu.dma_semaphore>

// RUN: %{run} load_out_of_bounds 2>&1 | FileCheck %s --check-prefix=LOAD-OUT-OF-BOUNDS
// LOAD-OUT-OF-BOUNDS: kernel.py:12:8: error: 'vector.load' accesses [6:10], out of bounds of a 8 view of out0
func.func @load_out_of_bounds(%out: !ref) {
  %at = arith.constant 6 : index
  %v = vector.load %out[%at] : !ref, vector<4xf32> loc("get"("kernel.py":12:8))
  return
}

// JAX gives a primitive's later uses the location of its first, as if that were called.
// RUN: %{run} second_use 2>&1 | FileCheck %s --check-prefix=SECOND-USE
// SECOND-USE: kernel.py:20:4: error: 'vector.load' accesses
func.func @second_use(%out: !ref) {
  %at = arith.constant 6 : index
  %v = vector.load %out[%at] : !ref, vector<4xf32> loc("get:"("get/get"(callsite("f"("kernel.py":12:8) at callsite("g"("kernel.py":20:4) at "f"("kernel.py":30:4))))))
  return
}

// RUN: %{run} file_in_latin_1 2>&1 | FileCheck %s --check-prefix=LATIN-1
// LATIN-1: caf{{.}}.py:1:2: error: 'vector.load' accesses
func.func @file_in_latin_1(%out: !ref) {
  %at = arith.constant 6 : index
  %v = vector.load %out[%at] : !ref, vector<4xf32> loc("caf\E9"("caf\E9.py":1:2))
  return
}

// RUN: %{run} slice_that_overhangs 2>&1 | FileCheck %s --check-prefix=SLICE-THAT-OVERHANGS
// SLICE-THAT-OVERHANGS: 'vector.load' accesses [0:4], out of bounds of a 4 view of out0 that lies only partly inside it: [0:2]
func.func @slice_that_overhangs(%out: !ref) {
  %at = arith.constant 6 : i32
  %zero = arith.constant 0 : index
  %end = tpu.memref_slice %out[%at] : !ref -> memref<4xf32>
  %fine = vector.load %end[%zero] : memref<4xf32>, vector<2xf32>
  %v = vector.load %end[%zero] : memref<4xf32>, vector<4xf32>
  return
}

// RUN: %{run} sublane_past_the_buffer 2>&1 | FileCheck %s --check-prefix=SUBLANE-PAST-THE-BUFFER
// SUBLANE-PAST-THE-BUFFER: 'tpu.load' accesses element 383 of out0, out of bounds of the 256 that it holds
func.func @sublane_past_the_buffer(%out: memref<2x128xf32, #tpu.tiled<(1,128),[1,1]>>) {
  %zero = arith.constant 0 : index
  %v = tpu.load %out[%zero, %zero] sublanes [true, false, true, false, false, false, false, false] : memref<2x128xf32, #tpu.tiled<(1,128),[1,1]>>, vector<8x128xf32>
  return
}

// RUN: %{run} broken_promise 2>&1 | FileCheck %s --check-prefix=BROKEN-PROMISE
// BROKEN-PROMISE: 'tpu.assume_multiple' promises a multiple of 8, but the value is 1, at grid step (1)
func.func @broken_promise(%step: i32) attributes {iteration_bounds = array<i64: 3>} {
  %row = tpu.assume_multiple %step, 8 : i32
  return
}

// RUN: %{run} block_before_the_first 2>&1 | FileCheck %s --check-prefix=BLOCK-BEFORE-THE-FIRST
// BLOCK-BEFORE-THE-FIRST: error: the index map of out0 returns block (-1), out of bounds of its 1 blocks, at grid step (0)
func.func @block_before_the_first(%step: i32, %out: !ref) attributes {iteration_bounds = array<i64: 2>, window_params = [{transform_indices = @previous, window_bounds = array<i64: 8>}]} {
  return
}

// RUN: %{run} accumulating_from_nothing 2>&1 | FileCheck %s --check-prefix=ACCUMULATING-FROM-NOTHING
// ACCUMULATING-FROM-NOTHING: 'vector.store' stores undefined data that reaches out0: 8 of 8 elements, first at (0), at grid step (1)
// ACCUMULATING-FROM-NOTHING: note: the undefined data comes from the window of out0, where nothing has been stored
func.func @accumulating_from_nothing(%step: i32, %out: !ref) attributes {iteration_bounds = array<i64: 2>, window_params = [{transform_indices = @first, window_bounds = array<i64: 8>}]} {
  %zero = arith.constant 0 : index
  %old = vector.load %out[%zero] : !ref, vector<8xf32>
  %new = arith.mulf %old, %old : vector<8xf32>
  vector.store %new, %out[%zero] : !ref, vector<8xf32>
  return
}

// RUN: %{run} undefined_address 2>&1 | FileCheck %s --check-prefix=UNDEFINED-ADDRESS
// UNDEFINED-ADDRESS: 'memref.load' uses undefined data as an index
// UNDEFINED-ADDRESS: note: the undefined data comes from scratch operand 0, where nothing has been stored
func.func @undefined_address(%out: !ref, %scratch: memref<index>) attributes {scratch_operands = 1 : i64} {
  %at = memref.load %scratch[] : memref<index>
  %x = memref.load %out[%at] : !ref
  return
}

// RUN: %{run} undefined_branch 2>&1 | FileCheck %s --check-prefix=UNDEFINED-BRANCH
// UNDEFINED-BRANCH: 'scf.if' uses undefined data as a branch's condition
// UNDEFINED-BRANCH: errors.mlir:{{[0-9]+}}:15: note: the undefined data comes from a division by zero of 'arith.divsi'
func.func @undefined_branch() {
  %zero = arith.constant 0 : i32
  %quotient = arith.divsi %zero, %zero : i32
  %flag = arith.cmpi eq, %quotient, %zero : i32
  scf.if %flag {}
  return
}

// RUN: %{run} read_before_the_wait 2>&1 | FileCheck %s --check-prefix=READ-BEFORE-THE-WAIT
// READ-BEFORE-THE-WAIT: error: 'vector.load' reads scratch operand 0 in a data race
// READ-BEFORE-THE-WAIT: note: 'tpu.enqueue_dma' writes it
// READ-BEFORE-THE-WAIT: note: no wait for that copy is sure to come first
// READ-BEFORE-THE-WAIT: note: --seed 0 repeats this schedule
func.func @read_before_the_wait(%in: !ref, %out: !ref, %buffer: !ref, %sem: !dma) attributes {scratch_operands = 2 : i64} {
  %zero = arith.constant 0 : index
  tpu.enqueue_dma source(%in : !ref) target(%buffer : !ref) target_semaphore(%sem : !dma)
  %v = vector.load %buffer[%zero] : !ref, vector<8xf32>
  tpu.wait_dma2 semaphore(%sem : !dma) src(%in : !ref) dst(%buffer : !ref)
  vector.store %v, %out[%zero] : !ref, vector<8xf32>
  return
}

// RUN: %{run} wait_for_nothing 2>&1 | FileCheck %s --check-prefix=WAIT-FOR-NOTHING
// WAIT-FOR-NOTHING: 'tpu.wait_dma2' is in a deadlock: it waits for 32 on scratch operand 0, which has 0
// WAIT-FOR-NOTHING: note: no op signals it
func.func @wait_for_nothing(%out: !ref, %sem: !dma) attributes {scratch_operands = 1 : i64} {
  tpu.wait_dma2 semaphore(%sem : !dma) src(%out : !ref) dst(%out : !ref)
  return
}

// RUN: %{run} copy_never_awaited 2>&1 | FileCheck %s --check-prefix=COPY-NEVER-AWAITED
// COPY-NEVER-AWAITED: 'tpu.enqueue_dma' is never awaited: it leaves scratch operand 0 at 32, not 0; a wait is missing
func.func @copy_never_awaited(%in: !ref, %out: !ref, %sem: !dma) attributes {scratch_operands = 1 : i64} {
  tpu.enqueue_dma source(%in : !ref) target(%out : !ref) target_semaphore(%sem : !dma)
  return
}

// RUN: %{run} signal_outlives_its_region 2>&1 | FileCheck %s --check-prefix=SIGNAL-OUTLIVES-ITS-REGION
// SIGNAL-OUTLIVES-ITS-REGION: 'tpu.sem_signal' leaves the semaphores of 'tpu.sem_alloc' at 1, not 0
// SIGNAL-OUTLIVES-ITS-REGION: note: its scope ends here
func.func @signal_outlives_its_region() {
  %one = arith.constant 1 : i32
  "tpu.region"() ({
    %sem = tpu.sem_alloc : memref<!tpu.semaphore>
    tpu.sem_signal %sem, %one : memref<!tpu.semaphore>
    tpu.yield
  }) : () -> ()
  return
}

// RUN: %{run} another_device 2>&1 | FileCheck %s --check-prefix=ANOTHER-DEVICE
// ANOTHER-DEVICE: 'tpu.sem_signal' reaches device 1, which does not exist: there is only device 0; see --devices
func.func @another_device() {
  %one = arith.constant 1 : i32
  %sem = tpu.sem_barrier : memref<!tpu.semaphore>
  tpu.sem_signal %sem, %one device_id %one : memref<!tpu.semaphore>
  return
}

// RUN: %{run} endless_loop 2>&1 | FileCheck %s --check-prefix=ENDLESS-LOOP
// ENDLESS-LOOP: 'scf.while' is still looping after 5,000 iterations; if it does end, raise --max-steps
func.func @endless_loop() {
  %true = arith.constant true
  scf.while : () -> () {
    scf.condition(%true)
  } do {
    scf.yield
  }
  return
}

// RUN: %{run} endless_recursion 2>&1 | FileCheck %s --check-prefix=ENDLESS-RECURSION
// ENDLESS-RECURSION: 'func.call' recurses too deeply
func.func @endless_recursion() {
  func.call @endless_recursion() : () -> ()
  return
}

// RUN: %{run} failed_assertion 2>&1 | FileCheck %s --check-prefix=FAILED-ASSERTION
// FAILED-ASSERTION: 'cf.assert' fails: rows must be sorted
func.func @failed_assertion() {
  %false = arith.constant false
  cf.assert %false, "rows must be sorted"
  return
}

// RUN: %{run} shapes_that_no_verifier_checks 2>&1 | FileCheck %s --check-prefix=SHAPES-THAT-NO-VERIFIER-CHECKS
// SHAPES-THAT-NO-VERIFIER-CHECKS: 'tpu.matmul' has operands or attributes that do not agree
func.func @shapes_that_no_verifier_checks() {
  %a = arith.constant dense<1.0> : vector<2x3xf32>
  %c = tpu.matmul %a, %a, %a : vector<2x3xf32>, vector<2x3xf32>, vector<2x3xf32> -> vector<2x3xf32>
  return
}

// RUN: %{run} op_without_a_rule 2>&1 | FileCheck %s --check-prefix=OP-WITHOUT-A-RULE
// OP-WITHOUT-A-RULE: 'vector.vscale' cannot be simulated
func.func @op_without_a_rule() {
  %v = vector.vscale
  return
}

// RUN: %{run} vector_too_large 2>&1 | FileCheck %s --check-prefix=VECTOR-TOO-LARGE
// VECTOR-TOO-LARGE: which has more than 268,435,456 elements
func.func @vector_too_large() {
  %v = arith.constant dense<0> : vector<65536x65536xi32>
  return
}

// RUN: %{run} buffer_too_large 2>&1 | FileCheck %s --check-prefix=BUFFER-TOO-LARGE
// BUFFER-TOO-LARGE: needs a buffer of more than 4,294,967,296 elements
func.func @buffer_too_large() {
  %ref = memref.alloca() : memref<1000000x1000000xi32>
  return
}

// RUN: %{run} not_a_kernel 2>&1 | FileCheck %s --check-prefix=NOT-A-KERNEL
// NOT-A-KERNEL: error: a kernel with this grid takes 0 i32 indices and then only memrefs
func.func @not_a_kernel(%x: f32) {
  return
}

func.func @first(%step: i32) -> i32 {
  %zero = arith.constant 0 : i32
  return %zero : i32
}

func.func @previous(%step: i32) -> i32 {
  %one = arith.constant 1 : i32
  %block = arith.subi %step, %one : i32
  return %block : i32
}
