#include "dialects/tpu/Tiling.h"
#include "dialects/tpu/Verification.h"

#include "mlir/IR/Matchers.h"

#define GET_OP_CLASSES
#include "dialects/tpu/ViewOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/ViewOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addViewOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/ViewOps.cpp.inc"
      >();
}

static MemRefType sourceType(Operation *op) {
  return cast<MemRefType>(op->getOperand(0).getType());
}

template <typename Op> static LogicalResult verifySameSpace(Op op) {
  if (sourceType(op).getMemorySpace() == op.getType().getMemorySpace())
    return success();
  return op.emitOpError("must keep the memory space of its source");
}

/// The result has the type that `derive` gives.
template <typename Op, typename Derive, typename From>
static LogicalResult verifyDerived(Op op, Derive derive, From from) {
  if (failed(verifySameSpace(op)))
    return failure();
  FailureOr<MemRefType> expected =
      derive(sourceType(op), from, [&] { return op.emitOpError(); });
  if (failed(expected))
    return failure();
  if (*expected != op.getType())
    return op.emitOpError() << "the result must be " << *expected;
  return success();
}

LogicalResult MemRefSliceOp::verify() {
  MemRefType source = getMemRef().getType(), result = getType();
  if (failed(verifyCount(*this, "index", getBaseIdx().size(),
                         "source dimension", source.getRank())) ||
      failed(verifyCount(*this, "result dimension", result.getRank(),
                         "source dimension", source.getRank())) ||
      failed(verifyCount(*this, "size", getDynamicSizes().size(),
                         "'?' of the result", result.getNumDynamicDims())) ||
      failed(verifySameSpace(*this)))
    return failure();
  auto layout = dyn_cast<TiledLayoutAttr>(source.getLayout());
  if (bool(layout) != isa<TiledLayoutAttr>(result.getLayout()))
    return emitOpError("source and result must both be tiled, or neither");
  if (layout && !layout.getTiles().empty() &&
      layout.getTiles().front().size() > source.getRank())
    return emitOpError("a tile has more dimensions than it can cut up");
  if (memorySpace(getMemRef()) == MemorySpace::semaphore_mem &&
      !isa<SemaphoreType, DMASemaphoreType>(source.getElementType()))
    return emitOpError("semaphore_mem holds only semaphores");
  return success();
}

OpFoldResult MemRefSliceOp::fold(FoldAdaptor adaptor) {
  auto isZero = [](Attribute index) {
    return index && matchPattern(index, m_Zero());
  };
  // Equal types with a '?' may still differ in size.
  if (getMemRef().getType() == getType() && getDynamicSizes().empty() &&
      llvm::all_of(adaptor.getBaseIdx(), isZero))
    return getMemRef();
  return {};
}

LogicalResult MemRefSqueezeOp::verify() {
  MemRefType source = getInput().getType();
  if (isa<StridedLayoutAttr>(source.getLayout())) // Only its shape is checked.
    return failure(failed(verifySameSpace(*this)) ||
                   failed(squeezedDims(source.getShape(), getType().getShape(),
                                       [&] { return emitOpError(); })));
  return verifyDerived(*this, squeezedType, getType().getShape());
}

LogicalResult MemRefReshapeOp::verify() {
  return verifyDerived(*this, reshapedType, getType().getShape());
}

LogicalResult MemRefBitcastOp::verify() {
  return verifyDerived(*this, bitcastType, getType().getElementType());
}

OpFoldResult MemRefBitcastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

LogicalResult MemRefPadOp::verify() {
  MemRefType source = getInput().getType(), result = getType();
  if (failed(verifySameSpace(*this)) ||
      failed(verifyCount(*this, "result dimension", result.getRank(),
                         "source dimension", source.getRank())))
    return failure();
  bool isTiled = isa<TiledLayoutAttr>(source.getLayout());
  if (source.getLayout() != result.getLayout() ||
      !(isTiled || source.getLayout().isIdentity()))
    return emitOpError("must keep an identity or a tiled layout");
  for (auto [dim, from, to, tile] : llvm::enumerate(
           source.getShape(), result.getShape(), firstTile(source))) {
    if (from == to)
      continue;
    if (ShapedType::isDynamic(from) || to < from)
      return emitOpError() << "dimension " << dim
                           << " must not shrink, or gain or lose its '?'";
    if (isTiled && to > int64_t(llvm::alignTo(from, tile)))
      return emitOpError() << "dimension " << dim << " can grow to at most "
                           << llvm::alignTo(from, tile);
  }
  return success();
}

LogicalResult ReinterpretCastOp::verify() {
  if (failed(verifySameSpace(*this)) ||
      failed(verifyCount(*this, "size", getDynamicSizes().size(),
                         "'?' of the result", getType().getNumDynamicDims())))
    return failure();
  auto layout = dyn_cast<TiledLayoutAttr>(getType().getLayout());
  if (!layout)
    return success();
  return verifyCount(*this, "stride", getDynamicStrides().size(),
                     "'?' of the layout",
                     llvm::count(layout.getStrides(), ShapedType::kDynamic));
}

LogicalResult EraseLayoutOp::verify() {
  if (!isa<AffineMapAttr>(getType().getLayout()) ||
      !getType().getLayout().isIdentity())
    return emitOpError("the result must have the identity layout");
  return verifySameSpace(*this);
}

OpFoldResult EraseLayoutOp::fold(FoldAdaptor) {
  return getOperand().getType() == getType() ? getOperand() : Value();
}

LogicalResult SharedMemRefSliceOp::verify() {
  if (failed(verifyIssuedByVectorSubcore(*this)))
    return failure();
  if (memorySpace(getMemRef()) != MemorySpace::vmem_shared ||
      memorySpace(getResult()) != MemorySpace::vmem ||
      owner(getResult()) == CoreType::tc)
    return emitOpError("must go from vmem_shared to a vector subcore's vmem");
  ArrayRef<int64_t> whole = getMemRef().getType().getShape();
  ArrayRef<int64_t> stripe = getType().getShape();
  if (whole.empty() || stripe.empty() ||
      whole.drop_back() != stripe.drop_back())
    return emitOpError("must change the minor dimension, and no other");
  if (whole.back() < 1 || stripe.back() < 1 || whole.back() % stripe.back())
    return emitOpError("needs static minor sizes, of which the result's "
                       "divides the source's");
  return success();
}

LogicalResult AnnotateOp::verify() {
  if (getNoStore() + getNoHazard() + getNoHazardNoDeps() > 1)
    return emitOpError(
        "no_store, no_hazard and no_hazard_no_deps exclude each other");
  if ((getNoHazard() || getNoHazardNoDeps()) &&
      memorySpace(getOperand()) != MemorySpace::vmem)
    return emitOpError("promises about hazards need a memref in vmem");
  return success();
}

LogicalResult MemRefMemorySpaceIsOp::verify() {
  if (getMemorySpace().getValue() == MemorySpace::any)
    return emitOpError("needs a definite memory space, not 'any'");
  return success();
}

LogicalResult TileSizeOp::verify() {
  return verifyDim(*this, getIndexAttr(), getSource().getType().getRank());
}

} // namespace mosaic::tpu
