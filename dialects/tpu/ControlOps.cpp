#include "dialects/tpu/Verification.h"

#define GET_OP_CLASSES
#include "dialects/tpu/ControlOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/ControlOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addControlOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/ControlOps.cpp.inc"
      >();
}

LogicalResult LogOp::verify() {
  CoreType core = issuer(*this);
  if (core == CoreType::tc)
    return success();
  if (getFormatted())
    return emitOpError("cannot be formatted on a SparseCore");
  if (getInputs().size() > 1)
    return emitOpError("prints at most one value on a SparseCore");
  if (core == CoreType::sc_scalar_subcore &&
      llvm::any_of(getInputs().getTypes(), llvm::IsaPred<VectorType>))
    return emitOpError("cannot print a vector on a scalar subcore");
  return success();
}

LogicalResult LogBufferOp::verify() {
  return verifyCount(*this, "shape entry", getShape().size(),
                     "memref dimension", getInput().getType().getRank());
}

} // namespace mosaic::tpu
