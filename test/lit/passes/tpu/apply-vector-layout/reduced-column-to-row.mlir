// The results of a reduction are blended first, and then moved by one gather.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 3 all_reduce, 3 create_mask, 1 dynamic_gather, 1 iota, 3 load, 2 select, 1 store
// RUN: %check-values

func.func @main(%in0: memref<24x128xi32, #tpu.memory_space<vmem>>, %out: memref<24xi32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %x0 = vector.load %in0[%c0, %c0] : memref<24x128xi32, #tpu.memory_space<vmem>>, vector<24x128xi32>
  %zero = arith.constant dense<0> : vector<24xi32>
  %y = vector.multi_reduction <add>, %x0, %zero [1] : vector<24x128xi32> to vector<24xi32>
  vector.store %y, %out[%c0] : memref<24xi32, #tpu.memory_space<vmem>>, vector<24xi32>
  return
}
