#include "dialects/gpu/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/gpu/RegionOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/gpu/RegionOps.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::addRegionOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/gpu/RegionOps.cpp.inc"
      >();
}

static LogicalResult verifyReturn(Operation *op) {
  if (!llvm::equal(op->getOperandTypes(), op->getParentOp()->getResultTypes()))
    return op->emitOpError("must return the types that its parent gives");
  return success();
}

LogicalResult ReturnOp::verify() { return verifyReturn(*this); }

LogicalResult AllocaScopeReturnOp::verify() { return verifyReturn(*this); }

LogicalResult AllocaScopeOp::verify() {
  if (llvm::any_of(getResultTypes(), llvm::IsaPred<MemRefType>))
    return emitOpError("cannot give a memref, since its memory is freed");
  return success();
}

LogicalResult RunScopedOp::verify() {
  if (getBufferAttrs().size() != getRegion().getNumArguments())
    return emitOpError("needs an argument for each of its buffers");
  return success();
}

static LogicalResult verifyArguments(Operation *op) {
  if (!llvm::equal(op->getOperandTypes(), op->getRegion(0).getArgumentTypes()))
    return op->emitOpError("needs an argument for each operand, of its type");
  return success();
}

LogicalResult WarpMapOp::verify() { return verifyArguments(*this); }

LogicalResult CustomPrimitiveOp::verify() {
  auto countVectors = [](TypeRange types) -> size_t {
    return llvm::count_if(types, llvm::IsaPred<VectorType>);
  };
  if (getInLayouts().size() != countVectors(getOperandTypes()) ||
      getOutLayouts().size() != countVectors(getResultTypes()))
    return emitOpError("needs a layout for each vector that it takes or gives");
  size_t buffers = llvm::count_if(getOperandTypes(), isShared);
  if (getInTransforms().size() != buffers)
    return emitOpError("needs transforms for each buffer in shared memory");
  return verifyArguments(*this);
}

} // namespace mosaic::mgpu
