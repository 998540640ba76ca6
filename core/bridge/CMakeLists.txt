add_mlir_public_c_api_library(MosaicBridge
  CrashGuard.cpp
  Driver.cpp
  LanguageServer.cpp
  OpWriter.cpp
  Operations.cpp
  Parameters.cpp
  PrintableErrors.cpp
  PythonPass.cpp
  Trial.cpp

  PARTIAL_SOURCES_INTENDED
  DISABLE_INSTALL

  DEPENDS
  MosaicGPUIncGen

  LINK_COMPONENTS
  SupportLSP

  LINK_LIBS PUBLIC
  MLIRCAPIIR
  MLIRLspServerLib
  MLIROptLib
  MLIRTransforms
  MosaicDialects)
target_precompile_headers(obj.MosaicBridge PRIVATE
  <mlir/CAPI/IR.h> <mlir/IR/BuiltinOps.h> <mlir/Pass/Pass.h>)
