#include "dialects/gpu/Dialect.h"

#define GET_OP_CLASSES
#include "dialects/gpu/TensorMemoryOps.h.inc"
#define GET_OP_CLASSES
#include "dialects/gpu/TensorMemoryOps.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::addTensorMemoryOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/gpu/TensorMemoryOps.cpp.inc"
      >();
}

LogicalResult TmemAllocOp::verify() {
  constexpr int64_t columnBits = 32, maxColumns = 512;
  MemRefType type = getType();
  int64_t packing = getPacking();
  if (!type.getElementType().isIntOrFloat() || !type.hasStaticShape())
    return emitOpError("needs a static shape of integers or floats");
  if (packing != 1 && packing * type.getElementTypeBitWidth() != columnBits)
    return emitOpError() << "has a packing of " << packing
                         << ", which does not fill a column of 32 bits";
  if (type.getDimSize(1) % packing)
    return emitOpError() << "has a packing of " << packing
                         << ", which does not divide " << type.getDimSize(1);
  if (type.getDimSize(1) / packing > maxColumns)
    return emitOpError() << "needs " << type.getDimSize(1) / packing
                         << " columns, but there are " << maxColumns;
  return success();
}

LogicalResult SliceTmemOp::verify() {
  if (getOffset() % 4)
    return emitOpError() << "needs an offset that is a multiple of 4, not "
                         << getOffset();
  return success();
}

LogicalResult AsyncLoadTmemOp::verify() {
  if (getReduce().has_value() != (getReduced() != nullptr))
    return emitOpError("must have a second result just if it has `reduce`");
  if (!getReduce())
    return success();
  MemRefType source = getSource().getType();
  Type element = source.getElementType();
  if (!element.isF32() && !element.isInteger(32))
    return emitOpError() << "can reduce only f32 and i32, not " << element;
  Type rows = VectorType::get({source.getDimSize(0)}, element);
  if (getReduced().getType() != rows)
    return emitOpError() << "must give its reduction as " << rows;
  return success();
}

/// Checks that the source holds the destination as a grid of pieces, each of
/// which covers `covered` and is stored as `stored`.
template <typename Op>
static LogicalResult verifyPieces(Op op, ArrayRef<int64_t> covered,
                                  ArrayRef<int64_t> stored) {
  ArrayRef<int64_t> shape = op.getDestination().getType().getShape();
  if (shape[0] % covered[0] || shape[1] % covered[1])
    return op.emitOpError() << "needs a destination of whole pieces of "
                            << covered[0] << "x" << covered[1];
  SmallVector<int64_t> expected = {shape[0] / covered[0], shape[1] / covered[1],
                                   stored[0], stored[1]};
  if (op.getSource().getType().getShape() != ArrayRef(expected))
    return op.emitOpError() << "needs a source of shape [" << expected << "]";
  return success();
}

LogicalResult AsyncStoreScalesSmemToTmemOp::verify() {
  MemRefType source = getSource().getType();
  int64_t rows = getDestination().getType().getDimSize(0);
  if (rows > 0 && source.getRank() == 4 && source.getDimSize(2) == 64)
    return verifyPieces(*this, {rows, 4}, {64, 16});
  return verifyPieces(*this, {128, 4}, {32, 16});
}

LogicalResult AsyncStoreSparseMetadataSmemToTmemOp::verify() {
  if (!getSource().getType().getElementType().isInteger(2))
    return emitOpError("needs metadata of i2");
  return verifyPieces(*this, {128, 64}, {128, 64});
}

} // namespace mosaic::mgpu
