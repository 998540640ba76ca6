mosaic_add_dialect(TTG ttg
  FAMILIES Shared
  SOURCES Dialect.cpp Encodings.cpp
  LINK_LIBS MosaicTTDialect)
add_dependencies(MosaicTTGIncGen MosaicTTIncGen)
