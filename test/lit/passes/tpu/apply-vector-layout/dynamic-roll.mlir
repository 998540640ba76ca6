// A roll by a run-time amount.
// RUN: mosaic-opt %s --tpu-compile | \
// RUN:   %count-ops at-most 4 broadcast, 4 cmpi, 8 dynamic_rotate, 1 iota, 8 load, 32 select, 8 store
// RUN: %check-values

func.func @main(%numbers: memref<1xi32, #tpu.memory_space<smem>>, %in: memref<64x128xf32, #tpu.memory_space<vmem>>, %out: memref<64x128xf32, #tpu.memory_space<vmem>>) {
  %c0 = arith.constant 0 : index
  %word = memref.load %numbers[%c0] : memref<1xi32, #tpu.memory_space<smem>>
  %mask = arith.constant 255 : i32
  %n = arith.andi %word, %mask : i32
  %x = vector.load %in[%c0, %c0] : memref<64x128xf32, #tpu.memory_space<vmem>>, vector<64x128xf32>
  %y = tpu.dynamic_rotate %x by %n dim 0 : vector<64x128xf32>, i32 -> vector<64x128xf32>
  vector.store %y, %out[%c0, %c0] : memref<64x128xf32, #tpu.memory_space<vmem>>, vector<64x128xf32>
  return
}
