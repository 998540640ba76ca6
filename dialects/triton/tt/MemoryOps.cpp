#include "dialects/triton/tt/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/triton/tt/MemoryOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/triton/tt/MemoryOps.cpp.inc"

namespace mosaic::tt {

void TTDialect::addMemoryOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/triton/tt/MemoryOps.cpp.inc"
      >();
}

void LoadOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Read::get(), &getPtrMutable());
  if (getIsVolatile()) // It may then be neither merged nor dropped.
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult MakeTensorDescriptorOp::verify() {
  int64_t rank = getType().getBlock().getRank();
  if (int64_t(getShape().size()) != rank ||
      int64_t(getStrides().size()) != rank)
    return emitOpError("needs a size and a stride for each of ")
           << rank << " dimensions";
  return success();
}

LogicalResult DescriptorLoadOp::verify() {
  return verifyBlock(*this, getDesc().getType(), getIndices().size(),
                     getType());
}

LogicalResult DescriptorStoreOp::verify() {
  return verifyBlock(*this, getDesc().getType(), getIndices().size(),
                     getSrc().getType());
}

LogicalResult DescriptorReduceOp::verify() {
  return verifyBlock(*this, getDesc().getType(), getIndices().size(),
                     getSrc().getType());
}

} // namespace mosaic::tt
