#ifndef MOSAIC_TPU_DIALECT_TD
#define MOSAIC_TPU_DIALECT_TD

include "mlir/IR/DialectBase.td"

def TPU_Dialect : Dialect {
  let name = "tpu";
  let cppNamespace = "::mosaic::tpu";
  let summary = "The ops of Pallas TPU kernels that upstream MLIR lacks";
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::vector::VectorDialect",
  ];
  let hasConstantMaterializer = 1;
  let hasCanonicalizer = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    // Each is defined beside the generated code that it lists.
    void addAttributesAndTypes();
    void addAccessOps();
    void addControlOps();
    void addDMAOps();
    void addElementwiseOps();
    void addMatmulOps();
    void addMovementOps();
    void addReductionOps();
    void addSemaphoreOps();
    void addViewOps();
    void addVregOps();
  }];
}

#endif // MOSAIC_TPU_DIALECT_TD
