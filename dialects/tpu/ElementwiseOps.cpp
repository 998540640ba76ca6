#include "dialects/tpu/Verification.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#define GET_OP_CLASSES
#include "dialects/tpu/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/ElementwiseOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/ElementwiseOps.cpp.inc"
      >();
}

LogicalResult FPToSIOp::canonicalize(FPToSIOp op, PatternRewriter &rewriter) {
  auto round = op.getIn().getDefiningOp<math::RoundEvenOp>();
  if (!round)
    return rewriter.notifyMatchFailure(op, "the operand is not rounded");
  rewriter.modifyOpInPlace(op, [&] {
    op.getInMutable().assign(round.getOperand());
    op.setRoundingMode(RoundingMode::to_nearest_even);
  });
  return success();
}

/// The constant in another float type, if every element converts exactly.
static Attribute convertExactly(Attribute constant, Type type) {
  auto element = cast<FloatType>(getElementTypeOrSelf(type));
  if (isa<Float8EXMYType>(element)) // Builtin constants cannot hold it.
    return {};
  bool exact = true;
  auto convert = [&](APFloat value) {
    bool losesInfo = false;
    exact &=
        value.convert(element.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                      &losesInfo) == APFloat::opOK &&
        !losesInfo;
    return value;
  };
  Attribute converted;
  if (auto scalar = dyn_cast_if_present<FloatAttr>(constant))
    converted = FloatAttr::get(element, convert(scalar.getValue()));
  if (auto dense = dyn_cast_if_present<DenseFPElementsAttr>(constant))
    converted = dense.mapValues(element, [&](const APFloat &value) {
      return convert(value).bitcastToAPInt();
    });
  return exact ? converted : Attribute();
}

OpFoldResult ExtFOp::fold(FoldAdaptor adaptor) {
  return convertExactly(adaptor.getIn(), getType());
}

OpFoldResult TruncFOp::fold(FoldAdaptor adaptor) {
  return convertExactly(adaptor.getIn(), getType());
}

LogicalResult StochasticConvertElementwiseOp::verify() {
  Type type = getDstType();
  if (type.isSignlessInteger(4) ||
      isa<BFloat16Type, Float8E5M2Type, Float8E4M3FNType, Float8E4M3B11FNUZType,
          Float4E2M1FNType>(type))
    return success();
  return emitOpError() << "converts to bf16, f8E5M2, f8E4M3FN, f8E4M3B11FNUZ, "
                          "f4E2M1FN or i4, not to "
                       << type;
}

/// The number of `narrow` fields in a word as wide as `wide`.
static FailureOr<unsigned> verifyFields(Operation *op, Type wide, Type narrow) {
  bool floats = wide.isF32() && narrow.isBF16();
  bool integers = wide.isSignlessInteger() && narrow.isSignlessInteger();
  if ((floats || integers) && bitwidth(narrow))
    return bitwidth(wide) / bitwidth(narrow);
  return op->emitOpError() << "pairs f32 with bf16, or two signless integers, "
                              "but not "
                           << wide << " with " << narrow;
}

LogicalResult PackElementwiseOp::verify() {
  if (getSources().empty())
    return emitOpError("needs at least one source");
  Type wide = getElementTypeOrSelf(getSources().front());
  FailureOr<unsigned> fields = verifyFields(*this, wide, getTargetType());
  if (failed(fields))
    return failure();
  if (!getType().getElementType().isSignlessInteger(bitwidth(wide)))
    return emitOpError() << "the result's elements must be i" << bitwidth(wide);
  return verifyCount(*this, "source", getSources().size(), "field", *fields);
}

LogicalResult UnpackElementwiseOp::verify() {
  FailureOr<unsigned> fields =
      verifyFields(*this, getType().getElementType(), getSourceType());
  if (failed(fields))
    return failure();
  if (getIndex() >= *fields)
    return emitOpError() << "the index must be in [0, " << *fields << ")";
  return success();
}

static bool divides(int64_t multiple, const APInt &constant) {
  return !constant.sext(std::max(constant.getBitWidth(), 64u)).srem(multiple);
}

OpFoldResult AssumeMultipleOp::fold(FoldAdaptor adaptor) {
  auto constant = dyn_cast_if_present<IntegerAttr>(adaptor.getValue());
  return constant && divides(getMultiple(), constant.getValue()) ? constant
                                                                 : Attribute();
}

LogicalResult AssumeMultipleOp::verify() {
  int64_t multiple = getMultiple();
  if (!multiple)
    return emitOpError("the multiple must not be 0");
  APInt constant;
  if (matchPattern(getValue(), m_ConstantInt(&constant)) &&
      !divides(multiple, constant))
    return emitOpError() << "the constant "
                         << llvm::toString(constant, 10, /*Signed=*/true)
                         << " is no multiple of " << multiple;
  return success();
}

} // namespace mosaic::tpu
