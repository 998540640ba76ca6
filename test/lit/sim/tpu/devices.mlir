// DEFINE: %{run} = mosaic-run %s --random 0 --devices 2 --schedules 4 --function
// DEFINE: %{fail} = not %{run}

!ref = memref<8xi32>
!far = memref<8xi32, #tpu.memory_space<hbm>>
!sem = memref<!tpu.semaphore>
!dma = memref<!tpu.dma_semaphore>

func.func private @other() -> i32 {
  %me = tpu.device_id : i32
  %one = arith.constant 1 : i32
  %other = arith.subi %one, %me : i32
  return %other : i32
}

func.func private @meet(%sem: !sem) {
  %other = func.call @other() : () -> i32
  %one = arith.constant 1 : i32
  tpu.sem_signal %sem, %one device_id %other : !sem
  tpu.sem_wait %sem, %one : !sem
  return
}

func.func private @fill(%ref: !ref) {
  %me = tpu.device_id : i32
  %zero = arith.constant 0 : index
  %all = vector.broadcast %me : i32 to vector<8xi32>
  vector.store %all, %ref[%zero] : !ref, vector<8xi32> loc("kernel.py":3:1)
  return
}

func.func private @send(%from: !ref, %to: !ref, %sent: !dma, %received: !dma) {
  %other = func.call @other() : () -> i32
  tpu.enqueue_dma source(%from : !ref) target(%to : !ref) source_semaphore(%sent : !dma) target_semaphore(%received : !dma) device_id(%other) loc("kernel.py":7:1)
  tpu.wait_dma2 semaphore(%sent : !dma) src(%to : !ref) dst(%from : !ref)
  tpu.wait_dma2 semaphore(%received : !dma) src(%from : !ref) dst(%to : !ref)
  return
}

// RUN: %{run} swap --trace %t.json | FileCheck %s --check-prefix=SWAP
// RUN: FileCheck %s --check-prefix=TRACE < %t.json
// SWAP: out0: 2x8 int32
// SWAP-NEXT: [1, 1, 1, 1, 1, 1, 1, 1]
// SWAP-NEXT: [0, 0, 0, 0, 0, 0, 0, 0]
// TRACE: {"traceEvents":
// TRACE-SAME: "ph": "s"
// TRACE-SAME: "ph": "f"
func.func @swap(%out: !ref, %mine: !ref, %sem: !sem, %sent: !dma, %received: !dma) attributes {scratch_operands = 4} {
  func.call @fill(%mine) : (!ref) -> ()
  func.call @fill(%out) : (!ref) -> ()
  func.call @meet(%sem) : (!sem) -> ()
  func.call @send(%mine, %out, %sent, %received) : (!ref, !ref, !dma, !dma) -> ()
  return
}

// RUN: %{fail} barrier_too_early 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: kernel.py:{{[37]}}:1: error: on device {{.}}, '{{.*}}' writes out0 of device {{.}} in a data race
// EARLY-NEXT: kernel.py:{{[37]}}:1: note: on device {{.}}, '{{.*}}' writes it
// RUN: %{run} barrier_too_early --no-races | FileCheck %s --check-prefix=UNCHECKED
// UNCHECKED: out0: 2x8 int32
func.func @barrier_too_early(%out: !ref, %mine: !ref, %sem: !sem, %sent: !dma, %received: !dma) attributes {scratch_operands = 4} {
  func.call @fill(%mine) : (!ref) -> ()
  func.call @meet(%sem) : (!sem) -> ()
  func.call @fill(%out) : (!ref) -> ()
  func.call @send(%mine, %out, %sent, %received) : (!ref, !ref, !dma, !dma) -> ()
  return
}

// RUN: %{fail} no_barrier 2>&1 | FileCheck %s --check-prefix=NO-BARRIER
// RUN: %{run} no_barrier --entry-barrier | FileCheck %s --check-prefix=SWAP
// NO-BARRIER: kernel.py:7:1: error: on device [[#ME:]], 'tpu.enqueue_dma' writes out0 of device [[#OTHER:]] in a data race
// NO-BARRIER-NEXT: note: the kernel may not have started on device [[#OTHER]]
// NO-BARRIER-NEXT: note: put a barrier with that device before the copy, or give --entry-barrier
func.func @no_barrier(%out: !ref, %mine: !ref, %sent: !dma, %received: !dma) attributes {scratch_operands = 3} {
  func.call @fill(%mine) : (!ref) -> ()
  func.call @send(%mine, %out, %sent, %received) : (!ref, !ref, !dma, !dma) -> ()
  return
}

// RUN: %{run} in_hbm | FileCheck %s --check-prefix=UNCHECKED
// RUN: %{fail} in_hbm --no-entry-barrier 2>&1 | FileCheck %s --check-prefix=IN-HBM
// IN-HBM: the kernel may not have started
func.func @in_hbm(%x: !far, %out: !far, %sent: !dma, %received: !dma) attributes {scratch_operands = 2} {
  %other = func.call @other() : () -> i32
  tpu.enqueue_dma source(%x : !far) target(%out : !far) source_semaphore(%sent : !dma) target_semaphore(%received : !dma) device_id(%other)
  tpu.wait_dma2 semaphore(%sent : !dma) src(%out : !far) dst(%x : !far)
  tpu.wait_dma2 semaphore(%received : !dma) src(%x : !far) dst(%out : !far)
  return
}

