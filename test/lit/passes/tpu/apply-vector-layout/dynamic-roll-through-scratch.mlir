// A roll of many vregs by a run-time amount picks them by selects, if scratch is too small.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 6 broadcast, 6 cmpi, 32 dynamic_rotate, 1 iota, 32 load, 192 select, 32 store
// RUN: %check-values

// With room for every vreg in scratch, the shift of whole vregs goes through it.
// RUN: mosaic-opt %s --tpu-infer-memref-layout=hardware-generation=5 --canonicalize %layouts \
// RUN:   --tpu-apply-vector-layout='hardware-generation=5 max-sublanes-in-scratch=256' --canonicalize --cse -o %t
// RUN: %count-ops at-most 1 broadcast, 1 cmpi, 32 dynamic_rotate, 1 iota, 64 load, 32 select, 64 store < %t
// RUN: mosaic-run %t --args %t.in.npz --expect %t.out.npz

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<256x128xf32, #tpu.memory_space<vmem>>, %out: memref<256x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %mask = arith.constant 255 : i32
  %n = arith.andi %word, %mask : i32
  %x = vector.load %in[%c0, %c0] : memref<256x128xf32, #tpu.memory_space<vmem>>, vector<256x128xf32>
  %y = tpu.dynamic_rotate %x by %n dim 0 : vector<256x128xf32>, i32 -> vector<256x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<256x128xf32, #tpu.memory_space<vmem>>, vector<256x128xf32>
  return
}
