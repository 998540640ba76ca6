#include "dialects/triton/ttg/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/triton/ttg/SharedOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/triton/ttg/SharedOps.cpp.inc"

namespace mosaic::ttg {

void TTGDialect::addSharedOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/triton/ttg/SharedOps.cpp.inc"
      >();
}

static LogicalResult verifySameData(Operation *op, Type tensor,
                                    MemDescType buffer) {
  RankedTensorType view = buffer.getView();
  if (tt::shapeOf(tensor) != view.getShape() ||
      getElementTypeOrSelf(tensor) != view.getElementType())
    return op->emitOpError(
        "needs a tensor with its buffer's shape and elements");
  return success();
}

static LogicalResult verifyWrite(Operation *op, Type tensor,
                                 MemDescType buffer) {
  if (!buffer.getIsMutable())
    return op->emitOpError("writes to a buffer that is not `mutable`");
  return verifySameData(op, tensor, buffer);
}

LogicalResult LocalAllocOp::verify() {
  if (getSrc())
    return verifySameData(*this, getSrc().getType(), getType());
  if (!getType().getIsMutable())
    return emitOpError("has no contents, and so must be `mutable`");
  return success();
}

LogicalResult LocalLoadOp::verify() {
  return verifySameData(*this, getType(), getSrc().getType());
}

LogicalResult LocalStoreOp::verify() {
  return verifyWrite(*this, getSrc().getType(), getDst().getType());
}

LogicalResult AsyncCopyGlobalToLocalOp::verify() {
  return verifyWrite(*this, tt::pointeesOf(getSrc().getType()),
                     getDst().getType());
}

static LogicalResult verifyView(Operation *op, MemDescType source,
                                MemDescType result) {
  if (source.getView().getElementType() != result.getView().getElementType() ||
      source.getSpace() != result.getSpace())
    return op->emitOpError("must keep its buffer's elements and memory");
  if (result.getIsMutable() && !source.getIsMutable())
    return op->emitOpError("cannot make a buffer `mutable`");
  return success();
}

LogicalResult MemDescIndexOp::verify() {
  if (getSrc().getType().getView().getShape().drop_front() !=
      getType().getView().getShape())
    return emitOpError(
        "must give its buffer's shape without the first dimension");
  return verifyView(*this, getSrc().getType(), getType());
}

/// Returns the dimension along which a swizzle's phase changes, and after how
/// many of those rows it repeats.
static std::pair<int64_t, int64_t> swizzlePeriod(RankedTensorType view) {
  int64_t rank = view.getRank();
  if (auto nvmma = dyn_cast<NvmmaSharedAttr>(view.getEncoding());
      nvmma && rank > 1) {
    bool isTransposed =
        nvmma.getFields().getAs<BoolAttr>("transposed").getValue();
    return {rank - (isTransposed ? 1 : 2),
            numberIn(nvmma.getFields(), "swizzlingByteWidth") ? 8 : 1};
  }
  auto swizzled = dyn_cast<SwizzledSharedAttr>(view.getEncoding());
  if (!swizzled || *rankOf(swizzled) < 2)
    return {0, 1};
  DictionaryAttr fields = swizzled.getFields();
  SmallVector<int64_t> order = numbersIn(fields, "order");
  int64_t first = rank - order.size();
  int64_t phases =
      std::min(numberIn(fields, "maxPhase"),
               view.getDimSize(first + order[0]) / numberIn(fields, "vec"));
  return {first + order[1],
          phases > 1 ? numberIn(fields, "perPhase") * phases : 1};
}

LogicalResult MemDescSubsliceOp::verify() {
  RankedTensorType source = getSrc().getType().getView(),
                   result = getType().getView();
  if (int64_t(getOffsets().size()) != source.getRank() ||
      result.getRank() != source.getRank())
    return emitOpError("needs an offset and a size for each dimension");
  if (source.getEncoding() != result.getEncoding())
    return emitOpError("must keep its buffer's encoding");
  for (auto [dim, offset] : llvm::enumerate(getOffsets())) {
    int64_t size = result.getDimSize(dim);
    if (offset < 0 || offset + size > source.getDimSize(dim))
      return emitOpError("leaves its buffer in dimension ") << dim;
    if (offset % size)
      return emitOpError("has the offset ")
             << offset << ", which must be a multiple of its size, " << size;
  }
  auto [dim, period] = swizzlePeriod(source);
  if (result.getDimSize(dim) < std::min(period, source.getDimSize(dim)))
    return emitOpError("cuts the pattern of a swizzle, which repeats every ")
           << period << " in dimension " << dim;
  return verifyView(*this, getSrc().getType(), getType());
}

LogicalResult MemDescTransOp::verify() {
  if (failed(verifyView(*this, getSrc().getType(), getType())))
    return failure();
  return tt::verifyPermutation(*this, getOrder(),
                               getSrc().getType().getView().getShape(),
                               getType().getView().getShape());
}

LogicalResult MemDescReshapeOp::verify() {
  if (getSrc().getType().getView().getNumElements() !=
      getType().getView().getNumElements())
    return emitOpError("must keep the number of elements");
  return verifyView(*this, getSrc().getType(), getType());
}

} // namespace mosaic::ttg
