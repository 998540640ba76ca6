add_mlir_library(MosaicDialectCommon
  KeyValueList.cpp

  DISABLE_INSTALL
  EXCLUDE_FROM_LIBMLIR

  LINK_LIBS PUBLIC
  MLIRIR)
