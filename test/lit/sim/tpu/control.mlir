// RUN: mosaic-run %s | FileCheck %s

func.func @factorial(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  cf.br ^test(%n, %one : i32, i32)
^test(%left: i32, %product: i32):
  %more = arith.cmpi sgt, %left, %one : i32
  cf.cond_br %more, ^step, ^done
^step:
  %next = arith.muli %product, %left : i32
  %fewer = arith.subi %left, %one : i32
  cf.br ^test(%fewer, %next : i32, i32)
^done:
  return %product : i32
}

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %five = arith.constant 5 : i32
  %sem = tpu.sem_alloc : memref<!tpu.semaphore>
  // CHECK: 120
  // CHECK-NEXT: -1
  // CHECK-NEXT: 5
  scf.for %i = %zero to %three step %one {
    %chosen = scf.index_switch %i -> i32
    case 0 {
      %r = func.call @factorial(%five) : (i32) -> i32
      scf.yield %r : i32
    }
    case 2 {
      %r = "tpu.trace"() <{level = 1 : i32, message = "signal"}> ({
        %me = tpu.device_id : i32
        tpu.sem_signal %sem, %five device_id %me : memref<!tpu.semaphore>
        %count = tpu.sem_read %sem : memref<!tpu.semaphore> -> i32
        tpu.sem_wait %sem, %five : memref<!tpu.semaphore>
        tpu.yield %count : i32
      }) : () -> i32
      scf.yield %r : i32
    }
    default {
      %r = arith.constant -1 : i32
      scf.yield %r : i32
    }
    tpu.log "" : [%chosen] : i32
  }
  return
}
