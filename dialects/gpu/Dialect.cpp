#include "dialects/gpu/Dialect.h"
#include "dialects/common/KeyValueList.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include "dialects/gpu/Dialect.cpp.inc"

namespace mosaic::mgpu {

void MGPUDialect::initialize() {
  addAttributesAndTypes();
  addCopyOps();
  addMatmulOps();
  addRegionOps();
  addTensorMemoryOps();
  addVectorOps();
}

template <typename Space> static Space spaceOf(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref ? dyn_cast_if_present<Space>(memref.getMemorySpace()) : Space();
}

bool isGlobal(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && !memref.getMemorySpace();
}

bool isShared(Type type) {
  auto space = spaceOf<gpu::AddressSpaceAttr>(type);
  return space && space.getValue() == gpu::AddressSpace::Workgroup;
}

bool isTensor(Type type) { return spaceOf<TmemAttr>(type) != nullptr; }

bool isInCluster(Type type) {
  return spaceOf<SmemClusterAttr>(type) != nullptr;
}

bool isSharedPointer(Type type) {
  auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
  return pointer && pointer.getAddressSpace() == NVVM::NVVMMemorySpace::Shared;
}

ParseResult parseKeyValueList(OpAsmParser &parser, NamedAttrList &attributes,
                              StringRef opName) {
  return mosaic::parseKeyValueList(parser, attributes, opName, {});
}

} // namespace mosaic::mgpu
