cmake_minimum_required(VERSION 3.24)
project(mosaic-opt LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON) # Wheels cannot hold symlinks.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The time goes into MLIR's own libraries, so a higher level only slows the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
include(cmake/FindPinnedMLIR.cmake)
include(cmake/AddDialect.cmake)
include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")

set(MOSAIC_PACKAGE_DIR "${PROJECT_BINARY_DIR}/python/mosaic_opt")
set(MOSAIC_PYTHON_FOLDERS api core dialects layout passes programs reports runtime serde sim tools)
set(MOSAIC_COMMANDS explain lsp-server opt reduce run translate)

add_subdirectory(dialects)
add_subdirectory(core/bridge)
add_subdirectory(core/nvptx)
add_subdirectory(python bindings)

foreach(command IN LISTS MOSAIC_COMMANDS)
  string(REPLACE "-" "_" module "${command}")
  configure_file(cmake/command.py.in "bin/mosaic-${command}" @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
      WORLD_EXECUTE)
endforeach()

get_filename_component(python_scripts "${Python_EXECUTABLE}" DIRECTORY)
find_program(MOSAIC_LIT lit HINTS "${python_scripts}")
add_custom_target(check-mosaic
  COMMAND "${MOSAIC_LIT}" -sv "--param=build=${PROJECT_BINARY_DIR}" test/lit
  COMMAND "${Python_EXECUTABLE}" -m pytest -q -n auto --dist worksteal
    -o "pythonpath=${PROJECT_BINARY_DIR}/python test/unit"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  DEPENDS mosaic-package mosaic-op-records
  USES_TERMINAL)
