// Canonicalization of views. It moves static sizes and tilings into their
// types, and the ops that hide them further down.

#include "dialects/tpu/Tiling.h"
#include "dialects/tpu/Verification.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/ViewOps.h.inc"

namespace mosaic::tpu {

static LogicalResult staticSliceSizes(MemRefSliceOp op,
                                      PatternRewriter &rewriter) {
  SmallVector<int64_t> shape(op.getType().getShape());
  SmallVector<Value> unknown;
  auto sizes = op.getDynamicSizes().begin();
  for (int64_t &size : shape) {
    if (ShapedType::isStatic(size))
      continue;
    Value given = *sizes++;
    APInt constant;
    if (matchPattern(given, m_ConstantInt(&constant)) &&
        constant.isStrictlyPositive())
      size = constant.getSExtValue();
    else
      unknown.push_back(given);
  }
  if (unknown.size() == op.getDynamicSizes().size())
    return rewriter.notifyMatchFailure(op, "no size is a positive constant");
  MemRefType type = MemRefType::Builder(op.getType()).setShape(shape);
  Value slice = MemRefSliceOp::create(rewriter, op.getLoc(), type,
                                      op.getMemRef(), op.getBaseIdx(), unknown);
  rewriter.replaceOpWithNewOp<memref::CastOp>(op, op.getType(), slice);
  return success();
}

static LogicalResult squeezeBeforeCast(MemRefSqueezeOp op,
                                       PatternRewriter &rewriter) {
  auto cast = op.getInput().getDefiningOp<memref::CastOp>();
  auto source =
      cast ? dyn_cast<MemRefType>(cast.getSource().getType()) : MemRefType();
  if (!source || source.getLayout() != op.getInput().getType().getLayout())
    return rewriter.notifyMatchFailure(op, "no cast of sizes feeds it");

  auto dims = squeezedDims(op.getInput().getType().getShape(),
                           op.getType().getShape(), silently(op.getContext()));
  SmallVector<int64_t> shape;
  for (auto [dim, size] : llvm::enumerate(source.getShape()))
    if (!llvm::is_contained(*dims, dim))
      shape.push_back(size);
  FailureOr<MemRefType> type =
      squeezedType(source, shape, silently(op.getContext()));
  if (failed(type) || type->getLayout() != op.getType().getLayout())
    return rewriter.notifyMatchFailure(op, "other dimensions would go");
  Value squeezed =
      MemRefSqueezeOp::create(rewriter, op.getLoc(), *type, cast.getSource());
  rewriter.replaceOpWithNewOp<memref::CastOp>(op, op.getType(), squeezed);
  return success();
}

/// The dimension that `op` asks for, if that is a known and dynamic one.
static std::optional<int64_t> dynamicDim(memref::DimOp op) {
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  std::optional<int64_t> dim = op.getConstantIndex();
  if (type && dim && 0 <= *dim && *dim < type.getRank() &&
      type.isDynamicDim(*dim))
    return dim;
  return std::nullopt;
}

static LogicalResult dimOfSlice(memref::DimOp op, PatternRewriter &rewriter) {
  auto slice = op.getSource().getDefiningOp<MemRefSliceOp>();
  std::optional<int64_t> dim = dynamicDim(op);
  if (!slice || !dim)
    return rewriter.notifyMatchFailure(op, "no dynamic size of a slice");
  rewriter.replaceOpWithNewOp<arith::IndexCastOp>(
      op, op.getType(),
      slice.getDynamicSizes()[slice.getType().getDynamicDimIndex(*dim)]);
  return success();
}

static LogicalResult dimOfSqueeze(memref::DimOp op, PatternRewriter &rewriter) {
  auto squeeze = op.getSource().getDefiningOp<MemRefSqueezeOp>();
  std::optional<int64_t> dim = dynamicDim(op);
  if (!squeeze || !dim)
    return rewriter.notifyMatchFailure(op, "no dynamic size of a squeeze");
  auto dropped =
      squeezedDims(squeeze.getInput().getType().getShape(),
                   squeeze.getType().getShape(), silently(op.getContext()));
  for (int64_t before : llvm::reverse(*dropped))
    *dim += before <= *dim;
  rewriter.replaceOpWithNewOp<memref::DimOp>(op, squeeze.getInput(), *dim);
  return success();
}

static FailureOr<MemRefType> viewOf(MemRefType tiled, MemRefSliceOp op) {
  return MemRefType(
      MemRefType::Builder(op.getType()).setLayout(tiled.getLayout()));
}
static FailureOr<MemRefType> viewOf(MemRefType tiled, MemRefSqueezeOp op) {
  return squeezedType(tiled, op.getType().getShape(),
                      silently(op.getContext()));
}
static FailureOr<MemRefType> viewOf(MemRefType tiled, MemRefReshapeOp op) {
  return reshapedType(tiled, op.getType().getShape(),
                      silently(op.getContext()));
}
static FailureOr<MemRefType> viewOf(MemRefType tiled, MemRefBitcastOp op) {
  return bitcastType(tiled, op.getType().getElementType(),
                     silently(op.getContext()));
}

template <typename Op>
static LogicalResult viewBeforeErase(Op op, PatternRewriter &rewriter) {
  auto erase = op->getOperand(0).template getDefiningOp<EraseLayoutOp>();
  if (!erase || !op.getType().getLayout().isIdentity())
    return rewriter.notifyMatchFailure(op, "no layout is hidden from it");
  MemRefType tiled = erase.getOperand().getType();
  auto layout = dyn_cast<TiledLayoutAttr>(tiled.getLayout());
  if (!layout || (!layout.getTiles().empty() &&
                  layout.getTiles().front().size() > tiled.getRank()))
    return rewriter.notifyMatchFailure(op, "the hidden layout is no tiling");
  FailureOr<MemRefType> type = viewOf(tiled, op);
  if (failed(type))
    return rewriter.notifyMatchFailure(op, "the tiling has no such view");

  Operation *view = rewriter.clone(*op);
  rewriter.modifyOpInPlace(view, [&] {
    view->setOperand(0, erase.getOperand());
    view->getResult(0).setType(*type);
  });
  rewriter.replaceOpWithNewOp<EraseLayoutOp>(op, op.getType(),
                                             view->getResult(0));
  return success();
}

void populateViewPatterns(RewritePatternSet &patterns) {
  patterns.add(staticSliceSizes)
      .add(squeezeBeforeCast)
      .add(dimOfSlice)
      .add(dimOfSqueeze)
      .add(viewBeforeErase<MemRefSliceOp>)
      .add(viewBeforeErase<MemRefSqueezeOp>)
      .add(viewBeforeErase<MemRefReshapeOp>)
      .add(viewBeforeErase<MemRefBitcastOp>);
}

} // namespace mosaic::tpu