// RUN: %{fail} each_waits_first --trace %t.json 2>&1 | FileCheck %s --check-prefix=CYCLE
// RUN: grep '"deadlock": true' %t.json
// CYCLE: kernel.py:1:1: error: on device 0, 'tpu.sem_wait' is in a deadlock: it waits for 1 on scratch operand 0 of device 0, which has 0
// CYCLE-NEXT: kernel.py:2:1: note: on device 1, 'tpu.sem_signal' should signal it, but comes after a wait
// CYCLE-NEXT: kernel.py:1:1: note: on device 1, 'tpu.sem_wait' waits for 1 on scratch operand 0 of device 1, which has 0
// CYCLE-NEXT: kernel.py:2:1: note: on device 0, 'tpu.sem_signal' should signal it
func.func @each_waits_first(%sem: !sem) attributes {scratch_operands = 1} {
  %other = func.call @other() : () -> i32
  %one = arith.constant 1 : i32
  tpu.sem_wait %sem, %one : !sem loc("kernel.py":1:1)
  tpu.sem_signal %sem, %one device_id %other : !sem loc("kernel.py":2:1)
  return
}

// RUN: %{fail} both_signal_the_first 2>&1 | FileCheck %s --check-prefix=ASTRAY
// ASTRAY: error: on device 1, 'tpu.sem_wait' is in a deadlock: it waits for 1 on the barrier semaphore of device 1
// ASTRAY-NEXT: note: on device {{.}}, 'tpu.sem_signal' signalled the barrier semaphore of device 0, where nothing waits
// ASTRAY-NEXT: kernel.py:2:1: note: 'tpu.sem_signal' should signal it, but no core will do that
// ASTRAY-NEXT: note: these have ended without signalling enough: device 0
func.func @both_signal_the_first() {
  %sem = tpu.sem_barrier : !sem
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  tpu.sem_signal %sem, %one device_id %zero : !sem loc("kernel.py":2:1)
  tpu.sem_wait %sem, %one : !sem
  return
}

// RUN: %{fail} ring_that_does_not_wrap 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: on device 1, 'tpu.sem_signal' reaches device 2, which does not exist: the devices are 0 to 1
func.func @ring_that_does_not_wrap(%sem: !sem) attributes {scratch_operands = 1} {
  %me = tpu.device_id : i32
  %one = arith.constant 1 : i32
  %next = arith.addi %me, %one : i32
  tpu.sem_signal %sem, %one device_id %next : !sem
  return
}

// Polling lets the other device run.
// RUN: %{run} polling | FileCheck %s --check-prefix=POLLING
// POLLING-DAG: [device 0] seen 1
// POLLING-DAG: [device 1] seen 1
func.func @polling(%sem: !sem) attributes {scratch_operands = 1} {
  %other = func.call @other() : () -> i32
  %one = arith.constant 1 : i32
  tpu.sem_signal %sem, %one device_id %other : !sem
  %seen = scf.while : () -> i32 {
    %count = tpu.sem_read %sem : !sem -> i32
    %is_zero = arith.cmpi slt, %count, %one : i32
    scf.condition(%is_zero) %count : i32
  } do {
  ^bb0(%count: i32):
    scf.yield
  }
  tpu.log "seen" : [%seen] : i32
  tpu.sem_wait %sem, %one : !sem
  return
}

// RUN: mosaic-run %s --function in_hbm --random 0 --devices 2 --save-args %t.npz -o %t.out.npz
// RUN: not mosaic-run %s --function in_hbm --args %t.npz --devices 3 2>&1 | FileCheck %s --check-prefix=STACK
// STACK: error: in0 has shape 2x8, but with 3 devices it needs a leading axis of 3; stack the devices' arrays
// RUN: not mosaic-run %s --function in_hbm --random 0 --devices 5000 2>&1 | FileCheck %s --check-prefix=MANY
// MANY: error: there can be 1 to 4096 devices, not 5000


// Only device 0 waits, so only it can mistake one sender's signal for the other's.
// DEFINE: %{three} = not mosaic-run %s --function one_signal_of_two --random 0 --devices 3 --entry-barrier
// RUN: %{three} --seed 0 2>&1 | FileCheck %s --check-prefix=EITHER
// RUN: %{three} --seed 4 2>&1 | FileCheck %s --check-prefix=EITHER
// RUN: %{three} --seed 7 2>&1 | FileCheck %s --check-prefix=EITHER
// EITHER: error: {{.*}} out0 of device 1 in a data race
func.func @one_signal_of_two(%out: !ref, %mine: !ref, %sem: !sem, %sent: !dma, %received: !dma) attributes {scratch_operands = 4} {
  %me = tpu.device_id : i32
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %is_sender = arith.cmpi eq, %me, %zero : i32
  %is_receiver = arith.cmpi eq, %me, %one : i32
  func.call @fill(%mine) : (!ref) -> ()
  func.call @fill(%out) : (!ref) -> ()
  scf.if %is_sender {
    tpu.sem_wait %sem, %one : !sem
    tpu.enqueue_dma source(%mine : !ref) target(%out : !ref) source_semaphore(%sent : !dma) target_semaphore(%received : !dma) device_id(%one)
    tpu.wait_dma2 semaphore(%sent : !dma) src(%out : !ref) dst(%mine : !ref)
    tpu.sem_wait %sem, %one : !sem
  } else {
    tpu.sem_signal %sem, %one device_id %zero : !sem
  }
  scf.if %is_receiver {
    tpu.wait_dma2 semaphore(%received : !dma) src(%mine : !ref) dst(%out : !ref)
  }
  return
}
