add_subdirectory(common)
add_subdirectory(gpu)
add_subdirectory(tpu)

add_mlir_library(MosaicDialects
  Registration.cpp

  DISABLE_INSTALL
  EXCLUDE_FROM_LIBMLIR

  DEPENDS
  MosaicGPUIncGen
  MosaicTPUIncGen

  LINK_LIBS PUBLIC
  MLIRArithValueBoundsOpInterfaceImpl
  MLIRControlFlowDialect
  MLIRFuncDialect
  MLIRFuncInlinerExtension
  MLIRMemRefTransforms
  MLIRSCFDialect
  MLIRUBDialect
  MLIRVectorTransforms
  MosaicGPUDialect
  MosaicTPUDialect)
