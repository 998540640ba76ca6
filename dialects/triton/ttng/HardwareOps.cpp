#include "dialects/triton/ttng/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/triton/ttng/HardwareOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/triton/ttng/HardwareOps.cpp.inc"

namespace mosaic::ttng {

void TTNGDialect::addHardwareOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/triton/ttng/HardwareOps.cpp.inc"
      >();
}

static RankedTensorType tensorOf(Value value) {
  auto buffer = dyn_cast<ttg::MemDescType>(value.getType());
  return buffer ? buffer.getView() : cast<RankedTensorType>(value.getType());
}

LogicalResult WarpGroupDotOp::verify() {
  return tt::verifyProduct(*this, tensorOf(getA()), tensorOf(getB()),
                           getType());
}

LogicalResult TensormapCreateOp::verify() {
  size_t rank = getBoxDim().size();
  if (getGlobalDim().size() != rank || getElementStride().size() != rank ||
      getGlobalStride().size() + 1 != rank)
    return emitOpError("needs a box, size and step for each dimension, and a "
                       "stride for all but one");
  return success();
}

LogicalResult AsyncTMACopyGlobalToLocalOp::verify() {
  if (!getDst().getType().getIsMutable())
    return emitOpError("writes to a buffer that is not `mutable`");
  return tt::verifyBlock(*this, getDesc().getType(), getCoord().size(),
                         tensorOf(getDst()));
}

LogicalResult AsyncTMACopyLocalToGlobalOp::verify() {
  return tt::verifyBlock(*this, getDesc().getType(), getCoord().size(),
                         tensorOf(getSrc()));
}

LogicalResult AsyncTMAReduceOp::verify() {
  return tt::verifyBlock(*this, getDesc().getType(), getCoord().size(),
                         tensorOf(getSrc()));
}

} // namespace mosaic::ttng
