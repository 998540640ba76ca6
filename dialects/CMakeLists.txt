add_subdirectory(common)
add_subdirectory(tpu)

add_mlir_library(MosaicDialects
  Registration.cpp

  DISABLE_INSTALL
  EXCLUDE_FROM_LIBMLIR

  DEPENDS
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
  MosaicTPUDialect)
