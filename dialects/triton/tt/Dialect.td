#ifndef MOSAIC_TT_DIALECT_TD
#define MOSAIC_TT_DIALECT_TD

include "mlir/IR/DialectBase.td"

def TT_Dialect : Dialect {
  let name = "tt";
  let cppNamespace = "::mosaic::tt";
  let summary = "Triton's ops on tensors and pointers";
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::scf::SCFDialect",
  ];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    // Each is defined beside the generated code that it lists.
    void addAttributesAndTypes();
    void addFunctionOps();
    void addMemoryOps();
    void addTensorOps();
  }];
}

#endif // MOSAIC_TT_DIALECT_TD
