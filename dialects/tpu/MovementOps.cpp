#include "dialects/tpu/Verification.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/MovementOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/MovementOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addMovementOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/MovementOps.cpp.inc"
      >();
}

LogicalResult IotaOp::verify() {
  return verifyDims(*this, getDimensions().value_or(ArrayRef<int32_t>()),
                    getType().getRank());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  if (auto constant =
          dyn_cast_if_present<DenseElementsAttr>(adaptor.getSource()))
    return constant.reshape(getType());
  auto earlier = getSource().getDefiningOp<ReshapeOp>();
  if (!earlier)
    return {};
  getSourceMutable().assign(earlier.getSource());
  return getResult();
}

LogicalResult TransposeOp::verify() {
  VectorType source = getVector().getType();
  if (failed(verifyCount(*this, "permutation entry", getPermutation().size(),
                         "dimension", source.getRank())) ||
      failed(verifyDims(*this, getPermutation(), source.getRank())))
    return failure();
  auto permuted = llvm::map_to_vector(
      getPermutation(), [&](int64_t dim) { return source.getDimSize(dim); });
  return verifyShape(*this, "the result", getType().getShape(), permuted);
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return llvm::is_sorted(getPermutation()) ? getVector() : Value();
}

LogicalResult ConcatenateOp::verify() {
  if (getSources().size() < 2)
    return emitOpError("needs at least two operands");
  auto first = cast<VectorType>(getSources().front().getType());
  if (failed(verifyDim(*this, getDimensionAttr(), first.getRank())))
    return failure();
  unsigned dim = getDimension();
  SmallVector<int64_t> shape(first.getShape());
  int64_t total = 0;
  for (Type type : getSources().getTypes()) {
    auto source = cast<VectorType>(type);
    if (source.getRank() == first.getRank())
      shape[dim] = source.getDimSize(dim);
    if (source != VectorType::get(shape, first.getElementType()))
      return emitOpError() << "operands may differ only in dimension " << dim
                           << ", unlike " << first << " and " << source;
    total += shape[dim];
  }
  shape[dim] = total;
  if (getType() != VectorType::get(shape, first.getElementType()))
    return emitOpError() << "the result must be "
                         << VectorType::get(shape, first.getElementType());
  return success();
}

LogicalResult RepeatOp::verify() {
  SmallVector<int64_t> shape(getSource().getType().getShape());
  if (failed(verifyDim(*this, getDimensionAttr(), shape.size())))
    return failure();
  shape[getDimension()] *= getTimes();
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

template <typename Op> static LogicalResult verifyRotate(Op op) {
  int64_t rank = op.getType().getRank();
  if (failed(verifyDim(op, op.getDimensionAttr(), rank)))
    return failure();
  if (op.getStride().has_value() != op.getStrideDimension().has_value())
    return op.emitOpError("needs both a stride and its dimension, or neither");
  if (!op.getStride())
    return success();
  if (*op.getStride() < 0)
    return op.emitOpError("the stride must not be negative");
  return verifyDim(op, op.getStrideDimensionAttr(), rank);
}

LogicalResult DynamicRotateOp::verify() { return verifyRotate(*this); }

LogicalResult RotateOp::verify() { return verifyRotate(*this); }

LogicalResult DynamicGatherOp::verify() {
  SmallVector<int64_t> shape(getSource().getType().getShape());
  if (failed(verifyDims(*this, getDimensions(), shape.size())))
    return failure();
  for (int32_t dim : getDimensions())
    shape[dim] = getType().getDimSize(dim);
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

LogicalResult DynamicGatherOp::canonicalize(DynamicGatherOp op,
                                            PatternRewriter &rewriter) {
  for (int32_t dim : op.getDimensions())
    if (op.getSource().getType().getDimSize(dim) != 1)
      return rewriter.notifyMatchFailure(op, "there is something to pick");
  rewriter.replaceOpWithNewOp<vector::BroadcastOp>(op, op.getType(),
                                                   op.getSource());
  return success();
}

LogicalResult BitcastOp::verify() {
  SmallVector<int64_t> shape(getInput().getType().getShape());
  int64_t from = bitwidth(getInput().getType()), to = bitwidth(getType());
  if (!from || !to)
    return emitOpError("needs integer or float elements");
  if (from != to) {
    if (shape.size() < 2)
      return emitOpError("needs rank 2 or more to change the element width");
    int64_t &rows = shape[shape.size() - 2];
    if (rows * from % to)
      return emitOpError() << rows << " rows of " << from
                           << " bits do not make whole rows of " << to;
    rows = rows * from / to;
  }
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

} // namespace mosaic::tpu
