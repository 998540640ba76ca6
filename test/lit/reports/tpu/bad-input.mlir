// RUN: not mosaic-explain %s --json --html 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: mosaic-explain: error: Give --json or --html, not both

// RUN: mosaic-run %kernels/gather.jax-0.6.2.mlirbc --random 0 --save-args %t.npz -o %t.out.npz
// RUN: not mosaic-explain %examples/softmax.mlirbc --args %t.npz 2>&1 | FileCheck %s --check-prefix=CALL
// CALL: error: the kernel has no operand in1

// A kernel that cannot be lowered still gets its memory.
// RUN: not mosaic-explain %s --target v5e 2>%t.err | FileCheck %s --check-prefix=TABLE
// RUN: FileCheck %s --check-prefix=REFUSED < %t.err
// TABLE: memory fits
// REFUSED: bad-input.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}128
!far = memref<8x256xf32, #tpu.memory_space<hbm>>
!part = memref<8x128xf32, #tpu.memory_space<hbm>>
!sem = memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
func.func @main(%x: !far, %out: memref<8x128xf32>, %sem: !sem) attributes {scratch_operands = 1} {
  %c0 = arith.constant 0 : i32
  %c5 = arith.constant 5 : i32
  %part = tpu.memref_slice %x[%c0, %c5] : !far -> !part
  tpu.enqueue_dma source(%part : !part) target(%out : memref<8x128xf32>) target_semaphore(%sem : !sem)
  tpu.wait_dma2 semaphore(%sem : !sem) src(%part : !part) dst(%out : memref<8x128xf32>)
  return
}
