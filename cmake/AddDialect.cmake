# Builds the dialect of the current folder as the library Mosaic<NAME>Dialect.
#
# Each family of ops is its own translation unit, so a change to one op rebuilds little. It also
# writes the definitions as <folder>-records.json, from which docs/generate.py writes the reference.
function(mosaic_add_dialect name namespace)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "FAMILIES;SOURCES;LINK_LIBS")
  set(LLVM_TARGET_DEFINITIONS Dialect.td)
  mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=${namespace})
  mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=${namespace})
  set(LLVM_TARGET_DEFINITIONS Attributes.td)
  mlir_tablegen(Enums.h.inc -gen-enum-decls)
  mlir_tablegen(Enums.cpp.inc -gen-enum-defs)
  mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=${namespace})
  mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=${namespace})
  set(LLVM_TARGET_DEFINITIONS Types.td)
  mlir_tablegen(Types.h.inc -gen-typedef-decls -typedefs-dialect=${namespace})
  mlir_tablegen(Types.cpp.inc -gen-typedef-defs -typedefs-dialect=${namespace})
  foreach(family IN LISTS ARG_FAMILIES)
    set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
    mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
    mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
    list(APPEND ARG_SOURCES ${family}Ops.cpp)
  endforeach()
  add_public_tablegen_target(Mosaic${name}IncGen)

  add_mlir_library(Mosaic${name}Dialect
    ${ARG_SOURCES}

    PARTIAL_SOURCES_INTENDED
    DISABLE_INSTALL
    EXCLUDE_FROM_LIBMLIR

    DEPENDS
    Mosaic${name}IncGen

    LINK_LIBS PUBLIC
    ${ARG_LINK_LIBS}
    MLIRIR
    MosaicDialectCommon)

  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(records "${PROJECT_BINARY_DIR}/${folder}-records.json")
  file(GLOB definitions *.td ../common/*.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mlir_includes)
  add_custom_command(
    OUTPUT "${records}"
    COMMAND llvm-tblgen --dump-json "-I${PROJECT_SOURCE_DIR}" ${mlir_includes}
      "${CMAKE_CURRENT_SOURCE_DIR}/Ops.td" -o "${records}"
    DEPENDS ${definitions})
  add_custom_target(mosaic-${folder}-records DEPENDS "${records}")
  add_dependencies(mosaic-op-records mosaic-${folder}-records)
endfunction()

add_custom_target(mosaic-op-records ALL)
