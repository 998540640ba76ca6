// Viewed as consecutive rows, this operand would have gaps after each 25, and could not be reshaped.
// RUN: %check-values

func.func @main(%in: memref<3x1x25x73xf32>, %out: memref<3x25x73xf32>) {
  %c0 = arith.constant 0 : index
  %view = tpu.memref_reshape %in : memref<3x1x25x73xf32> -> memref<3x25x73xf32>
  %x = vector.load %view[%c0, %c0, %c0] : memref<3x25x73xf32>, vector<3x25x73xf32>
  vector.store %x, %out[%c0, %c0, %c0] : memref<3x25x73xf32>, vector<3x25x73xf32>
  return
}
