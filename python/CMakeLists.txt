# Assembles the `mosaic_opt` package: our Python folders, and MLIR's bindings as `mosaic_opt.mlir`.

add_compile_definitions("MLIR_PYTHON_PACKAGE_PREFIX=mosaic_opt.mlir.")
# A nanobind domain of our own lets jaxlib's copy of the bindings live in the same process.
set(MLIR_BINDINGS_PYTHON_NB_DOMAIN mosaic_opt)

declare_mlir_python_sources(MosaicSources)
declare_mlir_python_sources(MosaicSources.Site
  ROOT_DIR "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt/mlir"
  ADD_TO_PARENT MosaicSources
  SOURCES _lazy_numpy.py _mlir_libs/_bridge.pyi _mlir_libs/_site_initialize_0.py
    dialects/_classes.py dialects/gpu.py dialects/llvm.py)
declare_mlir_dialect_python_bindings(
  ROOT_DIR "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt/mlir"
  ADD_TO_PARENT MosaicSources
  DIALECT_NAME tpu
  TD_FILE dialects/TPUOps.td
  SOURCES dialects/tpu.py _mlir_libs/_tpu.pyi)
declare_mlir_dialect_python_bindings(
  ROOT_DIR "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt/mlir"
  ADD_TO_PARENT MosaicSources
  DIALECT_NAME mosaic_gpu
  TD_FILE dialects/MosaicGPUOps.td
  GEN_ENUM_BINDINGS
  SOURCES dialects/mosaic_gpu.py)
foreach(dialect tt ttg ttng)
  string(TOUPPER ${dialect} name)
  declare_mlir_dialect_python_bindings(
    ROOT_DIR "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt/mlir"
    ADD_TO_PARENT MosaicSources
    DIALECT_NAME ${dialect}
    TD_FILE dialects/${name}Ops.td
    SOURCES dialects/${dialect}.py)
endforeach()
declare_mlir_python_extension(MosaicSources.TPUExtension
  MODULE_NAME _tpu
  ROOT_DIR "${PROJECT_SOURCE_DIR}/dialects/tpu"
  ADD_TO_PARENT MosaicSources
  SOURCES PythonModule.cpp
  PRIVATE_LINK_LIBS LLVMSupport
  EMBED_CAPI_LINK_LIBS MosaicTPUPythonAPI)
declare_mlir_python_extension(MosaicSources.Bridge
  MODULE_NAME _bridge
  ROOT_DIR "${PROJECT_SOURCE_DIR}/core/bridge"
  ADD_TO_PARENT MosaicSources
  SOURCES BridgeModule.cpp
  PRIVATE_LINK_LIBS LLVMSupport
  EMBED_CAPI_LINK_LIBS MosaicBridge MLIRCAPITransforms)

# MLIR's ir.py imports numpy for a few attribute builders, which would double our start-up time.
get_target_property(core_sources MLIRPythonSources.Core.Python INTERFACE_SOURCES)
set(ir_source ${core_sources})
list(FILTER ir_source INCLUDE REGEX "/ir\\.py$")
list(REMOVE_ITEM core_sources "${ir_source}")
set_property(TARGET MLIRPythonSources.Core.Python PROPERTY INTERFACE_SOURCES ${core_sources})
file(READ "${ir_source}" ir_text)
if(NOT ir_text MATCHES "import numpy as np")
  message(FATAL_ERROR "${ir_source} no longer imports numpy as np; update or drop this patch")
endif()
string(REPLACE "import numpy as np" "from . import _lazy_numpy as np" ir_text "${ir_text}")
file(CONFIGURE OUTPUT patched/ir.py CONTENT "@ir_text@" @ONLY)
declare_mlir_python_sources(MosaicSources.IR
  ROOT_DIR "${CMAKE_CURRENT_BINARY_DIR}/patched"
  ADD_TO_PARENT MosaicSources
  SOURCES ir.py)

