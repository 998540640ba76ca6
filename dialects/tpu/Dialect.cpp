#include "dialects/tpu/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/InliningUtils.h"

#include "dialects/tpu/Dialect.cpp.inc"

namespace mosaic::tpu {
namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void TPUDialect::initialize() {
  addAttributesAndTypes();
  addAccessOps();
  addControlOps();
  addDMAOps();
  addElementwiseOps();
  addMatmulOps();
  addMovementOps();
  addReductionOps();
  addSemaphoreOps();
  addViewOps();
  addVregOps();
  addInterfaces<Inliner>();
}

Operation *TPUDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location location) {
  return arith::ConstantOp::materialize(builder, value, type, location);
}

void TPUDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  populateViewPatterns(patterns);
}

} // namespace mosaic::tpu
