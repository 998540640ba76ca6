#include "dialects/tpu/Verification.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/MatmulOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/MatmulOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addMatmulOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/MatmulOps.cpp.inc"
      >();
}

using Dims = ArrayRef<int64_t>;

/// The lists give each dimension of `type` exactly one role.
static LogicalResult verifyRoles(Operation *op, VectorType type,
                                 ArrayRef<Dims> lists) {
  SmallVector<int64_t> dims;
  for (Dims list : lists)
    llvm::append_range(dims, list);
  return failure(failed(verifyDims<int64_t>(op, dims, type.getRank())) ||
                 failed(verifyCount(op, "role", dims.size(), "dimension",
                                    type.getRank())));
}

static LogicalResult verifyPaired(MatmulOp op, StringRef role, Dims lhs,
                                  Dims rhs) {
  if (lhs.size() != rhs.size())
    return op.emitOpError() << "needs as many " << role
                            << " dimensions on the left as on the right";
  for (auto [left, right] : llvm::zip(lhs, rhs)) {
    int64_t a = op.getLhs().getType().getDimSize(left);
    int64_t b = op.getRhs().getType().getDimSize(right);
    if (a != b)
      return op.emitOpError()
             << role << " dimensions differ in size: " << a << " and " << b;
  }
  return success();
}

LogicalResult MatmulOp::verify() {
  if (bitwidth(getType()) != 32)
    return emitOpError() << "accumulates in 32 bits, not in "
                         << getType().getElementType();
  if (getTransposeLhs())
    return emitOpError("transpose_lhs must be false; use dimension_numbers");
  DotDimensionNumbersAttr dims = getDimensionNumbersAttr();
  if (!dims)
    return success();

  if (failed(verifyRoles(
          *this, getLhs().getType(),
          {dims.getLhsContracting(), dims.getLhsFree(), dims.getLhsBatch()})) ||
      failed(verifyRoles(
          *this, getRhs().getType(),
          {dims.getRhsContracting(), dims.getRhsFree(), dims.getRhsBatch()})) ||
      failed(verifyPaired(*this, "contracting", dims.getLhsContracting(),
                          dims.getRhsContracting())) ||
      failed(
          verifyPaired(*this, "batch", dims.getLhsBatch(), dims.getRhsBatch())))
    return failure();
  if (dims.getLhsContracting().empty())
    return emitOpError("needs a contracting dimension");
  if (!llvm::is_sorted(dims.getLhsFree()) ||
      !llvm::is_sorted(dims.getRhsFree()))
    return emitOpError("must list its free dimensions in ascending order");

  SmallVector<int64_t> order;
  for (int64_t dim :
       llvm::concat<const int64_t>(dims.getLhsBatch(), dims.getLhsFree()))
    order.append({0, dim});
  for (int64_t dim : dims.getRhsFree())
    order.append({1, dim});
  if (dims.getOutputOrder() != Dims(order))
    return emitOpError() << "the output order must be batch, left, right: ["
                         << order << "]";
  return success();
}

namespace {

/// `matmul(a, b, 0) + c` becomes `matmul(a, b, c)`. The mirrored sum stays,
/// because folding it would change the rounding that kernels rely on.
template <typename AddOp> struct AccumulateInMatmul : OpRewritePattern<AddOp> {
  using OpRewritePattern<AddOp>::OpRewritePattern;

  LogicalResult matchAndRewrite(AddOp add,
                                PatternRewriter &rewriter) const override {
    auto matmul = add.getLhs().template getDefiningOp<MatmulOp>();
    if (!matmul || !matmul->hasOneUse())
      return rewriter.notifyMatchFailure(add, "no matmul feeds it alone");
    if (!matchPattern(matmul.getAcc(), m_AnyZeroFloat()) &&
        !matchPattern(matmul.getAcc(), m_Zero()))
      return rewriter.notifyMatchFailure(add, "the accumulator is in use");
    // A copy at the sum's place, where the other addend is defined.
    auto fused = cast<MatmulOp>(rewriter.clone(*matmul));
    rewriter.modifyOpInPlace(
        fused, [&] { fused.getAccMutable().assign(add.getRhs()); });
    rewriter.replaceOp(add, fused);
    return success();
  }
};

} // namespace

void MatmulOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                           MLIRContext *context) {
  patterns.add<AccumulateInMatmul<arith::AddFOp>,
               AccumulateInMatmul<arith::AddIOp>>(context);
}

static LogicalResult verifyWindow(ConvOp op, size_t spatial) {
  StringRef each = "spatial dimension";
  if (failed(verifyCount(op, "window stride", op.getWindowStrides().size(),
                         each, spatial)) ||
      failed(verifyCount(op, "lhs dilation", op.getLhsDilation().size(), each,
                         spatial)) ||
      failed(verifyCount(op, "rhs dilation", op.getRhsDilation().size(), each,
                         spatial)) ||
      failed(verifyCount(op, "reversal flag", op.getWindowReversal().size(),
                         each, spatial)) ||
      failed(verifyCount(op, "padding", op.getPadding().size(),
                         "end of a spatial dimension", 2 * spatial)))
    return failure();
  int64_t groups[] = {op.getFeatureGroupCountAttr().getInt(),
                      op.getBatchGroupCountAttr().getInt()};
  for (Dims list : {op.getWindowStrides(), op.getLhsDilation(),
                    op.getRhsDilation(), Dims(groups)})
    if (llvm::any_of(list, [](int64_t value) { return value < 1; }))
      return op.emitOpError(
          "strides, dilations and group counts must be positive");
  if (groups[0] > 1 && groups[1] > 1)
    return op.emitOpError("cannot group both features and batches");
  return success();
}

LogicalResult ConvOp::verify() {
  ConvDimensionNumbersAttr dims = getDimensionNumbers();
  VectorType lhs = getLhs().getType(), rhs = getRhs().getType();
  size_t spatial = dims.getInputSpatial().size();
  if (dims.getKernelSpatial().size() != spatial ||
      dims.getOutputSpatial().size() != spatial)
    return emitOpError("needs equally many spatial dimensions in the input, "
                       "the kernel and the output");
  if (failed(verifyRoles(*this, lhs,
                         {{dims.getInputBatch(), dims.getInputFeature()},
                          dims.getInputSpatial()})) ||
      failed(verifyRoles(*this, rhs,
                         {{dims.getKernelInput(), dims.getKernelOutput()},
                          dims.getKernelSpatial()})) ||
      failed(verifyRoles(*this, getType(),
                         {{dims.getOutputBatch(), dims.getOutputFeature()},
                          dims.getOutputSpatial()})) ||
      failed(verifyWindow(*this, spatial)))
    return failure();

  int64_t featureGroups = getFeatureGroupCount();
  int64_t batchGroups = getBatchGroupCount();
  int64_t features = lhs.getDimSize(dims.getInputFeature());
  int64_t batch = lhs.getDimSize(dims.getInputBatch());
  int64_t filters = rhs.getDimSize(dims.getKernelOutput());
  if (features % featureGroups || batch % batchGroups ||
      filters % (featureGroups * batchGroups))
    return emitOpError("the group counts must divide the features or the "
                       "batch, and the kernel's output features");
  if (rhs.getDimSize(dims.getKernelInput()) != features / featureGroups)
    return emitOpError() << "the kernel must have " << features / featureGroups
                         << " input features";

  SmallVector<int64_t> shape(spatial + 2);
  shape[dims.getOutputBatch()] = batch / batchGroups;
  shape[dims.getOutputFeature()] = filters;
  for (size_t i = 0; i < spatial; ++i) {
    int64_t input =
        (lhs.getDimSize(dims.getInputSpatial()[i]) - 1) * getLhsDilation()[i] +
        1 + getPadding()[2 * i] + getPadding()[2 * i + 1];
    int64_t window =
        (rhs.getDimSize(dims.getKernelSpatial()[i]) - 1) * getRhsDilation()[i] +
        1;
    if (input < window)
      return emitOpError() << "a window of " << window
                           << " does not fit in an input of " << input;
    shape[dims.getOutputSpatial()[i]] =
        (input - window) / getWindowStrides()[i] + 1;
  }
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

} // namespace mosaic::tpu
