// A vector subcore's memory is 512 KiB on 7x, and 256 KiB on v6e.
// RUN: mosaic-explain %s --target 7x --check | FileCheck %s --check-prefix=LARGE
// LARGE: memory fits
// RUN: not mosaic-explain %s --target v6e --check 2>&1 | FileCheck %s --check-prefix=SMALL
// SMALL: memory cannot fit
// SMALL: 256 KiB

func.func @main(%out: memref<8xf32, #tpu.memory_space<hbm>>, %scratch: memref<98304xf32, #tpu.memory_space<vmem>>)
    attributes {scratch_operands = 1, tpu.core_type = #tpu.core_type<sc_vector_subcore>} {
  %c0 = arith.constant 0 : index
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  vector.store %zeros, %scratch[%c0] : memref<98304xf32, #tpu.memory_space<vmem>>, vector<8xf32>
  return
}
