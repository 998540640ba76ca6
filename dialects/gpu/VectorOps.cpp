#include "dialects/gpu/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/gpu/VectorOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/gpu/VectorOps.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::addVectorOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/gpu/VectorOps.cpp.inc"
      >();
}

static LogicalResult verifyDimension(Operation *op, uint64_t dimension) {
  uint64_t rank = cast<VectorType>(op->getResult(0).getType()).getRank();
  if (dimension < rank)
    return success();
  return op->emitOpError() << "names a dimension outside the rank of " << rank;
}

LogicalResult VectorStoreOp::verify() {
  if (getMultimem() && !isGlobal(getDestination().getType()))
    return emitOpError("can be `multimem` only to global memory");
  return success();
}

LogicalResult BroadcastInDimOp::verify() {
  ArrayRef<int64_t> from = getOperand().getType().getShape();
  if (getBroadcastDimensions().size() != from.size())
    return emitOpError() << "needs a dimension for each of the operand's "
                         << from.size();
  int64_t previous = -1;
  for (auto [dim, size] : llvm::zip(getBroadcastDimensions(), from)) {
    if (failed(verifyDimension(*this, dim)))
      return failure();
    if (dim <= std::exchange(previous, dim))
      return emitOpError("needs increasing dimensions");
    if (size != 1 && size != getType().getDimSize(dim))
      return emitOpError() << "cannot broadcast a size of " << size << " to "
                           << getType().getDimSize(dim);
  }
  return success();
}

LogicalResult BroadcastedIotaOp::verify() {
  return verifyDimension(*this, getDimension());
}

LogicalResult CumulativeReductionOp::verify() {
  return verifyDimension(*this, getDimension());
}

LogicalResult VectorConcatOp::verify() {
  if (failed(verifyDimension(*this, getDimension())))
    return failure();
  unsigned dim = getDimension();
  int64_t total = 0;
  for (Type type : getParts().getTypes()) {
    auto part = cast<VectorType>(type);
    if (part.getRank() != getType().getRank() ||
        VectorType(VectorType::Builder(part).setDim(
            dim, getType().getDimSize(dim))) != getType())
      return emitOpError() << "has a part " << part
                           << " that differs from the result in another "
                              "dimension";
    total += part.getDimSize(dim);
  }
  if (total != getType().getDimSize(dim))
    return emitOpError() << "has parts that add up to " << total << ", not "
                         << getType().getDimSize(dim);
  return success();
}

LogicalResult OptimizationBarrierOp::verify() {
  if (!llvm::equal(getOperandTypes(), getResultTypes()))
    return emitOpError("must give the types that it takes");
  return success();
}

} // namespace mosaic::mgpu
