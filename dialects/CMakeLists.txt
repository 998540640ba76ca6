add_subdirectory(common)
add_subdirectory(gpu)
add_subdirectory(tpu)
add_subdirectory(triton)

add_mlir_library(MosaicDialects
  Registration.cpp

  DISABLE_INSTALL
  EXCLUDE_FROM_LIBMLIR

  DEPENDS
  MosaicGPUIncGen
  MosaicTPUIncGen
  MosaicTTNGIncGen

  LINK_LIBS PUBLIC
  MLIRArithValueBoundsOpInterfaceImpl
  MLIRControlFlowDialect
  MLIRFuncDialect
  MLIRFuncInlinerExtension
  MLIRMemRefTransforms
  MLIRROCDLDialect
  MLIRSCFDialect
  MLIRUBDialect
  MLIRVectorTransforms
  MosaicGPUDialect
  MosaicTPUDialect
  MosaicTTNGDialect)
