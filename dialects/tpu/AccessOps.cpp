#include "dialects/tpu/Verification.h"

#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/AccessOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/AccessOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addAccessOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/AccessOps.cpp.inc"
      >();
}

static LogicalResult verifyIndexCount(Operation *op, MemRefType memref,
                                      ValueRange indices) {
  return verifyCount(op, "index", indices.size(), "memref dimension",
                     memref.getRank());
}

template <typename Op>
static LogicalResult verifyAccess(Op op, VectorType vector) {
  MemRefType memref = op.getBase().getType();
  if (memref.getMemorySpace() && memorySpace(op.getBase()) != MemorySpace::vmem)
    return op.emitOpError()
           << "can only access vmem, not " << memref.getMemorySpace();
  if (memref.getElementType() != vector.getElementType())
    return op.emitOpError()
           << "accesses a memref of " << memref.getElementType()
           << " with a vector of " << vector.getElementType();
  return verifyIndexCount(op, memref, op.getIndices());
}

static LogicalResult verifyMaskBroadcasts(Operation *op,
                                          TypedValue<VectorType> mask,
                                          VectorType to) {
  if (!mask)
    return success();
  auto fits = [](auto sizes) {
    return std::get<0>(sizes) == 1 || std::get<0>(sizes) == std::get<1>(sizes);
  };
  if (mask.getType().getRank() <= to.getRank() &&
      llvm::all_of(llvm::zip(llvm::reverse(mask.getType().getShape()),
                             llvm::reverse(to.getShape())),
                   fits))
    return success();
  return op->emitOpError() << "cannot broadcast the mask " << mask.getType()
                           << " to the shape of " << to;
}

static LogicalResult verifyMaskShape(Operation *op, TypedValue<VectorType> mask,
                                     VectorType value) {
  return mask ? verifyShape(op, "the mask", mask.getType().getShape(),
                            value.getShape())
              : success();
}

template <typename Op>
static LogicalResult verifyBlockAccess(Op op, VectorType vector) {
  if (!op.getStrides().empty())
    return op.emitOpError("takes no strides; use tpu.strided_load or "
                          "tpu.strided_store");
  if (op.getMask() && bitwidth(vector) != 32)
    return op.emitOpError()
           << "can mask only 32-bit elements, not " << vector.getElementType();
  return verifyAccess(op, vector);
}

LogicalResult VectorLoadOp::verify() {
  return success(succeeded(verifyBlockAccess(*this, getType())) &&
                 succeeded(verifyMaskBroadcasts(*this, getMask(), getType())));
}

LogicalResult VectorStoreOp::verify() {
  VectorType value = getValueToStore().getType();
  return success(succeeded(verifyBlockAccess(*this, value)) &&
                 succeeded(verifyMaskShape(*this, getMask(), value)));
}

template <typename Op>
static LogicalResult verifyStrided(Op op, VectorType vector, int leastStride) {
  MemRefType memref = op.getBase().getType();
  if (failed(verifyIndexCount(op, memref, op.getIndices())) ||
      failed(verifyCount(op, "stride", op.getStrides().size(),
                         "memref dimension", memref.getRank())) ||
      failed(verifyCount(op, "vector dimension", vector.getRank(),
                         "memref dimension", memref.getRank())))
    return failure();
  for (int32_t stride : op.getStrides())
    if (stride < leastStride)
      return op.emitOpError() << "strides must be at least " << leastStride
                              << ", not " << stride;
  return success();
}

LogicalResult StridedLoadOp::verify() {
  return verifyStrided(*this, getType(), 0);
}

LogicalResult StridedStoreOp::verify() {
  return verifyStrided(*this, getValueToStore().getType(), 1);
}

template <typename Op>
static LogicalResult verifyShuffled(Op op, VectorType vreg) {
  int64_t sublanes = vreg.getDimSize(0);
  return failure(
      failed(verifyIndexCount(op, op.getBase().getType(), op.getIndices())) ||
      failed(verifyCount(op, "flag", op.getSublaneMask().size(), "sublane",
                         sublanes)) ||
      failed(verifyCount(op, "offset", op.getSublaneOffsets().size(), "sublane",
                         sublanes)));
}

