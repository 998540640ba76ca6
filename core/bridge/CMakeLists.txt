add_mlir_public_c_api_library(MosaicBridge
  CrashGuard.cpp
  Driver.cpp
  Operations.cpp
  Parameters.cpp
  PrintableErrors.cpp
  PythonPass.cpp
  Trial.cpp

  PARTIAL_SOURCES_INTENDED
  DISABLE_INSTALL

  DEPENDS
  MosaicGPUIncGen

  LINK_LIBS PUBLIC
  MLIRCAPIIR
  MLIROptLib
  MLIRTransforms
  MosaicDialects)
target_precompile_headers(obj.MosaicBridge PRIVATE
  <mlir/CAPI/IR.h> <mlir/IR/BuiltinOps.h> <mlir/Pass/Pass.h>)