set(sources MosaicSources MLIRPythonSources.Core MLIRPythonExtension.Core.type_stub_gen)
foreach(dialect arith builtin cf func gpu.ops_gen llvm.ops_gen math memref nvvm scf ub vector)
  list(APPEND sources MLIRPythonSources.Dialects.${dialect})
endforeach()

add_mlir_python_common_capi_library(MosaicMLIR
  INSTALL_COMPONENT mosaic-modules
  INSTALL_DESTINATION mosaic_opt/mlir/_mlir_libs
  OUTPUT_DIRECTORY "${MOSAIC_PACKAGE_DIR}/mlir/_mlir_libs"
  DECLARED_SOURCES ${sources})
target_link_options(MosaicMLIR PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:--gc-sections"
  "LINKER:--wrap=write" # See core/bridge/PrintableErrors.cpp.
  "LINKER:--wrap=__assert_fail") # See core/bridge/CrashGuard.cpp.

# The program that core/trial.py starts. It stands beside the library, which has all its code.
add_executable(mosaic-trial "${PROJECT_SOURCE_DIR}/core/bridge/TrialMain.cpp")
target_link_libraries(mosaic-trial PRIVATE MosaicMLIR)
set_target_properties(mosaic-trial PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${MOSAIC_PACKAGE_DIR}/mlir/_mlir_libs"
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN")
install(TARGETS mosaic-trial DESTINATION mosaic_opt/mlir/_mlir_libs COMPONENT mosaic-modules)

add_mlir_python_modules(mosaic-modules
  ROOT_PREFIX "${MOSAIC_PACKAGE_DIR}/mlir"
  INSTALL_PREFIX mosaic_opt/mlir
  DECLARED_SOURCES ${sources}
  COMMON_CAPI_LINK_LIBS MosaicMLIR)

# The bindings would abort on a string that is not UTF-8; see core/bridge/LenientText.cpp.
target_sources(nanobind-mosaic_opt PRIVATE "${PROJECT_SOURCE_DIR}/core/bridge/LenientText.cpp")
target_link_options(nanobind-mosaic_opt PRIVATE LINKER:--wrap=PyUnicode_FromStringAndSize)

# Whole folders are linked, so that neither a changed nor a new Python file needs a rebuild.
foreach(folder IN LISTS MOSAIC_PYTHON_FOLDERS)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${MOSAIC_PACKAGE_DIR}/${folder}" SYMBOLIC)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/${folder}" DESTINATION mosaic_opt
    COMPONENT mosaic-modules FILES_MATCHING PATTERN "*.py" PATTERN "*.json" PATTERN "*.html"
    PATTERN __pycache__ EXCLUDE)
endforeach()
foreach(file __init__.py py.typed)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt/${file}"
    "${MOSAIC_PACKAGE_DIR}/${file}" SYMBOLIC)
  install(FILES mosaic_opt/${file} DESTINATION mosaic_opt COMPONENT mosaic-modules)
endforeach()

# pytest finds its plugin by an entry point. A wheel has that from pyproject.toml.
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/mosaic_opt_pytest.py"
  "${PROJECT_BINARY_DIR}/python/mosaic_opt_pytest.py" SYMBOLIC)
install(FILES mosaic_opt_pytest.py DESTINATION . COMPONENT mosaic-modules)
set(metadata "${PROJECT_BINARY_DIR}/python/mosaic_opt_build-0.dist-info")
file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: mosaic-opt-build\nVersion: 0\n")
file(WRITE "${metadata}/entry_points.txt" "[pytest11]\nmosaic = mosaic_opt_pytest\n")

# Python may be told to keep no bytecode, and would then compile all of it at every start.
list(TRANSFORM MOSAIC_PYTHON_FOLDERS PREPEND "${MOSAIC_PACKAGE_DIR}/" OUTPUT_VARIABLE linked)
add_custom_target(mosaic-package ALL
  COMMAND Python::Interpreter -m compileall -q "${MOSAIC_PACKAGE_DIR}" ${linked}
  DEPENDS mosaic-modules mosaic-trial MosaicNVPTX)
