set(LLVM_TARGET_DEFINITIONS Dialect.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=tpu)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=tpu)
set(LLVM_TARGET_DEFINITIONS Attributes.td)
mlir_tablegen(Enums.h.inc -gen-enum-decls)
mlir_tablegen(Enums.cpp.inc -gen-enum-defs)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=tpu)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tpu)
set(LLVM_TARGET_DEFINITIONS Types.td)
mlir_tablegen(Types.h.inc -gen-typedef-decls -typedefs-dialect=tpu)
mlir_tablegen(Types.cpp.inc -gen-typedef-defs -typedefs-dialect=tpu)

# Each family is its own translation unit, so a change to one op rebuilds little.
set(sources Attributes.cpp Dialect.cpp Syntax.cpp Tiling.cpp Verification.cpp ViewPatterns.cpp)
foreach(family Access Control DMA Elementwise Matmul Movement Reduction Semaphore View Vreg)
  set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
  mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
  mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
  list(APPEND sources ${family}Ops.cpp)
endforeach()
add_public_tablegen_target(MosaicTPUIncGen)

add_mlir_library(MosaicTPUDialect
  ${sources}

  PARTIAL_SOURCES_INTENDED
  DISABLE_INSTALL
  EXCLUDE_FROM_LIBMLIR

  DEPENDS
  MosaicTPUIncGen

  LINK_LIBS PUBLIC
  MLIRArithDialect
  MLIRIR
  MLIRMathDialect
  MLIRMemRefDialect
  MLIRVectorDialect
  MosaicDialectCommon)
target_precompile_headers(MosaicTPUDialect PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>)

add_mlir_public_c_api_library(MosaicTPUPythonAPI
  PythonAPI.cpp

  PARTIAL_SOURCES_INTENDED
  DISABLE_INSTALL

  DEPENDS
  MosaicTPUIncGen

  LINK_LIBS PUBLIC
  MLIRCAPIIR
  MosaicTPUDialect)

# The definitions as JSON, from which docs/generate.py writes the op reference.
file(GLOB definitions *.td ../common/*.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mlir_includes)
add_custom_command(
  OUTPUT "${PROJECT_BINARY_DIR}/tpu-records.json"
  COMMAND llvm-tblgen --dump-json "-I${PROJECT_SOURCE_DIR}" ${mlir_includes}
    "${CMAKE_CURRENT_SOURCE_DIR}/Ops.td" -o "${PROJECT_BINARY_DIR}/tpu-records.json"
  DEPENDS ${definitions})
add_custom_target(mosaic-op-records ALL DEPENDS "${PROJECT_BINARY_DIR}/tpu-records.json")
