// Arithmetic in a type that the chip lacks goes through 32 bits. Generation 6 adds in bf16.
// RUN: mosaic-opt %s --tpu-canonicalize-mosaic=hardware-generation=5 | FileCheck %s --check-prefix=GEN5
// RUN: mosaic-opt %s --tpu-canonicalize-mosaic=hardware-generation=6 | FileCheck %s --check-prefix=GEN6

// GEN5: extf
// GEN5: %[[SUM:.*]] = arith.addf {{.*}} : vector<16x128xf32>
// GEN5: truncf %[[SUM]]
// GEN6-NOT: extf
// GEN6: arith.addf {{.*}} : vector<16x128xbf16>
func.func @subject(%a: vector<16x128xbf16>, %b: vector<16x128xbf16>) -> vector<16x128xbf16> {
  %sum = arith.addf %a, %b : vector<16x128xbf16>
  return %sum : vector<16x128xbf16>
}
