#ifndef MOSAIC_TTG_DIALECT_TD
#define MOSAIC_TTG_DIALECT_TD

include "mlir/IR/DialectBase.td"

def TTG_Dialect : Dialect {
  let name = "ttg";
  let cppNamespace = "::mosaic::ttg";
  let summary = "Triton's layouts, and its ops on shared memory";
  let dependentDialects = ["::mosaic::tt::TTDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
  private:
    // Each is defined beside the generated code that it lists.
    void addAttributesAndTypes();
    void addSharedOps();
  }];
}

#endif // MOSAIC_TTG_DIALECT_TD
