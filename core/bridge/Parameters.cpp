// The parameters of attributes and types that MLIR's Python bindings cannot
// read.

#include "core/bridge/Bridge.h"
#include "dialects/gpu/Dialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

std::string mosaic::bridge::enumCase(MlirAttribute attribute) {
  return llvm::TypeSwitch<Attribute, std::string>(unwrap(attribute))
      .Case<arith::FastMathFlagsAttr, arith::IntegerOverflowFlagsAttr,
            gpu::AddressSpaceAttr, gpu::DimensionAttr, NVVM::CTAGroupKindAttr,
            NVVM::LdStMatrixEltTypeAttr, NVVM::LoadCacheModifierKindAttr,
            NVVM::MemScopeKindAttr, NVVM::MMALayoutAttr, NVVM::ProxyKindAttr,
            NVVM::ReduxKindAttr, NVVM::SetMaxRegisterActionAttr,
            NVVM::SharedSpaceAttr, NVVM::ShflKindAttr,
            NVVM::Tcgen05CpMulticastAttr, NVVM::Tcgen05CpShapeAttr,
            NVVM::Tcgen05FenceKindAttr, NVVM::Tcgen05WaitKindAttr,
            NVVM::TMALoadModeAttr, NVVM::TMAReduxKindAttr,
            NVVM::TMAStoreModeAttr, NVVM::VoteSyncKindAttr,
            vector::CombiningKindAttr, vector::IteratorTypeAttr,
            vector::PrintPunctuationAttr>([](auto known) {
        return std::string(stringifyEnum(known.getValue()));
      })
      .Default(std::string());
}

std::vector<MlirAttribute>
mosaic::bridge::innerAttributes(MlirAttribute attribute) {
  std::vector<MlirAttribute> found;
  unwrap(attribute).walkImmediateSubElements(
      [&](Attribute inner) { found.push_back(wrap(inner)); }, [](Type) {});
  return found;
}

std::vector<MlirType> mosaic::bridge::innerTypes(MlirType type) {
  std::vector<MlirType> found;
  unwrap(type).walkImmediateSubElements(
      [](Attribute) {}, [&](Type inner) { found.push_back(wrap(inner)); });
  return found;
}

std::optional<int64_t>
mosaic::bridge::attributeNumber(MlirAttribute attribute) {
  using namespace mosaic::mgpu;
  return llvm::TypeSwitch<Attribute, std::optional<int64_t>>(unwrap(attribute))
      .Case([](CopyPartitionedAttr known) { return known.getAxis(); })
      .Case([](ReplicatedAttr known) { return known.getTimes(); })
      .Case([](SmemAllocAttr known) { return known.getAlignment(); })
      .Case([](TiledLayoutAttr known) { return known.getVectorDim(); })
      .Case([](WGStridedFragLayoutAttr known) { return known.getVectorSize(); })
      .Default(std::nullopt);
}

int64_t mosaic::bridge::typeNumber(MlirType type) {
  return llvm::TypeSwitch<Type, int64_t>(unwrap(type))
      .Case([](LLVM::LLVMArrayType known) { return known.getNumElements(); })
      .Case([](LLVM::LLVMPointerType known) { return known.getAddressSpace(); })
      .Case([](mgpu::BarrierType known) { return known.getOrdersTensorCore(); })
      .Default(int64_t());
}
