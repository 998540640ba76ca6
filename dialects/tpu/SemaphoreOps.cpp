#include "dialects/tpu/Verification.h"

#define GET_OP_CLASSES
#include "dialects/tpu/SemaphoreOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/SemaphoreOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addSemaphoreOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/SemaphoreOps.cpp.inc"
      >();
}

LogicalResult SemaphoreSignalOp::verify() {
  if (int64_t rank = getSemaphore().getType().getRank())
    return emitOpError() << "needs a semaphore of rank 0, not " << rank
                         << "; slice and squeeze it first";
  CoreType from = issuer(*this);
  std::optional<CoreType> named = getCoreType(), owned = owner(getSemaphore());
  if (named && owned && named != owned)
    return emitOpError() << "has core_type " << stringifyEnum(*named)
                         << ", but its semaphore belongs to "
                         << stringifyEnum(*owned);
  CoreType to = named.value_or(owned.value_or(from));

  if (getSubcoreId() && to != CoreType::sc_vector_subcore)
    return emitOpError() << "has a subcore_id, but its target is "
                         << stringifyEnum(to) << ", not sc_vector_subcore";
  if (to == from)
    return success();
  auto needs = [&](StringRef ids) {
    return emitOpError() << "needs " << ids << " to signal "
                         << stringifyEnum(to) << " from "
                         << stringifyEnum(from);
  };
  if (named && to == CoreType::sc_vector_subcore)
    return getSubcoreId() ? success() : needs("a subcore_id");
  return getDeviceId() || getCoreId() ? success()
                                      : needs("a device_id or a core_id");
}

static LogicalResult verifySparseCoreId(Operation *op) {
  if (statedIssuer(op).value_or(CoreType::tc) == CoreType::tc)
    return op->emitOpError(
        "needs an enclosing op whose tpu.core_type is a SparseCore subcore");
  for (Operation *parent = op; (parent = parent->getParentOp());)
    if (parent->hasAttr("dimension_semantics"))
      return op->emitOpError("cannot be in a function with "
                             "dimension_semantics; use the grid index");
  return success();
}

LogicalResult CoreIdOp::verify() { return verifySparseCoreId(*this); }

LogicalResult SubcoreIdOp::verify() { return verifySparseCoreId(*this); }

} // namespace mosaic::tpu
