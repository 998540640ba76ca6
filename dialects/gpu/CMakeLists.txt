mosaic_add_dialect(GPU mosaic_gpu
  FAMILIES Copy Matmul Region TensorMemory Vector
  SOURCES Attributes.cpp Dialect.cpp
  LINK_LIBS MLIRGPUDialect MLIRLLVMDialect MLIRNVVMDialect)
target_precompile_headers(MosaicGPUDialect PRIVATE
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinTypes.h>
  <mlir/IR/DialectImplementation.h>)
