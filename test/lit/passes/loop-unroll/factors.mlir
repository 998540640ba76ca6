// RUN: mosaic-opt %s --loop-unroll=factor=2 --canonicalize --verify-by-execution | FileCheck %s --check-prefix=TWO
// TWO: scf.for {{.*}} step %c2_i32
// TWO-COUNT-2: arith.muli
// TWO: scf.yield
// TWO: arith.muli

// RUN: mosaic-opt %s --loop-unroll=factor=0 --verify-by-execution | FileCheck %s --check-prefix=FULL
// FULL-NOT: scf.for
// FULL-COUNT-5: arith.muli
// FULL-NOT: scf.for

// RUN: not mosaic-opt %s --loop-unroll=factor=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: loop-unroll needs a factor of 1 or more, or 0 to unroll fully, not -1

// RUN: sed 's/constant 5 /constant 5000000 /' %s | not mosaic-opt --loop-unroll 2>&1 | FileCheck %s --check-prefix=LONG
// LONG: error: unrolling would add over 1,000,000 ops; give a smaller factor

!ref = memref<1xi32, #tpu.memory_space<smem>>

func.func @main(%x: !ref, %out: !ref) {
  %at = arith.constant 0 : index
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %count = arith.constant 5 : i32
  %end = arith.addi %c0, %count : i32
  %first = memref.load %x[%at] : !ref
  %last = scf.for %i = %c0 to %end step %c1 iter_args(%value = %first) -> i32 : i32 {
    %square = arith.muli %value, %value : i32
    %next = arith.addi %square, %i : i32
    scf.yield %next : i32
  }
  memref.store %last, %out[%at] : !ref
  return
}
