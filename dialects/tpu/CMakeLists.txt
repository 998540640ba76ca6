mosaic_add_dialect(TPU tpu
  FAMILIES Access Control DMA Elementwise Matmul Movement Reduction Semaphore View Vreg
  SOURCES Attributes.cpp Dialect.cpp Syntax.cpp Tiling.cpp Verification.cpp ViewPatterns.cpp
  LINK_LIBS MLIRArithDialect MLIRMathDialect MLIRMemRefDialect MLIRVectorDialect)
target_precompile_headers(MosaicTPUDialect PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>)

add_mlir_public_c_api_library(MosaicTPUPythonAPI
  PythonAPI.cpp

  PARTIAL_SOURCES_INTENDED
  DISABLE_INSTALL

  DEPENDS
  MosaicTPUIncGen

  LINK_LIBS PUBLIC
  MLIRCAPIIR
  MosaicTPUDialect)