LogicalResult ShuffledLoadOp::verify() {
  return verifyShuffled(*this, getType());
}

LogicalResult ShuffledStoreOp::verify() {
  VectorType vreg = getValueToStore().getType();
  return failure(failed(verifyShuffled(*this, vreg)) ||
                 failed(verifyCount(*this, "index", getIndices().size(),
                                    "vector dimension", vreg.getRank())));
}

static bool countsUp(ArrayRef<int32_t> offsets) {
  return llvm::equal(offsets, llvm::seq<int32_t>(offsets.size()));
}

LogicalResult ShuffledLoadOp::canonicalize(ShuffledLoadOp op,
                                           PatternRewriter &rewriter) {
  if (!countsUp(op.getSublaneOffsets()))
    return rewriter.notifyMatchFailure(op, "the sublanes are out of order");
  rewriter.replaceOpWithNewOp<LoadOp>(op, op.getType(), op.getBase(),
                                      op.getIndices(), op.getSublaneMask());
  return success();
}

LogicalResult ShuffledStoreOp::canonicalize(ShuffledStoreOp op,
                                            PatternRewriter &rewriter) {
  if (!countsUp(op.getSublaneOffsets()))
    return rewriter.notifyMatchFailure(op, "the sublanes are out of order");
  rewriter.replaceOpWithNewOp<StoreOp>(op, op.getValueToStore(), op.getBase(),
                                       op.getIndices(), op.getSublaneMask(),
                                       /*mask=*/Value());
  return success();
}

template <typename Op>
static LogicalResult verifyIndexed(Op op, VectorType vector) {
  for (Type index : op.getIndices().getTypes())
    if (failed(verifyShape(op, "each index vector",
                           cast<VectorType>(index).getShape(),
                           vector.getShape())))
      return failure();
  return verifyAccess(op, vector);
}

LogicalResult VectorLoadIdxOp::verify() {
  return failure(failed(verifyIndexed(*this, getType())) ||
                 failed(verifyMaskBroadcasts(*this, getMask(), getType())));
}

LogicalResult VectorStoreIdxOp::verify() {
  VectorType value = getValueToStore().getType();
  return failure(failed(verifyIndexed(*this, value)) ||
                 failed(verifyMaskShape(*this, getMask(), value)));
}

template <typename Op>
static LogicalResult verifyCompressed(Op op, VectorType vector,
                                      IntegerAttr dim) {
  if (failed(verifyAccess(op, vector)) ||
      failed(verifyCount(op, "vector dimension", vector.getRank(),
                         "memref dimension", op.getIndices().size())) ||
      failed(verifyDim(op, dim, vector.getRank())))
    return failure();
  for (auto [i, size, limit] :
       llvm::enumerate(vector.getShape(), op.getBase().getType().getShape()))
    if (int64_t(i) != dim.getInt() && ShapedType::isStatic(limit) &&
        size > limit)
      return op.emitOpError() << "dimension " << i << " has size " << size
                              << ", but the memref's has only " << limit;
  return success();
}

LogicalResult VectorCompressStoreOp::verify() {
  return verifyCompressed(*this, getValueToStore().getType(),
                          getCompressDimAttr());
}

LogicalResult VectorExpandLoadOp::verify() {
  return verifyCompressed(*this, getType(), getExpandDimAttr());
}

template <typename Op>
static LogicalResult verifyCompressedVreg(Op op, VectorType vreg) {
  return failure(
      failed(verifyAccess(op, vreg)) ||
      failed(verifyShape(op, "the mask", op.getMask().getType().getShape(),
                         vreg.getShape().take_front())));
}

LogicalResult CompressStoreVregOp::verify() {
  return verifyCompressedVreg(*this, getValueToStore().getType());
}

LogicalResult ExpandLoadVregOp::verify() {
  return verifyCompressedVreg(*this, getType());
}

LogicalResult FetchAndAddSyncOp::verify() {
  CoreType target =
      getCoreType().value_or(owner(getBase()).value_or(issuer(*this)));
  if (target != CoreType::sc_vector_subcore)
    return emitOpError() << "needs the memory of sc_vector_subcore, not of "
                         << stringifyEnum(target);
  return verifyIndexCount(*this, getBase().getType(), getIndices());
}

} // namespace mosaic::tpu
