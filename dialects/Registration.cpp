#include "dialects/Registration.h"
#include "dialects/gpu/Dialect.h"
#include "dialects/tpu/Dialect.h"
#include "dialects/triton/ttng/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/IR/MemRefMemorySlot.h"
#include "mlir/Dialect/MemRef/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/RuntimeOpVerification.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/SubsetOpInterfaceImpl.h"

using namespace mlir;

namespace {

/// The namespace of one backend's serialized ops. They stay unregistered, so
/// that no verifier sees a form from another version.
template <const StringLiteral &envelope>
class EnvelopeDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EnvelopeDialect)

  explicit EnvelopeDialect(MLIRContext *context)
      : Dialect(envelope, context, TypeID::get<EnvelopeDialect>()) {
    allowUnknownOperations();
  }

  static constexpr StringLiteral getDialectNamespace() { return envelope; }
};

constexpr StringLiteral tpuEnvelope = "stable_mosaic";
constexpr StringLiteral gpuEnvelope = "stable_mosaic_gpu";

} // namespace

void mosaic::registerAllDialects(DialectRegistry &registry) {
  registerCommonDialects(registry);
  registry.insert<LLVM::LLVMDialect, NVVM::NVVMDialect, gpu::GPUDialect,
                  mgpu::MGPUDialect, EnvelopeDialect<gpuEnvelope>>();
  registry.insert<ROCDL::ROCDLDialect, tt::TTDialect, ttg::TTGDialect,
                  ttng::TTNGDialect>();
  // Compiling TTIR makes TTGIR.
  registry.addExtension(+[](MLIRContext *context, tt::TTDialect *) {
    context->loadDialect<ttg::TTGDialect>();
  });
  // Serde moves ops between these, and a pass cannot load a dialect itself.
  registry.addExtension(
      +[](MLIRContext *context, EnvelopeDialect<gpuEnvelope> *) {
        context->loadDialect<mgpu::MGPUDialect>();
      });
  registry.addExtension(+[](MLIRContext *context, gpu::GPUDialect *) {
    context->loadDialect<EnvelopeDialect<gpuEnvelope>>();
  });
  registry.addExtension(+[](MLIRContext *context, NVVM::NVVMDialect *) {
    context->loadDialect<EnvelopeDialect<gpuEnvelope>>();
  });
}

void mosaic::registerCommonDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, math::MathDialect, memref::MemRefDialect,
                  scf::SCFDialect, ub::UBDialect, vector::VectorDialect,
                  EnvelopeDialect<tpuEnvelope>, tpu::TPUDialect>();

  // The interfaces that these dialects promise to MLIR's general passes.
  arith::registerValueBoundsOpInterfaceExternalModels(registry);
  func::registerInlinerExtension(registry);
  memref::registerMemorySlotExternalModels(registry);
  memref::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  memref::registerValueBoundsOpInterfaceExternalModels(registry);
  scf::registerValueBoundsOpInterfaceExternalModels(registry);
  vector::registerSubsetOpInterfaceExternalModels(registry);
  vector::registerValueBoundsOpInterfaceExternalModels(registry);
}
