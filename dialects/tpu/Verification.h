// Questions and rules that several families of ops share.

#ifndef MOSAIC_DIALECTS_TPU_VERIFICATION_H
#define MOSAIC_DIALECTS_TPU_VERIFICATION_H

#include "dialects/tpu/Dialect.h"

namespace mosaic::tpu {

/// The width of a type's elements in a vreg or in memory; 0 if they are no
/// numbers.
unsigned bitwidth(Type type);

/// The core type that an enclosing op states, if one does.
std::optional<CoreType> statedIssuer(Operation *op);
inline CoreType issuer(Operation *op) {
  return statedIssuer(op).value_or(CoreType::tc);
}

std::optional<MemorySpace> memorySpace(Value memref);
/// The core type in a memref's memory space. `memref` may be null.
std::optional<CoreType> owner(Value memref);

/// Every dimension is below `rank`, and none repeats.
template <typename Int>
LogicalResult verifyDims(Operation *op, ArrayRef<Int> dims, int64_t rank) {
  for (auto [i, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= rank)
      return op->emitOpError()
             << "dimension " << dim << " is out of range for rank " << rank;
    if (llvm::is_contained(dims.take_front(i), dim))
      return op->emitOpError() << "lists dimension " << dim << " twice";
  }
  return success();
}

/// For attributes whose getters are unsigned.
inline LogicalResult verifyDim(Operation *op, IntegerAttr dim, int64_t rank) {
  return verifyDims<int64_t>(op, dim.getValue().getSExtValue(), rank);
}

LogicalResult verifyShape(Operation *op, StringRef what,
                          ArrayRef<int64_t> actual, ArrayRef<int64_t> expected);

/// `actual` things were given, where each of `expected` others needs one.
LogicalResult verifyCount(Operation *op, StringRef things, size_t actual,
                          StringRef forEach, size_t expected);

LogicalResult verifyIssuedByVectorSubcore(Operation *op);

} // namespace mosaic::tpu

#endif // MOSAIC_DIALECTS_TPU_VERIFICATION_H
