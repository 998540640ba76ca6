mosaic_add_dialect(TTNG ttng
  FAMILIES Hardware
  SOURCES Dialect.cpp
  LINK_LIBS MosaicTTGDialect)
add_dependencies(MosaicTTNGIncGen MosaicTTGIncGen)
