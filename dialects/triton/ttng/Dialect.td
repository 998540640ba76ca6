#ifndef MOSAIC_TTNG_DIALECT_TD
#define MOSAIC_TTNG_DIALECT_TD

include "mlir/IR/DialectBase.td"

def TTNG_Dialect : Dialect {
  let name = "ttng";
  let cppNamespace = "::mosaic::ttng";
  let summary = "Triton's ops for Hopper and Blackwell";
  let dependentDialects = ["::mosaic::ttg::TTGDialect"];
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    // Each is defined beside the generated code that it lists.
    void addAttributesAndTypes();
    void addHardwareOps();
  }];
}

#endif // MOSAIC_TTNG_DIALECT_TD
