#include "dialects/tpu/Verification.h"

namespace mosaic::tpu {

unsigned bitwidth(Type type) {
  type = getElementTypeOrSelf(type);
  if (isa<Float8EXMYType>(type))
    return 8;
  return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
}

std::optional<CoreType> statedIssuer(Operation *op) {
  while ((op = op->getParentOp())) {
    if (auto type = op->getAttrOfType<CoreTypeAttr>("tpu.core_type"))
      return type.getValue();
    if (op->getName().getStringRef() == "func.func")
      if (auto name = op->getAttrOfType<StringAttr>("sym_name");
          name && name == "main")
        return CoreType::tc;
  }
  return std::nullopt;
}

static MemorySpaceAttr memorySpaceAttr(Value memref) {
  return dyn_cast_if_present<MemorySpaceAttr>(
      cast<MemRefType>(memref.getType()).getMemorySpace());
}

std::optional<MemorySpace> memorySpace(Value memref) {
  MemorySpaceAttr space = memorySpaceAttr(memref);
  return space ? std::optional(space.getValue()) : std::nullopt;
}

std::optional<CoreType> owner(Value memref) {
  MemorySpaceAttr space = memref ? memorySpaceAttr(memref) : nullptr;
  return space ? space.getOwner() : std::nullopt;
}

static std::string spell(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_range(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return "[" + llvm::join(llvm::to_vector(sizes), ", ") + "]";
}

LogicalResult verifyShape(Operation *op, StringRef what,
                          ArrayRef<int64_t> actual,
                          ArrayRef<int64_t> expected) {
  if (actual == expected)
    return success();
  return op->emitOpError() << what << " must have shape " << spell(expected)
                           << ", not " << spell(actual);
}

LogicalResult verifyCount(Operation *op, StringRef things, size_t actual,
                          StringRef forEach, size_t expected) {
  if (actual == expected)
    return success();
  return op->emitOpError() << "needs one " << things << " for each " << forEach
                           << ": expected " << expected << ", got " << actual;
}

LogicalResult verifyIssuedByVectorSubcore(Operation *op) {
  if (issuer(op) == CoreType::sc_vector_subcore)
    return success();
  return op->emitOpError() << "must be issued by sc_vector_subcore, not by "
                           << stringifyEnum(issuer(op));
}

} // namespace mosaic::tpu
