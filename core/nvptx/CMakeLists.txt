# Leave MLIRNVVMTarget out of this: it has NVIDIA's libdevice built in, which we may not ship.
add_library(MosaicNVPTX MODULE Emission.cpp Library.cpp Registration.cpp)
llvm_update_compile_flags(MosaicNVPTX)
add_dependencies(MosaicNVPTX MosaicGPUIncGen)
target_compile_options(MosaicNVPTX PRIVATE -O0) # It only calls MLIR and LLVM.
target_link_libraries(MosaicNVPTX PRIVATE
  MosaicGPUDialect
  MLIRAffineToStandard
  MLIRArithToLLVM
  MLIRArithTransforms
  MLIRBuiltinToLLVMIRTranslation
  MLIRBytecodeWriter
  MLIRComplexToLLVM
  MLIRControlFlowToLLVM
  MLIRConvertToLLVMPass
  MLIRFuncToLLVM
  MLIRGPUToLLVMIRTranslation
  MLIRGPUToNVVMTransforms
  MLIRIndexToLLVM
  MLIRLLVMIRTransforms
  MLIRLLVMToLLVMIRTranslation
  MLIRMathToLLVM
  MLIRMemRefToLLVM
  MLIRMemRefTransforms
  MLIRNVVMToLLVM
  MLIRNVVMToLLVMIRTranslation
  MLIRReconcileUnrealizedCasts
  MLIRSCFToControlFlow
  MLIRTransforms
  MLIRUBToLLVM
  MLIRVectorToLLVMPass
  MLIRVectorToSCF
  LLVMIRReader
  LLVMLinker
  LLVMNVPTXCodeGen
  LLVMPasses)
target_link_options(MosaicNVPTX PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:--gc-sections"
  "LINKER:--no-undefined"
  "LINKER:--strip-all"
  "LINKER:--wrap=__assert_fail")
set_target_properties(MosaicNVPTX PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${MOSAIC_PACKAGE_DIR}/mlir/_mlir_libs")
install(TARGETS MosaicNVPTX DESTINATION mosaic_opt/mlir/_mlir_libs COMPONENT mosaic-modules)
