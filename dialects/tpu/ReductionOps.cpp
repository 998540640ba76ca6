#include "dialects/tpu/Verification.h"

#define GET_OP_CLASSES
#include "dialects/tpu/ReductionOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/tpu/ReductionOps.cpp.inc"

namespace mosaic::tpu {

void TPUDialect::addReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tpu/ReductionOps.cpp.inc"
      >();
}

using Kind = ReductionKind;

static bool findsExtreme(Kind kind) {
  return kind == Kind::arg_max || kind == Kind::arg_min;
}

/// The kind yields a value, not a position, and suits the elements.
static LogicalResult verifyValueKind(Operation *op, Kind kind, Type element) {
  if (findsExtreme(kind) || kind == Kind::find_first_set)
    return op->emitOpError()
           << "cannot compute " << stringifyEnum(kind) << " of " << element;
  bool forFloats = kind == Kind::maxf || kind == Kind::minf;
  bool forIntegers = llvm::is_contained(
      {Kind::maxsi, Kind::minsi, Kind::maxui, Kind::minui}, kind);
  if ((forFloats && !isa<FloatType>(element)) ||
      (forIntegers && !isa<IntegerType>(element)))
    return op->emitOpError()
           << stringifyEnum(kind) << " needs "
           << (forFloats ? "float" : "integer") << " elements, not " << element;
  return success();
}

/// `index` can hold any position along a dimension of `input`.
static LogicalResult verifyExtreme(Operation *op, VectorType input, int64_t dim,
                                   Type index) {
  Type element = input.getElementType();
  if (!element.isF32() && !element.isBF16())
    return op->emitOpError()
           << "finds the extreme of f32 or bf16, not of " << element;
  unsigned width = bitwidth(element);
  if (!index.isSignlessInteger(width))
    return op->emitOpError() << "the index of " << element << " must be i"
                             << width << ", not " << index;
  if (0 <= dim && dim < input.getRank() &&
      input.getDimSize(dim) > int64_t{1} << width)
    return op->emitOpError()
           << index << " cannot count to " << input.getDimSize(dim);
  return success();
}

LogicalResult AllReduceOp::verify() {
  VectorType input = getInput().getType(), output = getType();
  if (input.getElementType().isInteger(1)) {
    if (getKind() != Kind::sum && getKind() != Kind::find_first_set)
      return emitOpError("reduces a mask only by sum or find_first_set");
    if (!output.getElementType().isSignlessInteger())
      return emitOpError("reduces a mask to integers");
    return success();
  }
  if (findsExtreme(getKind()))
    return failure(failed(verifyExtreme(*this, input, getDim(),
                                        output.getElementType())) ||
                   failed(verifyShape(*this, "the result", output.getShape(),
                                      input.getShape())));
  if (failed(verifyValueKind(*this, getKind(), input.getElementType())))
    return failure();
  if (input != output)
    return emitOpError() << "the result must be " << input;
  return success();
}

LogicalResult ReduceOp::verify() {
  SmallVector<int64_t> shape(getInput().getType().getShape());
  if (failed(verifyDims(*this, getDimensions(), shape.size())) ||
      failed(verifyValueKind(*this, getKind(), getType().getElementType())))
    return failure();
  for (int64_t dim : getDimensions())
    shape[dim] = 1;
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

LogicalResult ReduceIndexOp::verify() {
  VectorType input = getInput().getType();
  Type index = getType().getElementType();
  if (failed(verifyDim(*this, getAxisAttr(), input.getRank())))
    return failure();
  if (findsExtreme(getKind())) {
    if (input.getRank() < 2)
      return emitOpError() << stringifyEnum(getKind())
                           << " needs rank 2 or more";
    if (failed(verifyExtreme(*this, input, getAxis(), index)))
      return failure();
  } else if (getKind() != Kind::find_first_set) {
    return emitOpError("the kind must be arg_max, arg_min or find_first_set");
  } else if (!input.getElementType().isInteger(1) || !index.isInteger(32)) {
    return emitOpError("find_first_set goes from i1 to i32");
  }
  SmallVector<int64_t> shape(input.getShape());
  shape[getAxis()] = 1;
  return verifyShape(*this, "the result", getType().getShape(), shape);
}

LogicalResult ScanOp::verify() {
  VectorType input = getInput().getType();
  Type element = input.getElementType(), result = getType().getElementType();
  if (failed(verifyValueKind(*this, getKind(), element)))
    return failure();
  if (element.isInteger(1)) {
    if (getKind() != Kind::sum || getMask() || !result.isInteger(32))
      return emitOpError("scans a mask only by an unmasked sum to i32");
  } else if (element != result) {
    return emitOpError() << "the result must be " << input;
  }
  int64_t dim = getDimension().value_or(input.getRank() - 1);
  if (failed(verifyDims<int64_t>(*this, dim, input.getRank())))
    return failure();
  return getMask()
             ? verifyShape(*this, "the mask", getMask().getType().getShape(),
                           input.getDimSize(dim))
             : success();
}

void ScanCountOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getOutMask(), "out_mask");
  setName(getCounts(), "counts");
}

void SortOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getOutputMask(), "output_mask");
  setName(getSortedKeys(), "sorted_keys");
  setName(getSortedValues(), "sorted_values");
}

LogicalResult SortOp::verify() {
  return getMask()
             ? verifyShape(*this, "the mask", getMask().getType().getShape(),
                           getKeys().getType().getShape())
             : success();
}

} // namespace mosaic::tpu
