#include "dialects/gpu/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/gpu/CopyOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/gpu/CopyOps.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::addCopyOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/gpu/CopyOps.cpp.inc"
      >();
}

/// Checks a slice of global memory. `shared` is the other side, if there is
/// one.
template <typename Op>
static LogicalResult verifySlice(Op op, MemRefType global, MemRefType shared) {
  ArrayRef<int64_t> lengths = op.getSliceLengths();
  size_t rank = global.getRank();
  if (op.getIndices().size() != rank || lengths.size() != rank)
    return op.emitOpError() << "needs an index and a slice length for each of "
                            << rank << " dimensions";
  if (llvm::any_of(lengths, [](int64_t length) { return length < -1; }))
    return op.emitOpError("needs slice lengths of -1 or more");
  int64_t kept = rank - llvm::count(lengths, -1);
  if (shared && shared.getRank() != kept)
    return op.emitOpError() << "has a slice of rank " << kept
                            << ", but a buffer of rank " << shared.getRank();
  bool gathers = false;
  for (auto [index, length] : llvm::zip(op.getIndices().getTypes(), lengths)) {
    auto rows = dyn_cast<VectorType>(index);
    if (rows && std::exchange(gathers, true))
      return op.emitOpError("can have only one index that is a vector");
    if (rows && rows.getDimSize(0) != length)
      return op.emitOpError() << "has " << rows.getDimSize(0)
                              << " indices for a slice of length " << length;
  }
  return success();
}

template <typename Op> static LogicalResult verifyAxes(Op op) {
  ArrayAttr axes = op.getCollective();
  for (Attribute axis : axes)
    if (llvm::count(axes, axis) > 1)
      return op.emitOpError("names a collective axis twice");
  return success();
}

LogicalResult AsyncLoadOp::verify() {
  if (failed(verifyAxes(*this)))
    return failure();
  return verifySlice(*this, getSource().getType(), getDestination().getType());
}

LogicalResult AsyncStoreOp::verify() {
  if (getGmemPeerId() && getIsGlobalBroadcast())
    return emitOpError("cannot have both a peer and a broadcast");
  return verifySlice(*this, getDestination().getType(), getSource().getType());
}

LogicalResult AsyncPrefetchOp::verify() {
  if (failed(verifyAxes(*this)))
    return failure();
  return verifySlice(*this, getSource().getType(), nullptr);
}

LogicalResult AsyncLoadIm2colOp::verify() {
  size_t rank = getSource().getType().getRank();
  if (rank < 3 || rank > 5)
    return emitOpError() << "needs a source of rank 3 to 5, not " << rank;
  if (getIndices().size() != rank)
    return emitOpError() << "needs an index for each of " << rank
                         << " dimensions";
  for (size_t count :
       {getFilterOffsets().size(), getWindowLowerBounds().size(),
        getWindowUpperBounds().size(), getWindowStrides().size()})
    if (count != rank - 2)
      return emitOpError() << "needs an offset, two bounds and a stride for "
                           << "each of " << rank - 2 << " spatial dimensions";
  for (int64_t stride : getWindowStrides())
    if (stride < 1 || stride > 8)
      return emitOpError() << "needs strides of 1 to 8, not " << stride;
  return success();
}

template <typename Op> static LogicalResult verifyAnswer(Op op) {
  if (op.getCancellationResult().getType().getDimSize(0) != 16)
    return op.emitOpError("needs 16 bytes for the answer");
  return success();
}

LogicalResult TryClusterCancelOp::verify() { return verifyAnswer(*this); }

LogicalResult QueryClusterCancelOp::verify() { return verifyAnswer(*this); }

} // namespace mosaic::mgpu
