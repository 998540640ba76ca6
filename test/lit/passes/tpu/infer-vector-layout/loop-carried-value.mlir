// A carried value takes the layout of its arithmetic, and what does not change is hoisted.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 1 absf, 1 addf, 2 load, 1 store
// RUN: %check-values
// RUN: mosaic-opt %s --tpu-compile | FileCheck %s --check-prefix=ORDER
// ORDER: math.absf
// ORDER: scf.for

func.func @main(%in0: memref<1x1024xf32, #tpu.memory_space<vmem>>, %in1: memref<1x1024xf32, #tpu.memory_space<vmem>>, %out: memref<1x1024xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<1x1024xf32, #tpu.memory_space<vmem>>, vector<1x1024xf32>
  %x1 = vector.load %in1[%c0, %c0] : memref<1x1024xf32, #tpu.memory_space<vmem>>, vector<1x1024xf32>
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %y = scf.for %i = %c0 to %c5 step %c1 iter_args(%sum = %x0) -> vector<1x1024xf32> {
    %step = math.absf %x1 : vector<1x1024xf32>
    %next = arith.addf %sum, %step : vector<1x1024xf32>
    scf.yield %next : vector<1x1024xf32>
  }
  vector.store %y, %out[%c0, %c0] : memref<1x1024xf32, #tpu.memory_space<vmem>>, vector<1x1024xf32>
  return
}
