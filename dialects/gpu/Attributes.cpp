#include "dialects/gpu/Dialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/gpu/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/gpu/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/gpu/Types.cpp.inc"

namespace mosaic::mgpu {

using ErrorStart = function_ref<InFlightDiagnostic()>;

void MGPUDialect::addAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/gpu/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/gpu/Types.cpp.inc"
      >();
}

static LogicalResult verifySixBits(ErrorStart error, Type element) {
  if (element.isIntOrFloat() && element.getIntOrFloatBitWidth() == 6)
    return success();
  return error() << "the element must have 6 bits, but is " << element;
}

LogicalResult B6x16P32Type::verify(ErrorStart error, Type element) {
  return verifySixBits(error, element);
}

LogicalResult P2B6Type::verify(ErrorStart error, Type element) {
  return verifySixBits(error, element);
}

static LogicalResult verifyPositive(ErrorStart error, StringRef what,
                                    int64_t number) {
  if (number > 0)
    return success();
  return error() << what << " must be positive, but is " << number;
}

LogicalResult TileTransformAttr::verify(ErrorStart error,
                                        DenseI32ArrayAttr tiling) {
  for (int32_t size : tiling.asArrayRef())
    if (failed(verifyPositive(error, "the size of a tile", size)))
      return failure();
  return success();
}

LogicalResult SwizzleTransformAttr::verify(ErrorStart error,
                                           IntegerAttr swizzle) {
  if (swizzle.getType().isSignlessInteger(32) &&
      llvm::is_contained({16, 32, 64, 128}, swizzle.getInt()))
    return success();
  return error() << "a swizzle is an i32 of 16, 32, 64 or 128, not " << swizzle;
}

LogicalResult WGStridedFragLayoutAttr::verify(ErrorStart error,
                                              DenseI64ArrayAttr, int size) {
  return verifyPositive(error, "the size of a register", size);
}

LogicalResult ReplicatedAttr::verify(ErrorStart error, int times) {
  return verifyPositive(error, "the number of copies", times);
}

static std::optional<int64_t> asNumber(Attribute attribute) {
  auto number = dyn_cast<IntegerAttr>(attribute);
  if (!number || !number.getType().isSignlessInteger())
    return std::nullopt;
  return number.getValue().trySExtValue();
}

LogicalResult TiledLayoutAttr::verify(ErrorStart error, ArrayAttr tiling,
                                      ArrayAttr warpDims, ArrayAttr laneDims,
                                      int vectorDim) {
  auto isSize = [](Attribute size) { return asNumber(size).value_or(0) > 0; };
  int64_t rank = 0; // That of the tiled part of the final shape.
  for (Attribute entry : tiling) {
    auto tile = dyn_cast<ArrayAttr>(entry);
    if (!tile || !llvm::all_of(tile, isSize))
      return error() << "a tile is a list of positive sizes, not " << entry;
    rank += tile.size();
  }
  auto isDimension = [&](int64_t dim) { return -rank <= dim && dim < 0; };
  for (Attribute dim : llvm::concat<const Attribute>(warpDims, laneDims))
    if (!isa<ReplicatedAttr>(dim) && !isDimension(asNumber(dim).value_or(0)))
      return error() << dim << " is no dimension from " << -rank << " to -1";
  if (!isDimension(vectorDim))
    return error() << vectorDim << " is no dimension from " << -rank
                   << " to -1";
  return success();
}

} // namespace mosaic::mgpu
