#include "dialects/triton/tt/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/triton/tt/TensorOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/triton/tt/TensorOps.cpp.inc"

namespace mosaic::tt {

void TTDialect::addTensorOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/triton/tt/TensorOps.cpp.inc"
      >();
}

static const EncodingInterface *interfaceOf(Attribute encoding) {
  return encoding ? dyn_cast<EncodingInterface>(&encoding.getDialect())
                  : nullptr;
}

/// Returns a tensor without one dimension, or a scalar if it has no other.
static Type withoutDim(RankedTensorType tensor, int64_t dim) {
  if (tensor.getRank() == 1)
    return tensor.getElementType();
  SmallVector<int64_t> shape(tensor.getShape());
  shape.erase(shape.begin() + dim);
  Attribute encoding = tensor.getEncoding();
  if (const EncodingInterface *interface = interfaceOf(encoding))
    encoding = interface->sliced(encoding, dim);
  return RankedTensorType::get(shape, tensor.getElementType(), encoding);
}

static LogicalResult verifyAxis(Operation *op, int32_t axis, int64_t rank) {
  if (axis < 0 || axis >= rank)
    return op->emitOpError("has the axis ")
           << axis << ", which is out of range for a rank of " << rank;
  return success();
}

LogicalResult MakeRangeOp::verify() {
  int64_t length = getEndAttr().getInt() - getStartAttr().getInt();
  if (getType().getShape() != ArrayRef(length))
    return emitOpError("must give a tensor of rank 1 with ")
           << length << " elements";
  return success();
}

LogicalResult UnsplatOp::verify() {
  if (getSrc().getType().getNumElements() != 1)
    return emitOpError("needs a tensor with exactly one element");
  return success();
}

LogicalResult ExpandDimsOp::verify() {
  RankedTensorType result = getType();
  if (failed(verifyAxis(*this, getAxis(), result.getRank())))
    return failure();
  if (result.getDimSize(getAxis()) != 1)
    return emitOpError("must give a size of 1 at its axis");
  if (Type needed = withoutDim(result, getAxis()); needed != getSrc().getType())
    return emitOpError("needs an operand of type ") << needed;
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getSrc().getType().getShape(),
                    to = getType().getShape();
  if (from.size() != to.size())
    return emitOpError("must keep its rank");
  for (auto [before, after] : llvm::zip(from, to))
    if (before != after && before != 1)
      return emitOpError("can grow only dimensions of size 1");
  return success();
}

LogicalResult TransOp::verify() {
  return verifyPermutation(*this, getOrder(), getSrc().getType().getShape(),
                           getType().getShape());
}

static LogicalResult verifyPairs(Operation *op, Value half, Value pairs) {
  SmallVector<int64_t> shape(shapeOf(half.getType()));
  shape.push_back(2);
  if (ArrayRef(shape) != shapeOf(pairs.getType()))
    return op->emitOpError("needs pairs with one more dimension, of size 2");
  return success();
}

LogicalResult JoinOp::verify() { return verifyPairs(*this, getLhs(), *this); }

LogicalResult SplitOp::verify() {
  return verifyPairs(*this, getOutLHS(), getSrc());
}

LogicalResult CatOp::verify() {
  if (getType().getNumElements() != 2 * getLhs().getType().getNumElements())
    return emitOpError("must give as many elements as its operands have");
  return success();
}

LogicalResult GatherOp::verify() {
  RankedTensorType source = getSrc().getType(), result = getType();
  if (failed(verifyAxis(*this, getAxis(), source.getRank())))
    return failure();
  SmallVector<int64_t> shape(source.getShape());
  if (result.getRank() == source.getRank())
    shape[getAxis()] = result.getDimSize(getAxis());
  if (ArrayRef(shape) != result.getShape())
    return emitOpError(
        "needs indices in its operand's shape, but for the axis");
  return success();
}

/// Checks the operands and the region of a reduction or a scan.
template <typename Op>
static LogicalResult
verifyCombining(Op op, function_ref<Type(RankedTensorType)> resultOf) {
  if (op.getSrcs().empty() ||
      !llvm::all_equal(llvm::map_to_vector(op.getSrcs().getTypes(), maskOf)))
    return op.emitOpError("needs operands with one shape and encoding");
  if (failed(verifyAxis(op, op.getAxis(),
                        shapeOf(op.getSrcs()[0].getType()).size())))
    return failure();
  SmallVector<Type> elements, results;
  for (Type type : op.getSrcs().getTypes()) {
    elements.push_back(getElementTypeOrSelf(type));
    results.push_back(resultOf(cast<RankedTensorType>(type)));
  }
  if (op.getTotals().getTypes() != TypeRange(results))
    return op.emitOpError("must give ") << results;
  Block &body = op.getBody().front();
  SmallVector<Type> arguments(elements);
  arguments.append(elements);
  if (body.getArgumentTypes() != TypeRange(arguments) || body.empty() ||
      body.back().getOperandTypes() != TypeRange(elements))
    return op.emitOpError("needs a region that takes ")
           << arguments << " and gives " << elements;
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  return verifyCombining(*this, [&](RankedTensorType type) {
    return withoutDim(type, getAxis());
  });
}

LogicalResult ScanOp::verifyRegions() {
  return verifyCombining(*this, [](RankedTensorType type) { return type; });
}

LogicalResult DotOp::verify() {
  RankedTensorType a = getA().getType(), b = getB().getType();
  Attribute result = getType().getEncoding();
  const EncodingInterface *interface = interfaceOf(result);
  if (interface && (interface->dotOperand(a.getEncoding(), result) != 0 ||
                    interface->dotOperand(b.getEncoding(), result) != 1))
    return emitOpError(
        "needs operands with the dot_op encodings of its result");
  return verifyProduct(*this, a, b, getType());
}

LogicalResult BitcastOp::verify() {
  auto width = [](Value value) {
    Type element = getElementTypeOrSelf(value);
    return isa<PointerType>(element) ? 0 : element.getIntOrFloatBitWidth();
  };
  if (width(getSrc()) != width(getResult()))
    return emitOpError("must keep the width, or cast a pointer to a pointer");
  return success();
}

LogicalResult FpToFpOp::verify() {
  if (!getRounding() &&
      getElementTypeOrSelf(getType()).getIntOrFloatBitWidth() <
          getElementTypeOrSelf(getSrc()).getIntOrFloatBitWidth())
    return emitOpError("narrows, and so needs a rounding mode");
  return success();
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void addEffectsUnlessPure(bool isPure, Effects &effects) {
  if (isPure)
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

void ExternElementwiseOp::getEffects(Effects &effects) {
  addEffectsUnlessPure(getPure(), effects);
}

void ElementwiseInlineAsmOp::getEffects(Effects &effects) {
  addEffectsUnlessPure(getPure(), effects);
}

} // namespace mosaic::tt
