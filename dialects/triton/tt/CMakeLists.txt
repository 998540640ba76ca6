mosaic_add_dialect(TT tt
  FAMILIES Function Memory Tensor
  SOURCES Dialect.cpp
  LINK_LIBS MLIRArithDialect MLIRControlFlowDialect MLIRFunctionInterfaces MLIRSCFDialect)
