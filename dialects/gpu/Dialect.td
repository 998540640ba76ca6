#ifndef MOSAIC_GPU_DIALECT_TD
#define MOSAIC_GPU_DIALECT_TD

include "mlir/IR/DialectBase.td"

def MGPU_Dialect : Dialect {
  let name = "mosaic_gpu";
  let cppNamespace = "::mosaic::mgpu";
  let summary = "The ops of Pallas GPU kernels, as a whole warpgroup runs them";
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::gpu::GPUDialect",
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    // Each is defined beside the generated code that it lists.
    void addAttributesAndTypes();
    void addCopyOps();
    void addMatmulOps();
    void addRegionOps();
    void addTensorMemoryOps();
    void addVectorOps();
  }];
}

#endif // MOSAIC_GPU_DIALECT_TD
