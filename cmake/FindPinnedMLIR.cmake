# Finds MLIR 22: the one that MLIR_DIR names, or else the build-only PyPI packages of pyproject.toml.

# Sets `result` to a folder on Python's module path. pip's isolated builds put packages there too.
function(mosaic_find_python_folder result relative_path)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import os, sys; print(next(p for p in (os.path.join(d, sys.argv[1]) for d in sys.path) if os.path.isdir(p)))"
      "${relative_path}"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT folder)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no ${relative_path}. Install the build "
      "requirements of pyproject.toml (`make` does), or set MLIR_DIR to an MLIR 22 that was "
      "built with its Python bindings.")
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

if(NOT MLIR_DIR)
  mosaic_find_python_folder(MLIR_DIR mlir/lib/cmake/mlir)
  mosaic_find_python_folder(LLVM_DIR llvm/lib/cmake/llvm)
endif()
find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "mosaic-opt needs MLIR 22, but ${MLIR_DIR} is ${LLVM_PACKAGE_VERSION}")
endif()

mosaic_find_python_folder(nanobind_DIR nanobind/cmake)
find_package(nanobind 2.9 REQUIRED CONFIG)

# Link LLVM statically, so that the package needs no libLLVM.so at run time.
set(LLVM_LINK_LLVM_DYLIB OFF)
foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  foreach(property INTERFACE_LINK_LIBRARIES MLIR_AGGREGATE_DEP_LIBS_IMPORTED)
    get_target_property(libraries ${target} ${property})
    if("LLVM" IN_LIST libraries)
      list(REMOVE_ITEM libraries LLVM)
      set_property(TARGET ${target} PROPERTY ${property} ${libraries} LLVMRemarks LLVMSupport)
    endif()
  endforeach()
endforeach()
set_property(TARGET MLIRLLVMDialect APPEND PROPERTY INTERFACE_LINK_LIBRARIES LLVMCore)

list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(AddMLIRPython)
include(HandleLLVMOptions)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
